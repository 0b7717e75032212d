// The entry points that launch kernels.

#include <algorithm>
#include <cstring>
#include <vector>

#include "host/api/arguments.h"
#include "host/kernel/launch.h"
#include "host/memory/address_space.h"
#include "host/queue/stream.h"

using namespace ascendrt::host;

namespace {

constexpr uint8_t kMaxTicks = 254;
constexpr size_t kAddressBytes = sizeof(void*);

std::atomic<uint8_t> process_ticks{kMaxTicks};

// Rounds up to the device's ticks; 0 is the longest.
uint8_t to_ticks(uint64_t microseconds) {
  const auto tick = static_cast<uint64_t>(settings().chip->family->timeout_tick / kMicrosecond);
  if (microseconds == 0 || microseconds > kMaxTicks * tick) return kMaxTicks;
  return static_cast<uint8_t>((microseconds + tick - 1) / tick);
}

uint8_t seconds_to_ticks(uint32_t seconds) { return to_ticks(uint64_t{seconds} * 1'000'000); }

void require_switch(uint32_t value, const char* name) {
  if (value > 1) fail(kInvalid, "%s is %u, but must be 0 or 1", name, value);
}

// Only the timeout has an effect on a CPU.
uint8_t ticks_of(const aclrtLaunchKernelCfg* config) {
  uint8_t ticks = process_ticks.load(kRelaxed);
  if (config == nullptr) return ticks;
  require(config->attrs, "cfg->attrs", kInvalid);
  bool in_seconds = false;
  bool in_microseconds = false;
  for (size_t i = 0; i < config->numAttrs; ++i) {
    const aclrtLaunchKernelAttrValue& value = config->attrs[i].value;
    switch (config->attrs[i].id) {
      case ACL_RT_LAUNCH_KERNEL_ATTR_SCHEM_MODE:
        require_switch(value.schemMode, "the schedule mode");
        break;
      case ACL_RT_LAUNCH_KERNEL_ATTR_ENGINE_TYPE:
        require_switch(value.engineType, "the engine type");
        break;
      case ACL_RT_LAUNCH_KERNEL_ATTR_BLOCK_TASK_PREFETCH:
        require_switch(value.isBlockTaskPrefetch, "block prefetch");
        break;
      case ACL_RT_LAUNCH_KERNEL_ATTR_DATA_DUMP:
        require_switch(value.isDataDump, "data dump");
        break;
      case ACL_RT_LAUNCH_KERNEL_ATTR_ENABLE_PROFILING:
        require_switch(value.enableProfiling, "profiling");
        break;
      case ACL_RT_LAUNCH_KERNEL_ATTR_DYN_UBUF_SIZE:
      case ACL_RT_LAUNCH_KERNEL_ATTR_BLOCKDIM_OFFSET:
        break;
      case ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT:
        in_seconds = true;
        ticks = seconds_to_ticks(value.timeout);
        break;
      case ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT_US:
        in_microseconds = true;
        ticks = to_ticks(uint64_t{value.timeoutUs.timeoutHigh} << 32 | value.timeoutUs.timeoutLow);
        break;
      default:
        fail(kInvalid, "%u is not a launch attribute", config->attrs[i].id);
    }
  }
  if (in_seconds && in_microseconds) fail(kInvalid, "a launch takes one timeout, not both");
  return ticks;
}

uint8_t ticks_of(const rtTaskCfgInfo_t* config) {
  if (config == nullptr) return process_ticks.load(kRelaxed);
  if (config->schemMode > RT_SCHEM_MODE_END) {
    fail(kInvalid, "%u is not a schedule mode", config->schemMode);
  }
  return config->neverTimeout != 0 ? 0 : process_ticks.load(kRelaxed);
}

// Launches by stub and on the AI CPU refuse a count that the others cut to 16 bits.
uint32_t uncut(uint32_t blocks) {
  if (blocks > UINT16_MAX) fail(kInvalid, "%u blocks are more than 65535", blocks);
  return blocks;
}

// A launch being put together.
class KernelLaunch {
 public:
  template <class Config>
  KernelLaunch(void* function, uint32_t blocks, aclrtStream stream, const Config* config,
               int null_code = kAclInvalid)
      : handle_(function) {
    task_.kernel.function = &find_or_fail(functions, function, "function", null_code);
    if (blocks == 0) fail(kInvalid, "the number of blocks is 0");
    // As on the device, whose field has 16 bits.
    task_.blocks = static_cast<uint16_t>(blocks);
    stream_ = own_stream(stream);
    task_.timeout_ticks = ticks_of(config);
    const Device* device = task_.kernel.function->device;
    if (device != nullptr && device != &stream_->device()) {
      fail(kInvalid, "the kernel was loaded on device %d", device->index());
    }
  }

