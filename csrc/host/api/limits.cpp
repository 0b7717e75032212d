// Limits and options. The runtime only keeps these numbers, for operators to read.
#include <cinttypes>

#include "host/memory/address_space.h"
#include "host/queue/stream.h"

using namespace ascendrt::host;

namespace {

constexpr size_t kKiB = 1024;

std::atomic<size_t> stack_bytes{32 * kKiB};
std::atomic<size_t> print_bytes{32 * kKiB};
std::atomic<int64_t> process_options[4];

struct UsedStream {
  void* handle = nullptr;
};

uint32_t cores_of(aclrtDevResLimitType type) {
  if (type > ACL_RT_DEV_RES_VECTOR_CORE) fail(kInvalid, "%u is not a kind of core", type);
  const Chip& chip = *read_settings().chip;
  return type == ACL_RT_DEV_RES_CUBE_CORE ? chip.cube_cores : chip.vector_cores;
}

uint32_t limit_of(aclrtDevResLimitType type, const Device& device, const Stream* stream) {
  uint32_t limit = cores_of(type);
  for (const CoreLimits* each :
       {&device.core_limits, stream != nullptr ? &stream->core_limits : nullptr}) {
    if (each != nullptr && each->cores[type] != CoreLimits::kUnset) limit = each->cores[type];
  }
  return limit;
}

void set_limit(CoreLimits& limits, aclrtDevResLimitType type, uint32_t cores) {
  if (cores > cores_of(type))
    fail(kInvalid, "the chip has %u such cores, not %u", cores_of(type), cores);
  limits.cores[type] = cores;
}

Device& open_device(int32_t index) {
  settings_with_device(index);
  if (!is_open(device_at(index)))
    fail(ACL_ERROR_RT_DEV_SETUP_ERROR, "device %d has not been set", index);
  return device_at(index);
}

std::atomic<size_t>& size_limit(aclrtDeviceLimit limit) {
  if (limit == ACL_RT_DEV_LIMIT_SIMD_STACK_SIZE) return stack_bytes;
  if (limit == ACL_RT_DEV_LIMIT_SIMD_PRINTF_FIFO_SIZE_PER_CORE) return print_bytes;
  if (limit > ACL_RT_DEV_LIMIT_SIMT_PRINTF_FIFO_SIZE) fail(kAclInvalid, "%u is not a limit", limit);
  fail(kUnsupported, "the chip has no SIMT kernels");
}

void check_option(aclSysParamOpt option, aclSysParamOpt last, int64_t value = 0) {
  if (option > last) fail(kAclInvalid, "%u is not an option here", option);
  const int highest = option == ACL_OPT_DETERMINISTIC ? 3 : 1;
  if (value < 0 || value > highest)
    fail(kInvalid, "the value is %" PRId64 ", but must be from 0 to %d", value, highest);
}

}  // namespace

aclError aclrtGetDeviceResLimit(int32_t index, aclrtDevResLimitType type, uint32_t* cores) {
  return api(__func__, [&] {
    require(cores, "value");
    *cores = limit_of(type, open_device(index), nullptr);
  });
}

aclError aclrtSetDeviceResLimit(int32_t index, aclrtDevResLimitType type, uint32_t cores) {
  return api(__func__, [&] { set_limit(open_device(index).core_limits, type, cores); });
}

aclError aclrtResetDeviceResLimit(int32_t index) {
  return api(__func__, [&] { open_device(index).core_limits.reset(); });
}

aclError aclrtGetStreamResLimit(aclrtStream handle, aclrtDevResLimitType type, uint32_t* cores) {
  return api(__func__, [&] {
    require(cores, "value");
    const Stream& stream = *any_stream(handle);
    *cores = limit_of(type, stream.device(), &stream);
  });
}

aclError aclrtSetStreamResLimit(aclrtStream stream, aclrtDevResLimitType type, uint32_t cores) {
  return api(__func__, [&] { set_limit(any_stream(stream)->core_limits, type, cores); });
}

aclError aclrtResetStreamResLimit(aclrtStream stream) {
  return api(__func__, [&] { any_stream(stream)->core_limits.reset(); });
}

aclError aclrtUseStreamResInCurrentThread(aclrtStream stream) {
  return api(__func__, [&] { per_thread<UsedStream>().handle = any_stream(stream).handle; });
}

aclError aclrtUnuseStreamResInCurrentThread(aclrtStream stream) {
  return api(__func__, [&] {
    void*& used = per_thread<UsedStream>().handle;
    if (used == any_stream(stream).handle) used = nullptr;
  });
}

aclError aclrtGetResInCurrentThread(aclrtDevResLimitType type, uint32_t* cores) {
  return api(__func__, [&] {
    require(cores, "value");
    cores_of(type);
    *cores = limit_of(type, current_device(), streams.find(per_thread<UsedStream>().handle));
  });
}

aclError aclrtDeviceGetLimit(aclrtDeviceLimit limit, size_t* bytes) {
  return api(__func__, [&] {
    require(bytes, "value");
    *bytes = size_limit(limit);
  });
}

aclError aclrtDeviceSetLimit(aclrtDeviceLimit limit, size_t bytes) {
  return api(__func__, [&] {
    if (bytes > UINT32_MAX) fail(kAclInvalid, "the value does not fit 32 bits");
    std::atomic<size_t>& kept = size_limit(limit);
    const bool is_stack = &kept == &stack_bytes;
    if (is_stack ? bytes > 192 * kKiB : bytes < kKiB || bytes > 64 * kKiB * kKiB) {
      fail(kInvalid, "a stack has at most 192 KiB, and a print buffer from 1 KiB to 64 MiB");
    }
    kept = is_stack ? std::max(round_up(bytes, 16 * kKiB), 32 * kKiB) : round_up(bytes, 8);
  });
}

aclError aclrtSetSysParamOpt(aclSysParamOpt option, int64_t value) {
  return api(__func__, [&] {
    check_option(option, ACL_OPT_ENABLE_KERNEL_EARLY_START, value);
    process_options[option] = value;
  });
}

aclError aclrtGetSysParamOpt(aclSysParamOpt option, int64_t* value) {
  return api(__func__, [&] {
    require(value, "value");
    check_option(option, ACL_OPT_ENABLE_KERNEL_EARLY_START);
    *value = process_options[option];
  });
}

aclError aclrtCtxSetSysParamOpt(aclSysParamOpt option, int64_t value) {
  return api(__func__, [&] {
    check_option(option, ACL_OPT_STRONG_CONSISTENCY, value);
    current_context().options[option] = value;
  });
}

aclError aclrtCtxGetSysParamOpt(aclSysParamOpt option, int64_t* value) {
  return api(__func__, [&] {
    require(value, "value");
    check_option(option, ACL_OPT_STRONG_CONSISTENCY);
    const int64_t kept = current_context().options[option];
    if (kept < 0)
      fail(ACL_ERROR_RT_SYSPARAMOPT_NOT_SET, "the context's option %u was never set", option);
    *value = kept;
  });
}
