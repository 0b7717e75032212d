// What can be asked about a kernel and its binary.
#include <cstring>
#include <tuple>

#include "host/kernel/module.h"

using namespace ascendrt::host;

namespace {

const Function& function_of(const void* handle) {
  return find_or_fail(functions, handle, "function");
}

bool is_mixed(const AscendrtKernel& kernel) {
  return (kernel.flags & ASCENDRT_KERNEL_MIXED) != 0 || kernel.vector_cores != 0;
}

// How many cube and vector cores one block takes.
std::pair<uint32_t, uint32_t> ratio_of(const AscendrtKernel& kernel) {
  if (kernel.core == ASCENDRT_CORE_AICPU)
    fail(kInvalid, "an AI CPU kernel has no cube or vector code");
  if (kernel.vector_cores != 0) return {1, kernel.vector_cores};
  return kernel.core == ASCENDRT_CORE_CUBE ? std::pair(1, 0) : std::pair(0, 1);
}

aclrtKernelType type_of(const AscendrtKernel& kernel) {
  if (kernel.core == ASCENDRT_CORE_AICPU) return ACL_KERNEL_TYPE_AICPU;
  if (is_mixed(kernel)) return ACL_KERNEL_TYPE_MIX;
  return kernel.core == ASCENDRT_CORE_CUBE ? ACL_KERNEL_TYPE_CUBE : ACL_KERNEL_TYPE_VECTOR;
}

const AscendrtKernel& described(const void* handle) {
  const AscendrtKernel& kernel = function_of(handle).kernel;
  if (kernel.core == ASCENDRT_CORE_AICPU)
    fail(kUnsupported, "an AI CPU kernel's parameters are not recorded");
  return kernel;
}

}  // namespace

aclError aclrtGetFunctionName(aclrtFuncHandle function, uint32_t capacity, char* name) {
  return api(__func__, [&] {
    require(function, "funcHandle", kInvalid);
    require(name, "name");
    const char* text = function_of(function).kernel.name;
    const size_t size = strlen(text) + 1;
    if (capacity < size) fail(kInvalid, "the name needs %zu bytes, not %u", size, capacity);
    memcpy(name, text, size);
  });
}

aclError aclrtGetFunctionAttribute(aclrtFuncHandle function, aclrtFuncAttribute attribute,
                                   int64_t* value) {
  return api(__func__, [&] {
    require(value, "attrValue");
    const AscendrtKernel& kernel = function_of(function).kernel;
    if (attribute == ACL_FUNC_ATTR_KERNEL_TYPE) {
      *value = type_of(kernel);
    } else if (attribute == ACL_FUNC_ATTR_KERNEL_RATIO) {
      const auto [cubes, vectors] = ratio_of(kernel);
      *value =
          kernel.vector_cores != 0 ? cubes << 16 | vectors : 0;  // Only mixed kernels have one.
    } else if (attribute == ACL_FUNC_ATTR_KERNEL_SCHED_MODE) {
      *value = 0;  // A host binary cannot ask for batch scheduling.
    } else {
      fail(kInvalid, "%u is not an attribute of a kernel", attribute);
    }
  });
}

aclError aclrtFunctionGetParamCount(const void* function, size_t* count) {
  return api(__func__,
             [&] { required(count, "paramCount") = described(function).parameter_count; });
}

aclError aclrtFunctionGetParamInfo(const void* function, size_t index, size_t* offset,
                                   size_t* size) {
  return api(__func__, [&] {
    if (offset == nullptr && size == nullptr) fail(kAclInvalid, "both results are null");
    const AscendrtKernel& kernel = described(function);
    if (index >= kernel.parameter_count)
      fail(kInvalid, "%s has %u parameters", kernel.name, kernel.parameter_count);
    if (offset != nullptr) *offset = kernel.parameters[index].offset;
    if (size != nullptr) *size = kernel.parameters[index].size;
  });
}

aclError aclrtFunctionGetAvailDynUbufPerBlock(void* function, uint32_t flags, size_t* size) {
  return api(__func__, [&] {
    require(size, "dynamicUbufSize");
    function_of(function);
    if (flags != 0) fail(kAclInvalid, "the flags must be 0");
    *size = 0;  // Only SIMT kernels have any.
  });
}

aclError aclrtFunctionGetBinary(const aclrtFuncHandle function, aclrtBinHandle* binary) {
  return api(__func__, [&] {
    require(function, "funcHandle", kInvalid);
    require(binary, "binHandle", kInvalid);
    *binary = binary_of(function_of(function));
    if (*binary == nullptr)
      fail(kInvalid, "the kernel is linked into the program, and has no binary");
  });
}

aclError aclrtGetFunctionAddr(aclrtFuncHandle function, void** cube, void** vector) {
  return api(__func__, [&] {
    const AscendrtKernel& kernel = function_of(function).kernel;
    const auto [cubes, vectors] = ratio_of(kernel);
    const auto cube_entry = kernel.vector_cores != 0 ? kernel.cube_entry : kernel.entry;
    required(cube, "aicAddr") = cubes != 0 ? reinterpret_cast<void*>(cube_entry) : nullptr;
    required(vector, "aivAddr") = vectors != 0 ? reinterpret_cast<void*>(kernel.entry) : nullptr;
  });
}

aclError aclrtGetFunctionSize(aclrtFuncHandle handle, size_t* cube, size_t* vector) {
  return api(__func__, [&] {
    require(handle, "funcHandle", kInvalid);
    const Function& function = function_of(handle);
    const auto [cubes, vectors] = ratio_of(function.kernel);
    required(cube, "aicSize", kInvalid) = cubes != 0 ? function.text_end - function.text_begin : 0;
    required(vector, "aivSize", kInvalid) =
        vectors != 0 ? function.text_end - function.text_begin : 0;
  });
}

aclError aclrtBinaryGetDevAddress(const aclrtBinHandle binary, void** address, size_t* size) {
  return api(__func__, [&] {
    require(binary, "binHandle");
    std::tie(required(address, "binAddr", kInvalid), required(size, "binSize")) =
        code_of_binary(binary);
  });
}

aclError aclrtRegisterCpuFunc(const aclrtBinHandle binary, const char* name, const char* label,
                              aclrtFuncHandle* result) {
  return api(__func__, [&] {
    require(binary, "handle");
    require(name, "funcName");
    require(label, "kernelName");
    require(result, "funcHandle");
    void* function = function_named(binary, name);
    if (function_of(function).kernel.core != ASCENDRT_CORE_AICPU)
      fail(kInvalid, "the binary is not for the AI CPU");
    *result = function;
  });
}