  const AscendrtKernel& kernel() const { return task_.kernel.function->kernel; }
  void set_timeout(uint8_t ticks) { task_.timeout_ticks = ticks; }

  void with_device_arguments(const void* data, size_t size) {
    require_arguments(data, size);
    task_.storage = Storage::kDevice;
    task_.kernel.outside = {const_cast<void*>(data), size};
    LaunchExtras extras = {handle_, nullptr, 0, nullptr};
    submit(stream_, task_, &extras);
  }

  // The patches are read with the stream's lock held, so they must be memory of ours.
  void with_host_arguments(const HostArguments& arguments) {
    require_arguments(arguments.data, arguments.size);
    if (arguments.patch_count > 0) check_patches(arguments);
    if ((kernel().flags & ASCENDRT_KERNEL_MIXED) != 0) check_sync_slot(arguments);
    // A block that is too short reads as zeros, not as what an earlier launch left.
    const size_t size = std::max<size_t>(arguments.size, kernel().argument_bytes);
    if (size <= kInlineBytes) {
      task_.inline_size = static_cast<uint8_t>(size);
      fill(task_.kernel.bytes, size, arguments);
    } else {
      fill_heap(size, arguments);
    }
    LaunchExtras extras = {handle_, arguments.patches, arguments.patch_count, nullptr};
    submit(stream_, task_, &extras);
    if (arguments.patch_count == 0) return;
    patch_arguments(arguments.data, extras.placed, arguments.patches, arguments.patch_count);
  }

  void with_extended_arguments(const rtArgsEx_t* described);
  void with_argument_array(void** values);

 private:
  static void require_arguments(const void* data, size_t size) {
    require(data, "the argument block", kInvalid);
    if (size == 0 || size > UINT32_MAX) fail(kInvalid, "the argument block has %zu bytes", size);
  }

  // On a device, the entry would take anything here for the FFTS address, unless it is null, and
  // read every argument 8 bytes late.
  void check_sync_slot(const HostArguments& arguments) const {
    void* given = nullptr;
    memcpy(static_cast<void*>(&given), arguments.data, std::min(arguments.size, kAddressBytes));
    if (given == nullptr || given == stream_->device().sync_address) return;
    fail(kInvalid, "kernel %s is mixed, so its arguments must start with the FFTS address, not %p",
         kernel().name, given);
  }

  static void check_patches(const HostArguments& arguments) {
    for (size_t i = 0; i < arguments.patch_count; ++i) {
      const aclrtPlaceHolderInfo& patch = arguments.patches[i];
      if (patch.addrOffset + kAddressBytes > arguments.size || patch.dataOffset >= arguments.size) {
        fail(kInvalid, "the offsets %u and %u are not inside the %zu bytes of arguments",
             patch.addrOffset, patch.dataOffset, arguments.size);
      }
    }
    // A buffer that cannot be written is found before anything is queued.
    patch_arguments(arguments.data, nullptr, arguments.patches, arguments.patch_count);
  }

  static void fill(uint8_t* copy, size_t size, const HostArguments& arguments) {
    memcpy(copy, arguments.data, arguments.size);
    if (size > arguments.size) memset(copy + arguments.size, 0, size - arguments.size);
  }

  void fill_heap(size_t size, const HostArguments& arguments) {
    uint8_t* copy = allocate_arguments(task_, size);
    if (try_access([&] { fill(copy, size, arguments); })) return;
    release(task_);
    fail(kInvalid, "the %zu bytes of arguments at %p cannot be read", size, arguments.data);
  }

