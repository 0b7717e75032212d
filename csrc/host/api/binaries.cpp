// The entry points that load and register kernel binaries.

#include <map>

#include "host/kernel/module.h"

using namespace ascendrt::host;

namespace {

// What aclrtCreateBinary keeps: the image itself stays the caller's.
struct Image : Handled {
  const void* data = nullptr;
  size_t size = 0;
};

HandleTable<Image, HandleType::kImage> images;

// On a 910B every magic but the vector core's means the cube core.
uint32_t core_of_magic(uint32_t magic) {
  return magic == RT_DEV_BINARY_MAGIC_ELF_AIVEC ? ASCENDRT_CORE_VECTOR : ASCENDRT_CORE_CUBE;
}

// Checks the options, and gives the core type that they choose. Loading is never lazy.
uint32_t default_core(const aclrtBinaryLoadOptions* options) {
  uint32_t core = ASCENDRT_CORE_CUBE;
  if (options == nullptr || options->numOpt == 0) return core;
  require(options->options, "options->options", kInvalid);
  for (size_t i = 0; i < options->numOpt; ++i) {
    const aclrtBinaryLoadOption& option = options->options[i];
    const uint32_t value = option.value.rsv[0];
    const bool is_magic = value == ACL_RT_BINARY_MAGIC_ELF_AICORE ||
                          value == ACL_RT_BINARY_MAGIC_ELF_VECTOR_CORE ||
                          value == ACL_RT_BINARY_MAGIC_ELF_CUBE_CORE;
    const bool valid = (option.type == ACL_RT_BINARY_LOAD_OPT_LAZY_LOAD && value <= 1) ||
                       (option.type == ACL_RT_BINARY_LOAD_OPT_MAGIC && is_magic) ||
                       (option.type == ACL_RT_BINARY_LOAD_OPT_CPU_KERNEL_MODE && value <= 2);
    if (!valid) fail(kInvalid, "load option %u with value %#x is not known", option.type, value);
    if (option.type == ACL_RT_BINARY_LOAD_OPT_MAGIC) core = core_of_magic(value);
  }
  return core;
}

enum class Scope : bool { kEveryDevice, kCurrentDevice };

enum class AiCpu : bool { kRefused, kTaken };

void load_described(const rtDevBinary_t* binary, void** handle, Scope scope, AiCpu ai_cpu) {
  require(binary, "bin", kInvalid);
  required(handle, "the handle", kInvalid) = nullptr;
  require(binary->data, "bin->data", kInvalid);
  switch (binary->magic) {
    case RT_DEV_BINARY_MAGIC_ELF_AICPU:
      if (ai_cpu == AiCpu::kTaken) break;
      fail(kInvalid, "only rtDevBinaryRegister takes the magic of an AI CPU binary");
    case RT_DEV_BINARY_MAGIC_ELF:
    case RT_DEV_BINARY_MAGIC_ELF_AIVEC:
    case RT_DEV_BINARY_MAGIC_ELF_AICUBE:
      break;
    default:
      fail(kInvalid, "the magic %#x is not that of an ELF binary", binary->magic);
  }
  const Device* device = scope == Scope::kCurrentDevice ? &current_device() : nullptr;
  *handle = load_image(binary->data, binary->length, device, core_of_magic(binary->magic));
}

// A name stays after its binary has gone, and then leads to no kernel.
std::mutex names_lock;
auto& stubs_by_name = *new std::map<std::string, const void*>;

void* registered_function(const void* stub, int code) {
  try {
    return function_of_stub(stub);
  } catch (const std::exception&) {
    fail(code, "no kernel is registered under that name or address");
  }
}

const void* stub_named(const char* name) {
  require(name, "stubName", kInvalid);
  const std::string key = name;
  std::unique_lock hold(names_lock);
  const auto found = stubs_by_name.find(key);
  const void* stub = found != stubs_by_name.end() ? found->second : nullptr;
  hold.unlock();
  registered_function(stub, ACL_ERROR_RT_KERNEL_LOOKUP);
  return stub;
}

}  // namespace

aclrtBinary aclrtCreateBinary(const void* data, size_t size) {
  void* handle = nullptr;
  api(__func__, [&] {
    require(data, "data");
    Image& image = images.take();
    image.data = data;
    image.size = size;
    handle = images.publish(image);
  });
  return handle;
}

aclError aclrtDestroyBinary(aclrtBinary handle) {
  return api(__func__, [&] { images.recycle(retire_or_fail(images, handle, "binary")); });
}

aclError aclrtBinaryLoad(aclrtBinary handle, aclrtBinHandle* binary) {
  return api(__func__, [&] {
    required(binary, "binHandle") = nullptr;
    const Image& image = find_or_fail(images, handle, "binary");
    *binary = load_image(image.data, image.size, &current_device());
  });
}

