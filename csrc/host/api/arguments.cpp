#include "host/api/arguments.h"

#include <cstdlib>
#include <cstring>
#include <map>
#include <vector>

#include "host/memory/address_space.h"

namespace ascendrt::host {
namespace {

constexpr size_t kMaxParameters = 128;
constexpr size_t kMaxHandleBytes = size_t{64} << 10;
constexpr size_t kAddressBytes = sizeof(void*);

// Behind an aclrtArgsHandle. A parameter's handle is its address in `parameters`.
struct Arguments : Handled {
  struct Parameter {
    uint32_t offset;
    uint32_t size;
    bool is_placeholder;
  };
  enum class Stage : uint8_t { kParameters, kData, kFinalized, kUpdated };

  // With no memory of the caller's, it uses its own.
  void reset(const AscendrtKernel& kernel, void* memory = nullptr, size_t room = kMaxHandleBytes) {
    if (memory == nullptr) own_bytes.resize(room);
    bytes = memory != nullptr ? static_cast<uint8_t*>(memory) : own_bytes.data();
    capacity = room;
    parameters.reserve(kMaxParameters);
    parameters.clear();
    patches.clear();
    stage = Stage::kParameters;
    is_packed = kernel.core == ASCENDRT_CORE_AICPU;
    is_mixed = (kernel.flags & ASCENDRT_KERNEL_MIXED) != 0;
    size = is_mixed ? kAddressBytes : 0;
  }

  uint32_t extend(size_t more) {
    const size_t offset = round_up(size, is_packed ? 1 : kAddressBytes);
    if (offset > capacity || more > capacity - offset)
      fail(kInvalid, "the arguments would pass %s",
           capacity == kMaxHandleBytes ? "64 KiB" : "the memory given for them");
    size = offset + more;
    return static_cast<uint32_t>(offset);
  }

  Parameter& append(size_t more, bool is_placeholder) {
    if (stage != Stage::kParameters) {
      fail(kUnsupported, "nothing can be appended after Finalize or GetPlaceHolderBuffer");
    }
    if (parameters.size() == kMaxParameters) fail(kInvalid, "a handle holds 128 arguments");
    parameters.push_back({extend(more), static_cast<uint32_t>(more), is_placeholder});
    return parameters.back();
  }

  // The hidden overflow address follows the last parameter.
  void close_parameters() {
    if (stage != Stage::kParameters) return;
    const Device& device = current_device();
    if (!is_packed) memcpy(&bytes[extend(kAddressBytes)], &device.overflow_address, kAddressBytes);
    if (is_mixed) memcpy(bytes, &device.sync_address, kAddressBytes);
    stage = Stage::kData;
  }

  const Parameter& parameter(const void* handle) const {
    const size_t offset =
        reinterpret_cast<uintptr_t>(handle) - reinterpret_cast<uintptr_t>(parameters.data());
    if (offset % sizeof(Parameter) != 0 || offset / sizeof(Parameter) >= parameters.size()) {
      fail_handle(handle, "parameter", kAclInvalid);
    }
    return parameters[offset / sizeof(Parameter)];
  }

  std::vector<uint8_t> own_bytes;
  uint8_t* bytes = nullptr;
  size_t capacity = 0;
  std::vector<Parameter> parameters;
  std::vector<aclrtPlaceHolderInfo> patches;
  size_t size = 0;
  Stage stage = Stage::kParameters;
  bool is_packed = false;
  bool is_mixed = false;
};

// Behind an rtLaunchArgsHandle: addresses, then host data, in the caller's buffer.
struct LaunchArguments : Handled {
  void reset() {
    next_address = 0;
    next_data = address_bytes;
    patches.clear();
  }

  uint32_t append_address(const void* address) {
    if (address_bytes - next_address < kAddressBytes) fail(kInvalid, "no room for an address");
    memcpy(data + next_address, static_cast<const void*>(&address), kAddressBytes);
    next_address += kAddressBytes;
    return static_cast<uint32_t>(next_address - kAddressBytes);
  }