  Task task_{TaskKind::kKernel};
  StreamRef stream_ = {};
  void* handle_;
};

// Kept from one launch to the next, so that a launch allocates nothing.
struct Scratch {
  std::vector<aclrtPlaceHolderInfo> patches;
  std::vector<uint8_t> bytes;
};

std::vector<aclrtPlaceHolderInfo>& no_patches() {
  std::vector<aclrtPlaceHolderInfo>& patches = per_thread<Scratch>().patches;
  patches.clear();
  return patches;
}

template <class Pair>
void add_patches(std::vector<aclrtPlaceHolderInfo>& patches, const Pair* pairs, size_t count,
                 size_t argument_size) {
  if (count == 0) return;
  require(pairs, "the list of offsets", kInvalid);
  if (count > argument_size) fail(kInvalid, "%zu addresses do not fit the arguments", count);
  for (size_t i = 0; i < count; ++i) patches.push_back({pairs[i].addrOffset, pairs[i].dataOffset});
}

void KernelLaunch::with_extended_arguments(const rtArgsEx_t* described) {
  const rtArgsEx_t& given = required(described, "argsInfo", kInvalid);
  if (given.isNoNeedH2DCopy != 0) {
    with_device_arguments(given.args, given.argsSize);
    return;
  }
  auto& patches = no_patches();
  if (given.hasTiling != 0) patches.push_back({given.tilingAddrOffset, given.tilingDataOffset});
  add_patches(patches, given.hostInputInfoPtr, given.hostInputInfoNum, given.argsSize);
  with_host_arguments({given.args, given.argsSize, patches.data(), patches.size()});
}

void KernelLaunch::with_argument_array(void** values) {
  const AscendrtKernel& described = kernel();
  if (described.parameter_count == 0 && described.core == ASCENDRT_CORE_AICPU) {
    fail(kInvalid, "the binary does not describe the parameters of %s", described.name);
  }
  if (described.parameter_count > 0) require(values, "args", kInvalid);
  const Device& device = stream_->device();
  std::vector<uint8_t>& bytes = per_thread<Scratch>().bytes;
  const auto put = [&](size_t offset, const void* value, size_t size) {
    if (bytes.size() < offset + size) bytes.resize(offset + size);
    memcpy(bytes.data() + offset, value, size);
  };
  bytes.clear();
  if ((described.flags & ASCENDRT_KERNEL_MIXED) != 0) put(0, &device.sync_address, kAddressBytes);
  for (uint32_t i = 0; i < described.parameter_count; ++i) {
    if (values[i] == nullptr) fail(kInvalid, "args[%u] is null", i);
    put(described.parameters[i].offset, values[i], described.parameters[i].size);
  }
  put(round_up(bytes.size(), kAddressBytes), &device.overflow_address, kAddressBytes);
  with_host_arguments({bytes.data(), bytes.size(), nullptr, 0});
}

std::string_view name_at(const rtAicpuArgsEx_t& given, uint32_t offset, const char* field) {
  if (offset >= given.argsSize) fail(kInvalid, "%s is outside the arguments", field);
  const char* name = static_cast<const char*>(given.args) + offset;
  return {name, strnlen(name, given.argsSize - offset)};
}

void launch_aicpu(uint32_t type, uint32_t blocks, const rtAicpuArgsEx_t& given, rtStream_t stream,
                  uint32_t flags) {
  if (type != KERNEL_TYPE_FWK && type != KERNEL_TYPE_AICPU && type != KERNEL_TYPE_AICPU_CUSTOM &&
      type != KERNEL_TYPE_AICPU_KFC && type != KERNEL_TYPE_CUSTOM_KFC) {
    fail(kInvalid, "%u is not a type of AI CPU kernel", type);
  }
  require(given.args, "argsInfo->args", kInvalid);
  current_context();
  const std::string_view library = name_at(given, given.soNameAddrOffset, "soNameAddrOffset");
  const std::string_view name = name_at(given, given.kernelNameAddrOffset, "kernelNameAddrOffset");
  KernelLaunch launch(aicpu_function(std::string(library), name), uncut(blocks), stream,
                      static_cast<const rtTaskCfgInfo_t*>(nullptr));
  if (launch.kernel().core != ASCENDRT_CORE_AICPU) {
    fail(kInvalid, "%s is not an AI CPU kernel", launch.kernel().name);
  }
  if ((flags & RT_KERNEL_USE_SPECIAL_TIMEOUT) != 0) {
    launch.set_timeout(seconds_to_ticks(given.timeout));
  }
  if (given.isNoNeedH2DCopy) {
    launch.with_device_arguments(given.args, given.argsSize);
    return;
  }
  auto& patches = no_patches();
  add_patches(patches, given.hostInputInfoPtr, given.hostInputInfoNum, given.argsSize);
  add_patches(patches, given.kernelOffsetInfoPtr, given.kernelOffsetInfoNum, given.argsSize);
  launch.with_host_arguments({given.args, given.argsSize, patches.data(), patches.size()});
}

int launch_on_device_arguments(const char* call, void* function, uint32_t blocks, const void* data,
                               size_t size, const aclrtLaunchKernelCfg* config,
                               aclrtStream stream) {
  return api(call, [&] {
    require(data, "argsData");
    KernelLaunch(function, blocks, stream, config).with_device_arguments(data, size);
  });
}

int launch_by_handle(const char* call, void* function, uint32_t blocks, void* arguments,
                     rtStream_t stream, const rtTaskCfgInfo_t* config) {
  return api(call, [&] {
    KernelLaunch(function, blocks, stream, config, kInvalid)
        .with_host_arguments(launch_arguments(arguments));
  });
}

}  // namespace