aclError aclrtBinaryLoadFromData(const void* data, size_t size,
                                 const aclrtBinaryLoadOptions* options, aclrtBinHandle* binary) {
  return api(__func__, [&] {
    require(data, "data");
    required(binary, "binHandle") = nullptr;
    const uint32_t core = default_core(options);
    *binary = load_image(data, size, &current_device(), core);
  });
}

aclError aclrtBinaryLoadFromFile(const char* path, aclrtBinaryLoadOptions* options,
                                 aclrtBinHandle* binary) {
  return api(__func__, [&] {
    require(path, "binPath");
    required(binary, "binHandle") = nullptr;
    const uint32_t core = default_core(options);
    *binary = load_file(path, &current_device(), core);
  });
}

aclError aclrtBinaryUnLoad(aclrtBinHandle binary) {
  return api(__func__, [&] {
    require(binary, "binHandle");
    unload(binary);
  });
}

aclError aclrtBinaryGetFunction(aclrtBinHandle binary, const char* name,
                                aclrtFuncHandle* function) {
  return api(__func__, [&] {
    require(binary, "binHandle");
    require(name, "kernelName");
    require(function, "funcHandle");
    *function = function_named(binary, name);
  });
}

aclError aclrtBinaryGetFunctionByEntry(aclrtBinHandle binary, uint64_t key,
                                       aclrtFuncHandle* function) {
  return api(__func__, [&] {
    require(binary, "binHandle");
    require(function, "funcHandle");
    *function = function_with_key(binary, key);
  });
}

rtError_t rtBinaryLoad(const rtDevBinary_t* binary, rtBinHandle* handle) {
  return api(__func__,
             [&] { load_described(binary, handle, Scope::kCurrentDevice, AiCpu::kRefused); });
}

rtError_t rtDevBinaryRegister(const rtDevBinary_t* binary, void** handle) {
  return api(__func__, [&] { load_described(binary, handle, Scope::kEveryDevice, AiCpu::kTaken); });
}

rtError_t rtRegisterAllKernel(const rtDevBinary_t* binary, void** handle) {
  return api(__func__,
             [&] { load_described(binary, handle, Scope::kEveryDevice, AiCpu::kRefused); });
}

rtError_t rtBinaryUnLoad(rtBinHandle binary) {
  return api(__func__, [&] { unload(binary); });
}

rtError_t rtDevBinaryUnRegister(void* binary) {
  return api(__func__, [&] { unload(binary); });
}

rtError_t rtBinaryGetFunction(rtBinHandle binary, const uint64_t key, rtFuncHandle* function) {
  return api(__func__, [&] {
    require(function, "funcHandle", kInvalid);
    *function = function_with_key(binary, key);
  });
}

rtError_t rtFunctionRegister(void* binary, const void* stub, const char* stub_name,
                             const void* kernel_name, uint32_t /*mode*/) {
  return api(__func__, [&] {
    require(stub, "stubFunc", kInvalid);
    require(stub_name, "stubName", kInvalid);
    const char* name = kernel_name != nullptr ? static_cast<const char*>(kernel_name) : stub_name;
    const std::string key = stub_name;
    register_stub(binary, stub, name);
    const std::lock_guard hold(names_lock);
    stubs_by_name[key] = stub;
  });
}

rtError_t rtGetFunctionByName(const char_t* name, void** stub) {
  return api(__func__, [&] {
    require(stub, "stubFunc", kInvalid);
    *stub = const_cast<void*>(stub_named(name));
  });
}

rtError_t rtQueryFunctionRegistered(const char_t* name) {
  return api(__func__, [&] { stub_named(name); });
}

aclError aclrtGetFuncBySymbol(const void* stub, aclrtFuncHandle* function) {
  return api(__func__, [&] {
    require(stub, "symbol");
    require(function, "funcHandle");
    *function = registered_function(stub, ACL_ERROR_RT_INVALID_DEVICE_FUNCTION);
  });
}

rtError_t rtBinaryLoadWithoutTilingKey(const void* data, const uint64_t size, rtBinHandle* binary) {
  return api(__func__, [&] {
    require(data, "data", kInvalid);
    required(binary, "binHandle", kInvalid) = nullptr;
    *binary = load_image(data, size, &current_device());
  });
}

rtError_t rtBinaryGetFunctionByName(const rtBinHandle binary, const char* name,
                                    rtFuncHandle* function) {
  return api(__func__, [&] {
    require(name, "kernelName", kInvalid);
    require(function, "funcHandle", kInvalid);
    *function = function_named(binary, name);
  });
}

int ascendrtKernelRegister(uint32_t version, const AscendrtKernel* kernel, void** function) {
  return api(__func__, [&] {
    require(function, "function");
    if (version < ASCENDRT_OLDEST_KERNEL_ABI_VERSION || version > ASCENDRT_KERNEL_ABI_VERSION) {
      fail(kInvalid, "the kernel has format version %u, but this ascendrt reads %u", version,
           ASCENDRT_KERNEL_ABI_VERSION);
    }
    *function = register_kernel(&required(kernel, "kernel"), version);
  });
}