  uint8_t* data = nullptr;
  size_t size = 0;
  size_t address_bytes = 0;
  size_t max_patches = 0;
  size_t next_address = 0;
  size_t next_data = 0;
  std::vector<aclrtPlaceHolderInfo> patches;
};

HandleTable<Arguments, HandleType::kArguments> argument_handles;
HandleTable<LaunchArguments, HandleType::kLaunchArguments> launch_handles;

// aclrtKernelArgsInit gives each thread the same handle every time.
struct ThreadArguments {
  ThreadArguments() { argument_handles.publish(arguments); }
  ~ThreadArguments() {
    argument_handles.retire(arguments.handle());
    argument_handles.recycle(arguments);
  }
  Arguments& arguments = argument_handles.take();
};

// A handle in the caller's memory is that memory's address. Nothing destroys it, so its state stays
// here until the address is used for another.
std::mutex placed_lock;
auto& placed = *new std::map<void*, Arguments>;
constexpr size_t kPlacedHandleBytes = 64;
constexpr size_t kHiddenBytes = 64;

Arguments& arguments_of(void* handle) {
  if (Arguments* own = argument_handles.find(handle)) return *own;
  const std::lock_guard hold(placed_lock);
  if (const auto found = placed.find(handle); found != placed.end()) return found->second;
  fail_handle(handle, "argument handle", kAclInvalid);
}

LaunchArguments& launch_arguments_of(void* handle) {
  return find_or_fail(launch_handles, handle, "argument handle", kInvalid);
}

size_t launch_bytes(size_t address_bytes, size_t data_bytes, size_t patches) {
  if (address_bytes == 0 || address_bytes > UINT32_MAX || data_bytes > UINT32_MAX - address_bytes) {
    fail(kInvalid, "argsSize must be above 0, and the whole block under 4 GiB");
  }
  if (data_bytes == 0 || patches == 0 || patches > UINT16_MAX) {
    fail(kInvalid,
         "hostInfoTotalSize must be above 0 and hostInfoNum from 1 to 65535, even where no host "
         "input is appended");
  }
  return address_bytes + data_bytes;
}

}  // namespace

HostArguments finalized_arguments(void* handle) {
  Arguments& arguments = arguments_of(handle);
  if (arguments.stage != Arguments::Stage::kFinalized) {
    fail(kInvalid, "aclrtKernelArgsFinalize must follow the last change to the arguments");
  }
  return {arguments.bytes, arguments.size, arguments.patches.data(), arguments.patches.size()};
}

HostArguments launch_arguments(void* handle) {
  const LaunchArguments& arguments = launch_arguments_of(handle);
  return {arguments.data, arguments.size, arguments.patches.data(), arguments.patches.size()};
}

}  // namespace ascendrt::host

using namespace ascendrt::host;

aclError aclrtKernelArgsInit(aclrtFuncHandle function, aclrtArgsHandle* handle) {
  return api(__func__, [&] {
    require(handle, "argsHandle");
    const AscendrtKernel& kernel = find_or_fail(functions, function, "function").kernel;
    Arguments& arguments = per_thread<ThreadArguments>().arguments;
    arguments.reset(kernel);
    *handle = arguments.handle();
  });
}

aclError aclrtKernelArgsGetHandleMemSize(aclrtFuncHandle function, size_t* size) {
  return api(__func__, [&] {
    find_or_fail(functions, function, "function");
    required(size, "memSize") = kPlacedHandleBytes;
  });
}

aclError aclrtKernelArgsGetMemSize(aclrtFuncHandle function, size_t given, size_t* size) {
  return api(__func__, [&] {
    const AscendrtKernel& kernel = find_or_fail(functions, function, "function").kernel;
    if (given > UINT32_MAX) fail(kInvalid, "the arguments have more than 4 GiB");
    const size_t extra = kHiddenBytes + kAddressBytes * kernel.parameter_count;
    required(size, "actualArgsSize") = given + (kernel.core == ASCENDRT_CORE_AICPU ? 0 : extra);
  });
}

aclError aclrtKernelArgsInitByUserMem(aclrtFuncHandle function, aclrtArgsHandle handle,
                                      void* memory, size_t size) {
  return api(__func__, [&] {
    require(handle, "argsHandle");
    require(memory, "userHostMem");
    const AscendrtKernel& kernel = find_or_fail(functions, function, "function").kernel;
    if (size == 0) fail(kAclInvalid, "the arguments have no bytes");
    if (size > UINT32_MAX) fail(kInvalid, "the arguments have at most 4 GiB");
    memset(handle, 0, kPlacedHandleBytes);
    const std::lock_guard hold(placed_lock);
    placed[handle].reset(kernel, memory, size);
  });
}

aclError aclrtKernelArgsAppend(aclrtArgsHandle handle, void* value, size_t size,
                               aclrtParamHandle* result) {
  return api(__func__, [&] {
    require(value, "param");
    require(result, "paramHandle");
    if (size == 0) fail(kAclInvalid, "the size is 0");
    Arguments& arguments = arguments_of(handle);
    Arguments::Parameter& parameter = arguments.append(size, false);
    memcpy(&arguments.bytes[parameter.offset], value, size);
    *result = &parameter;
  });
}