uint8_t ascendrt::host::timeout_ticks_of(const aclrtLaunchKernelCfg* config) {
  return ticks_of(config);
}

aclError aclrtLaunchKernelWithHostArgs(aclrtFuncHandle function, uint32_t blocks,
                                       aclrtStream stream, aclrtLaunchKernelCfg* config, void* data,
                                       size_t size, aclrtPlaceHolderInfo* placeholders,
                                       size_t count) {
  return api(__func__, [&] {
    require(data, "hostArgs");
    KernelLaunch launch(function, blocks, stream, config);
    HostArguments arguments = {data, size, nullptr, count};
    if (count > 0) {
      auto& patches = no_patches();
      add_patches(patches, placeholders, count, size);
      arguments.patches = patches.data();
    }
    launch.with_host_arguments(arguments);
  });
}

aclError aclrtLaunchKernel(aclrtFuncHandle function, uint32_t blocks, const void* data, size_t size,
                           aclrtStream stream) {
  return launch_on_device_arguments(__func__, function, blocks, data, size, nullptr, stream);
}

aclError aclrtLaunchKernelV2(aclrtFuncHandle function, uint32_t blocks, const void* data,
                             size_t size, aclrtLaunchKernelCfg* config, aclrtStream stream) {
  return launch_on_device_arguments(__func__, function, blocks, data, size, config, stream);
}

aclError aclrtLaunchKernelWithConfig(aclrtFuncHandle function, uint32_t blocks, aclrtStream stream,
                                     aclrtLaunchKernelCfg* config, aclrtArgsHandle arguments,
                                     void* reserved) {
  return api(__func__, [&] {
    require(arguments, "argsHandle");
    if (blocks == 0) fail(kAclInvalid, "the number of blocks is 0");
    if (reserved != nullptr) fail(kAclInvalid, "the reserved parameter must be null");
    KernelLaunch(function, blocks, stream, config)
        .with_host_arguments(finalized_arguments(arguments));
  });
}

aclError aclrtLaunchKernelWithArgsArray(void* function, uint32_t blocks, aclrtStream stream,
                                        aclrtLaunchKernelCfg* config, void** values) {
  return api(__func__, [&] {
    if (blocks == 0) fail(kAclInvalid, "the number of blocks is 0");
    KernelLaunch(function, blocks, stream, config).with_argument_array(values);
  });
}

#define ASCENDRT_IMPL_NAME(name) decltype(name) name##Impl __attribute__((alias(#name)))
extern "C" {
ASCENDRT_IMPL_NAME(aclrtLaunchKernel);
ASCENDRT_IMPL_NAME(aclrtLaunchKernelV2);
ASCENDRT_IMPL_NAME(aclrtLaunchKernelWithConfig);
ASCENDRT_IMPL_NAME(aclrtLaunchKernelWithHostArgs);
}

rtError_t rtKernelLaunch(const void* stub, uint32_t blocks, void* data, uint32_t size,
                         rtSmDesc_t* /*l2*/, rtStream_t stream) {
  return api(__func__, [&] {
    KernelLaunch(function_of_stub(stub), uncut(blocks), stream,
                 static_cast<rtTaskCfgInfo_t*>(nullptr))
        .with_host_arguments({data, size, nullptr, 0});
  });
}

