// What each traced call means. The interface table's `trace` keys name these functions.
#pragma once

#include <cstring>
#include <numeric>
#include <string>

#include "trace/handles.h"
#include "trace/lock.h"
#include "trace/traced_call.h"

namespace ascendrt::trace {

template <typename Arguments>
uint64_t size_of(const Arguments* arguments) {
  return arguments != nullptr ? arguments->argsSize : kUnknownSize;
}

// An AI CPU kernel is named inside its arguments; the operator's name is only a label.
inline const char* aicpu_kernel_name(const char* label, const rtAicpuArgsEx_t* arguments) {
  std::string name = label != nullptr ? label : "(unknown kernel)";
  if (arguments != nullptr && arguments->args != nullptr && !arguments->isNoNeedH2DCopy &&
      arguments->kernelNameAddrOffset < arguments->argsSize &&
      arguments->kernelNameAddrOffset != arguments->soNameAddrOffset) {
    const char* text = static_cast<char*>(arguments->args) + arguments->kernelNameAddrOffset;
    const size_t length = strnlen(text, arguments->argsSize - arguments->kernelNameAddrOffset);
    if (length != 0) name.assign(text, length);
  }
  const std::lock_guard lock(table_mutex());  // so that no fork comes while intern() is locked
  return intern(name);
}

// Each of these has the name and the leading parameters of a call, and says what that call does.
namespace events {

using Stream = aclrtStream;

inline void rtKernelLaunch(TracedCall& call, const void* stub, uint32_t blocks, void*,
                           uint32_t size, rtSmDesc_t*, Stream stream) {
  call.launch(stub, blocks, size, stream);
}

inline void rtKernelLaunchWithHandleV2(TracedCall& call, void* binary, uint64_t key,
                                       uint32_t blocks, rtArgsEx_t* arguments, rtSmDesc_t*,
                                       Stream stream, ...) {
  call.launch_named(keyed_kernel_name(this_thread(), binary, key), blocks, size_of(arguments),
                    stream);
}

inline void rtKernelLaunchWithFlagV2(TracedCall& call, const void* stub, uint32_t blocks,
                                     rtArgsEx_t* arguments, rtSmDesc_t*, Stream stream, ...) {
  call.launch(stub, blocks, size_of(arguments), stream);
}

inline void rtAicpuKernelLaunchExWithArgs(TracedCall& call, uint32_t, const char* label,
                                          uint32_t blocks, const rtAicpuArgsEx_t* arguments,
                                          rtSmDesc_t*, Stream stream, ...) {
  call.launch_named(aicpu_kernel_name(label, arguments), blocks, size_of(arguments), stream);
}

inline void rtLaunchKernelByFuncHandle(TracedCall& call, void* function, uint32_t blocks,
                                       void* arguments, Stream stream, ...) {
  call.launch(function, blocks, arguments_size(arguments), stream);
}

inline void aclrtLaunchKernel(TracedCall& call, void* function, uint32_t blocks, const void*,
                              size_t size, Stream stream) {
  call.launch(function, blocks, size, stream);
}

inline void aclrtLaunchKernelV2(TracedCall& call, void* function, uint32_t blocks, const void*,
                                size_t size, aclrtLaunchKernelCfg*, Stream stream) {
  call.launch(function, blocks, size, stream);
}

inline void aclrtLaunchKernelWithConfig(TracedCall& call, void* function, uint32_t blocks,
                                        Stream stream, aclrtLaunchKernelCfg*, void* arguments,
                                        void*) {
  call.launch(function, blocks, arguments_size(arguments), stream);
}

inline void aclrtLaunchKernelWithHostArgs(TracedCall& call, void* function, uint32_t blocks,
                                          Stream stream, aclrtLaunchKernelCfg*, void*, size_t size,
                                          aclrtPlaceHolderInfo*, size_t) {
  call.launch(function, blocks, size, stream);
}

inline void aclrtLaunchKernelWithArgsArray(TracedCall& call, void* function, uint32_t blocks,
                                           Stream stream, ...) {
  call.launch(function, blocks, kUnknownSize, stream);
}

inline void aclmdlRIExecute(TracedCall& call, aclmdlRI graph, ...) { call.replay(graph); }

inline void aclmdlRIExecuteAsync(TracedCall& call, aclmdlRI graph, Stream stream) {
  call.replay(graph).on(stream);
}

inline void aclrtMalloc(TracedCall& call, void** address, size_t size, ...) {
  call.allocate(address, size, false);
}

inline void aclrtMallocHost(TracedCall& call, void** address, size_t size, ...) {
  call.allocate(address, size, true);
}

// The handle stands in for an address, since physical memory has none of its own.
inline void aclrtMallocPhysical(TracedCall& call, aclrtDrvMemHandle* handle, size_t size,
                                const aclrtPhysicalMemProp* properties, ...) {
  const aclrtMemLocation place = properties != nullptr ? properties->location : aclrtMemLocation{};
  const bool pinned = place.type != ACL_MEM_LOCATION_TYPE_DEVICE;
  call.allocate(handle, size, pinned, static_cast<int32_t>(place.id));
}

inline void aclrtFree(TracedCall& call, void* address, ...) { call.free(address, false); }

inline void aclrtFreeHost(TracedCall& call, void* address) { call.free(address, true); }

inline void aclrtMemcpy(TracedCall& call, void* target, size_t, const void* source, size_t size,
                        aclrtMemcpyKind kind) {
  call.copy(target, source, size, kind);
}

inline void aclrtMemcpyAsync(TracedCall& call, void* target, size_t, const void* source,
                             size_t size, aclrtMemcpyKind kind, Stream stream) {
  call.copy(target, source, size, kind).on(stream);
}

inline void aclrtMemcpy2d(TracedCall& call, void* target, size_t, const void* source, size_t,
                          size_t width, size_t height, aclrtMemcpyKind kind) {
  call.copy(target, source, width * height, kind);
}

inline void aclrtMemcpy2dAsync(TracedCall& call, void* target, size_t, const void* source, size_t,
                               size_t width, size_t height, aclrtMemcpyKind kind, Stream stream) {
  call.copy(target, source, width * height, kind).on(stream);
}

inline void aclrtMemset(TracedCall& call, void* target, size_t, int32_t, size_t size) {
  call.fill(target, size);
}

inline void aclrtMemsetAsync(TracedCall& call, void* target, size_t, int32_t, size_t size,
                             Stream stream) {
  call.fill(target, size).on(stream);
}

inline void aclrtSynchronizeStream(TracedCall& call, Stream stream, ...) {
  call.wait("stream").on(stream);
}

inline void aclrtSynchronizeEvent(TracedCall& call, aclrtEvent event, ...) {
  call.wait("event").at(event);
}

inline void aclrtSynchronizeDevice(TracedCall& call, ...) { call.wait("device"); }

inline void aclrtStreamWaitEvent(TracedCall& call, Stream stream, aclrtEvent event, ...) {
  call.stream_wait("event").at(event).on(stream);
}

inline void aclrtWaitAndResetNotify(TracedCall& call, aclrtNotify notify, Stream stream, ...) {
  call.stream_wait("notify").at(notify).on(stream);
}

inline void aclrtValueWait(TracedCall& call, void* address, uint64_t, uint32_t, Stream stream) {
  call.stream_wait("value").at(address).on(stream);
}

inline void rtLaunchKernelByFuncHandleV3(TracedCall& call, void* function, uint32_t blocks,
                                         const rtArgsEx_t* arguments, Stream stream, ...) {
  call.launch(function, blocks, size_of(arguments), stream);
}

// A batch is one event, with the ends of its first copy and the size of all.
inline void aclrtMemcpyBatch(TracedCall& call, void** targets, size_t*, void** sources,
                             size_t* sizes, size_t count, aclrtMemcpyBatchAttr* attributes, size_t*,
                             size_t attribute_count, ...) {
  if (targets == nullptr || sources == nullptr || sizes == nullptr || attributes == nullptr ||
      count == 0 || attribute_count == 0) {
    call.copy(nullptr, nullptr, 0, ACL_MEMCPY_DEFAULT);
    return;
  }
  const bool is_upload = attributes->dstLoc.type == ACL_MEM_LOCATION_TYPE_DEVICE;
  call.copy(targets[0], sources[0], std::accumulate(sizes, sizes + count, uint64_t{0}),
            is_upload ? ACL_MEMCPY_HOST_TO_DEVICE : ACL_MEMCPY_DEVICE_TO_HOST);
}

inline void aclrtMemcpyBatchAsyncV2(TracedCall& call, void** targets, size_t* limits,
                                    void** sources, size_t* sizes, size_t count,
                                    aclrtMemcpyBatchAttr* attributes, size_t* firsts,
                                    size_t attribute_count, Stream stream) {
  aclrtMemcpyBatch(call, targets, limits, sources, sizes, count, attributes, firsts,
                   attribute_count);
  call.on(stream);
}

inline void aclrtMemcpyBatchAsync(TracedCall& call, void** targets, size_t* limits, void** sources,
                                  size_t* sizes, size_t count, aclrtMemcpyBatchAttr* attributes,
                                  size_t* firsts, size_t attribute_count, size_t*, Stream stream) {
  aclrtMemcpyBatchAsyncV2(call, targets, limits, sources, sizes, count, attributes, firsts,
                          attribute_count, stream);
}

// The ends of these two are in device memory, which the host cannot read.
inline void aclrtMemcpyAsyncWithDesc(TracedCall& call, void*, aclrtMemcpyKind, Stream stream) {
  call.copy(nullptr, nullptr, kUnknownSize, ACL_MEMCPY_DEVICE_TO_DEVICE).on(stream);
}

inline void aclrtMemcpyAsyncWithOffset(TracedCall& call, void**, size_t, size_t, const void**,
                                       size_t size, size_t, aclrtMemcpyKind, Stream stream) {
  call.copy(nullptr, nullptr, size, ACL_MEMCPY_DEVICE_TO_DEVICE).on(stream);
}

inline void aclrtMemcpyFromSymbol(TracedCall& call, void* target, size_t, const void* symbol,
                                  size_t size, ...) {
  call.copy(target, symbol, size, ACL_MEMCPY_DEVICE_TO_HOST);
}

inline void aclrtMemcpyFromSymbolAsync(TracedCall& call, void* target, size_t, const void* symbol,
                                       size_t size, size_t, aclrtMemcpyKind, Stream stream) {
  call.copy(target, symbol, size, ACL_MEMCPY_DEVICE_TO_HOST).on(stream);
}

inline void aclrtMemcpyToSymbol(TracedCall& call, const void* symbol, const void* source,
                                size_t size, ...) {
  call.copy(symbol, source, size, ACL_MEMCPY_HOST_TO_DEVICE);
}

inline void aclrtMemcpyToSymbolAsync(TracedCall& call, const void* symbol, const void* source,
                                     size_t size, size_t, aclrtMemcpyKind, Stream stream) {
  call.copy(symbol, source, size, ACL_MEMCPY_HOST_TO_DEVICE).on(stream);
}

inline void aclrtMemsetD32(TracedCall& call, void* target, size_t, uint32_t, size_t words) {
  call.fill(target, words * sizeof(uint32_t));
}

inline void aclrtMemsetD32Async(TracedCall& call, void* target, size_t, uint32_t, size_t words,
                                Stream stream) {
  call.fill(target, words * sizeof(uint32_t)).on(stream);
}

inline void aclrtReduceAsync(TracedCall& call, void* target, const void* source, uint64_t size,
                             aclrtReduceKind, aclDataType, Stream stream, ...) {
  call.copy(target, source, size, ACL_MEMCPY_DEVICE_TO_DEVICE).on(stream);
}

inline void aclrtRandomNumAsync(TracedCall& call, const aclrtRandomNumTaskInfo* task, Stream stream,
                                ...) {
  call.fill(task != nullptr ? task->randomResultAddr : nullptr, kUnknownSize).on(stream);
}

}  // namespace events

}  // namespace ascendrt::trace