aclError aclrtKernelArgsAppendPlaceHolder(aclrtArgsHandle handle, aclrtParamHandle* result) {
  return api(__func__, [&] {
    require(result, "paramHandle");
    Arguments& arguments = arguments_of(handle);
    Arguments::Parameter& parameter = arguments.append(kAddressBytes, true);
    memset(&arguments.bytes[parameter.offset], 0, kAddressBytes);
    *result = &parameter;
  });
}

aclError aclrtKernelArgsGetPlaceHolderBuffer(aclrtArgsHandle handle, aclrtParamHandle which,
                                             size_t size, void** buffer) {
  return api(__func__, [&] {
    require(buffer, "bufferAddr");
    if (size == 0) fail(kAclInvalid, "the size is 0");
    Arguments& arguments = arguments_of(handle);
    const Arguments::Parameter& parameter = arguments.parameter(which);
    if (!parameter.is_placeholder) fail(kInvalid, "the parameter is not a placeholder");
    if (arguments.stage > Arguments::Stage::kData) fail(kUnsupported, "the handle is finalized");
    arguments.close_parameters();
    const uint32_t offset = arguments.extend(size);
    arguments.patches.push_back({parameter.offset, offset});
    *buffer = &arguments.bytes[offset];
  });
}

aclError aclrtKernelArgsParaUpdate(aclrtArgsHandle handle, aclrtParamHandle which, void* value,
                                   size_t size) {
  return api(__func__, [&] {
    require(value, "param");
    if (size == 0) fail(kAclInvalid, "the size is 0");
    Arguments& arguments = arguments_of(handle);
    const Arguments::Parameter& parameter = arguments.parameter(which);
    if (parameter.is_placeholder) fail(kInvalid, "a placeholder is updated through its buffer");
    if (size != parameter.size) {
      fail(kInvalid, "the parameter has %u bytes, not %zu", parameter.size, size);
    }
    memcpy(&arguments.bytes[parameter.offset], value, size);
    if (arguments.stage == Arguments::Stage::kFinalized) {
      arguments.stage = Arguments::Stage::kUpdated;
    }
  });
}

aclError aclrtKernelArgsFinalize(aclrtArgsHandle handle) {
  return api(__func__, [&] {
    Arguments& arguments = arguments_of(handle);
    arguments.close_parameters();
    arguments.stage = Arguments::Stage::kFinalized;
  });
}

rtError_t rtCalcLaunchArgsSize(size_t address_bytes, size_t data_bytes, size_t patches,
                               size_t* size) {
  return api(__func__, [&] {
    require(size, "launchArgsSize", kInvalid);
    *size = launch_bytes(address_bytes, data_bytes, patches);
  });
}

rtError_t rtCreateLaunchArgs(size_t address_bytes, size_t data_bytes, size_t patches, void* data,
                             rtLaunchArgsHandle* handle) {
  return api(__func__, [&] {
    require(data, "argsData", kInvalid);
    required(handle, "argsHandle", kInvalid) = nullptr;
    const size_t size = launch_bytes(address_bytes, data_bytes, patches);
    LaunchArguments& arguments = launch_handles.take();
    arguments.data = static_cast<uint8_t*>(data);
    arguments.size = size;
    arguments.address_bytes = address_bytes;
    arguments.max_patches = patches;
    arguments.reset();
    *handle = launch_handles.publish(arguments);
  });
}

rtError_t rtDestroyLaunchArgs(rtLaunchArgsHandle handle) {
  return api(__func__, [&] {
    launch_handles.recycle(retire_or_fail(launch_handles, handle, "argument handle", kInvalid));
  });
}

rtError_t rtResetLaunchArgs(rtLaunchArgsHandle handle) {
  return api(__func__, [&] {
    LaunchArguments& arguments = launch_arguments_of(handle);
    arguments.reset();
    memset(arguments.data, 0, arguments.size);
  });
}

rtError_t rtAppendLaunchAddrInfo(rtLaunchArgsHandle handle, void* address) {
  return api(__func__, [&] { launch_arguments_of(handle).append_address(address); });
}

rtError_t rtAppendLaunchHostInfo(rtLaunchArgsHandle handle, size_t size, void** buffer) {
  return api(__func__, [&] {
    require(buffer, "hostInfo", kInvalid);
    LaunchArguments& arguments = launch_arguments_of(handle);
    if (size == 0 || size > arguments.size - arguments.next_data ||
        arguments.patches.size() == arguments.max_patches) {
      fail(kInvalid, "no room for a host input of %zu bytes", size);
    }
    uint8_t* data = arguments.data + arguments.next_data;
    arguments.patches.push_back(
        {arguments.append_address(data), static_cast<uint32_t>(arguments.next_data)});
    arguments.next_data += size;
    *buffer = data;
  });
}