rtError_t rtKernelLaunchWithFlagV2(const void* stub, uint32_t blocks, rtArgsEx_t* arguments,
                                   rtSmDesc_t* /*l2*/, rtStream_t stream, uint32_t /*flags*/,
                                   const rtTaskCfgInfo_t* config) {
  return api(__func__, [&] {
    KernelLaunch(function_of_stub(stub), uncut(blocks), stream, config)
        .with_extended_arguments(arguments);
  });
}

rtError_t rtKernelLaunchWithHandleV2(void* binary, const uint64_t key, uint32_t blocks,
                                     rtArgsEx_t* arguments, rtSmDesc_t* /*l2*/, rtStream_t stream,
                                     const rtTaskCfgInfo_t* config) {
  return api(__func__, [&] {
    KernelLaunch(function_with_key(binary, key), blocks, stream, config)
        .with_extended_arguments(arguments);
  });
}

rtError_t rtLaunchKernelByFuncHandle(rtFuncHandle function, uint32_t blocks,
                                     rtLaunchArgsHandle arguments, rtStream_t stream) {
  return launch_by_handle(__func__, function, blocks, arguments, stream, nullptr);
}

rtError_t rtLaunchKernelByFuncHandleV2(rtFuncHandle function, uint32_t blocks,
                                       rtLaunchArgsHandle arguments, rtStream_t stream,
                                       const rtTaskCfgInfo_t* config) {
  return launch_by_handle(__func__, function, blocks, arguments, stream, config);
}

rtError_t rtLaunchKernelByFuncHandleV3(rtFuncHandle function, uint32_t blocks,
                                       const rtArgsEx_t* const arguments, rtStream_t stream,
                                       const rtTaskCfgInfo_t* const config) {
  return api(__func__, [&] {
    KernelLaunch(function, blocks, stream, config, kInvalid).with_extended_arguments(arguments);
  });
}

rtError_t rtKernelLaunchWithFlag(const void* stub, uint32_t blocks, rtArgsEx_t* arguments,
                                 rtSmDesc_t* l2, rtStream_t stream, uint32_t flags) {
  return rtKernelLaunchWithFlagV2(stub, blocks, arguments, l2, stream, flags, nullptr);
}

rtError_t rtKernelLaunchWithHandle(void* binary, const uint64_t key, uint32_t blocks,
                                   rtArgsEx_t* arguments, rtSmDesc_t* l2, rtStream_t stream,
                                   const void* /*kernel_info*/) {
  return rtKernelLaunchWithHandleV2(binary, key, blocks, arguments, l2, stream, nullptr);
}

rtError_t rtAicpuKernelLaunchExWithArgs(const uint32_t type, const char* const operator_name,
                                        const uint32_t blocks, const rtAicpuArgsEx_t* arguments,
                                        rtSmDesc_t* const /*l2*/, rtStream_t stream,
                                        const uint32_t flags) {
  return api(__func__, [&] {
    require(operator_name, "opName", kInvalid);
    launch_aicpu(type, blocks, required(arguments, "argsInfo", kInvalid), stream, flags);
  });
}

aclError aclrtSetOpExecuteTimeOut(uint32_t seconds) {
  return api(__func__, [&] {
    current_context();
    process_ticks = seconds_to_ticks(seconds);
  });
}

aclError aclrtSetOpExecuteTimeOutV2(uint64_t microseconds, uint64_t* actual) {
  return api(__func__, [&] {
    require(actual, "actualTimeout");
    current_context();
    const uint8_t ticks = to_ticks(microseconds);
    process_ticks = ticks;
    *actual = timeout_of(ticks) / kMicrosecond;
  });
}

aclError aclrtSetOpExecuteTimeOutWithMs(uint32_t milliseconds) {
  return api(__func__, [&] {
    current_context();
    process_ticks = to_ticks(uint64_t{milliseconds} * 1000);
  });
}

aclError aclrtGetOpExecuteTimeout(uint32_t* const milliseconds) {
  return api(__func__, [&] {
    require(milliseconds, "timeoutMs");
    current_context();
    const Nanos timeout = timeout_of(process_ticks.load());
    *milliseconds = static_cast<uint32_t>((timeout + kMillisecond - 1) / kMillisecond);
  });
}

aclError aclrtGetOpTimeOutInterval(uint64_t* microseconds) {
  return api(__func__, [&] {
    required(microseconds, "interval") = read_settings().chip->family->timeout_tick / kMicrosecond;
  });
}
