#include "trace/dispatch.h"

#include <algorithm>
#include <cstring>
#include <iterator>

#include "driver/loader.h"
#include "trace/handles.h"
#include "trace/lock.h"
#include "trace/pool_events.h"
#include "trace/traced_call.h"

namespace ascendrt::trace {
namespace {

#define ASCENDRT_NAME(result, name, parameters, arguments) #name,
constexpr const char* kFunctionNames[] = {"", ASCENDRT_FUNCTIONS(ASCENDRT_NAME)};
#undef ASCENDRT_NAME
static_assert(std::size(kFunctionNames) <= UINT8_MAX);

// Under the table mutex; then fixed.
Route library_route;
Route preload_route;
Api quiet_table;
Api tracing_table;

template <typename Arguments>
uint64_t size_of(const Arguments* arguments) {
  return arguments != nullptr ? arguments->argsSize : kUnknownSize;
}

// An AI CPU kernel is named inside its arguments; the operator's name is only a label.
const char* aicpu_kernel_name(const char* label, const rtAicpuArgsEx_t* arguments) {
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

void rtKernelLaunch(TracedCall& call, const void* stub, uint32_t blocks, void*, uint32_t size,
                    rtSmDesc_t*, Stream stream) {
  call.launch(stub, blocks, size, stream);
}

void rtKernelLaunchWithHandleV2(TracedCall& call, void* binary, uint64_t key, uint32_t blocks,
                                rtArgsEx_t* arguments, rtSmDesc_t*, Stream stream, ...) {
  call.launch_named(keyed_kernel_name(this_thread(), binary, key), blocks, size_of(arguments),
                    stream);
}

void rtKernelLaunchWithFlagV2(TracedCall& call, const void* stub, uint32_t blocks,
                              rtArgsEx_t* arguments, rtSmDesc_t*, Stream stream, ...) {
  call.launch(stub, blocks, size_of(arguments), stream);
}

void rtAicpuKernelLaunchExWithArgs(TracedCall& call, uint32_t, const char* label, uint32_t blocks,
                                   const rtAicpuArgsEx_t* arguments, rtSmDesc_t*, Stream stream,
                                   ...) {
  call.launch_named(aicpu_kernel_name(label, arguments), blocks, size_of(arguments), stream);
}

void rtLaunchKernelByFuncHandle(TracedCall& call, void* function, uint32_t blocks, void* arguments,
                                Stream stream, ...) {
  call.launch(function, blocks, arguments_size(arguments), stream);
}

void aclrtLaunchKernel(TracedCall& call, void* function, uint32_t blocks, const void*, size_t size,
                       Stream stream) {
  call.launch(function, blocks, size, stream);
}

void aclrtLaunchKernelV2(TracedCall& call, void* function, uint32_t blocks, const void*,
                         size_t size, aclrtLaunchKernelCfg*, Stream stream) {
  call.launch(function, blocks, size, stream);
}

void aclrtLaunchKernelWithConfig(TracedCall& call, void* function, uint32_t blocks, Stream stream,
                                 aclrtLaunchKernelCfg*, void* arguments, void*) {
  call.launch(function, blocks, arguments_size(arguments), stream);
}

void aclrtLaunchKernelWithHostArgs(TracedCall& call, void* function, uint32_t blocks, Stream stream,
                                   aclrtLaunchKernelCfg*, void*, size_t size, aclrtPlaceHolderInfo*,
                                   size_t) {
  call.launch(function, blocks, size, stream);
}

void aclrtLaunchKernelWithArgsArray(TracedCall& call, void* function, uint32_t blocks,
                                    Stream stream, ...) {
  call.launch(function, blocks, kUnknownSize, stream);
}

void aclmdlRIExecute(TracedCall& call, aclmdlRI graph, ...) { call.replay(graph); }

void aclmdlRIExecuteAsync(TracedCall& call, aclmdlRI graph, Stream stream) {
  call.replay(graph).on(stream);
}

void aclrtMalloc(TracedCall& call, void** address, size_t size, ...) {
  call.allocate(address, size, false);
}

void aclrtMallocHost(TracedCall& call, void** address, size_t size, ...) {
  call.allocate(address, size, true);
}

// The handle stands in for an address, since physical memory has none of its own.
void aclrtMallocPhysical(TracedCall& call, aclrtDrvMemHandle* handle, size_t size,
                         const aclrtPhysicalMemProp* properties, ...) {
  const aclrtMemLocation place = properties != nullptr ? properties->location : aclrtMemLocation{};
  const bool pinned = place.type != ACL_MEM_LOCATION_TYPE_DEVICE;
  call.allocate(handle, size, pinned, static_cast<int32_t>(place.id));
}

void aclrtFree(TracedCall& call, void* address) { call.free(address, false); }

void aclrtFreeHost(TracedCall& call, void* address) { call.free(address, true); }

void aclrtMemcpy(TracedCall& call, void* target, size_t, const void* source, size_t size,
                 aclrtMemcpyKind kind) {
  call.copy(target, source, size, kind);
}

void aclrtMemcpyAsync(TracedCall& call, void* target, size_t, const void* source, size_t size,
                      aclrtMemcpyKind kind, Stream stream) {
  call.copy(target, source, size, kind).on(stream);
}

void aclrtMemcpy2d(TracedCall& call, void* target, size_t, const void* source, size_t, size_t width,
                   size_t height, aclrtMemcpyKind kind) {
  call.copy(target, source, width * height, kind);
}

void aclrtMemcpy2dAsync(TracedCall& call, void* target, size_t, const void* source, size_t,
                        size_t width, size_t height, aclrtMemcpyKind kind, Stream stream) {
  call.copy(target, source, width * height, kind).on(stream);
}

void aclrtMemset(TracedCall& call, void* target, size_t, int32_t, size_t size) {
  call.fill(target, size);
}

void aclrtMemsetAsync(TracedCall& call, void* target, size_t, int32_t, size_t size, Stream stream) {
  call.fill(target, size).on(stream);
}

void aclrtSynchronizeStream(TracedCall& call, Stream stream, ...) {
  call.wait("stream").on(stream);
}

void aclrtSynchronizeEvent(TracedCall& call, aclrtEvent event, ...) {
  call.wait("event").at(event);
}

void aclrtSynchronizeDevice(TracedCall& call, ...) { call.wait("device"); }

void aclrtStreamWaitEvent(TracedCall& call, Stream stream, aclrtEvent event, ...) {
  call.stream_wait("event").at(event).on(stream);
}

void aclrtWaitAndResetNotify(TracedCall& call, aclrtNotify notify, Stream stream, ...) {
  call.stream_wait("notify").at(notify).on(stream);
}

void aclrtValueWait(TracedCall& call, void* address, uint64_t, uint32_t, Stream stream) {
  call.stream_wait("value").at(address).on(stream);
}

}  // namespace events

// These have the name and the leading parameters of a call that succeeded, and note its handles.
namespace notes {

void aclrtBinaryLoadFromData(const void* image, size_t size, const aclrtBinaryLoadOptions*,
                             void** binary) {
  note_binary(*binary, keyed_kernels(image, size));
}

void aclrtBinaryLoadFromFile(const char* path, aclrtBinaryLoadOptions*, void** binary) {
  note_binary(*binary, keyed_kernels_in_file(path));
}

void aclrtBinaryLoad(aclrtBinary image, void** binary) { note_loaded_image(image, *binary); }

void rtBinaryLoad(const rtDevBinary_t* image, void** binary) {
  note_binary(*binary, keyed_kernels(image->data, image->length));
}

void aclrtBinaryGetFunction(void* binary, const char* name, void** function) {
  note_function(binary, *function, name);
}

void rtBinaryGetFunction(void* binary, uint64_t key, void** function) {
  note_function(binary, *function, keyed_kernel_name(this_thread(), binary, key));
}

void rtFunctionRegister(void* binary, const void* stub, const char* stub_name, const void* kernel,
                        ...) {
  const char* name = kernel != nullptr ? static_cast<const char*>(kernel) : stub_name;
  if (name != nullptr) note_function(binary, stub, name);
}

void aclrtKernelArgsInit(void*, void** handle) { note_arguments(*handle, 0); }

void aclrtKernelArgsAppend(void* handle, void*, size_t size, ...) { append_argument(handle, size); }

void aclrtKernelArgsAppendPlaceHolder(void* handle, ...) { append_argument(handle, sizeof(void*)); }

void rtCreateLaunchArgs(size_t size, size_t host_size, size_t, void*, void** handle) {
  note_arguments(*handle, size + host_size);
}

void aclmdlRICaptureBegin(...) { open_captures.fetch_add(1); }

void aclmdlRICaptureEnd(...) { open_captures.fetch_sub(1); }

}  // namespace notes

template <const Route& kRoute, auto kEntry, uint8_t kNumber, auto kDescribe, typename... Arguments>
aclError recording(Arguments... arguments) {
  const auto forward = kRoute.runtime->*kEntry;
  const Untraced beneath;
  if (beneath.is_nested() || !enabled()) return forward(arguments...);
  TracedCall call(beneath.thread(), kRoute, kNumber);
  kDescribe(call, arguments...);
  if (!call.is_wanted()) return forward(arguments...);
  call.begin();
  const aclError code = forward(arguments...);
  call.end(code);
  return code;
}

template <const Route& kRoute, auto kEntry, auto kNote, typename... Arguments>
aclError noting(Arguments... arguments) {
  const Untraced beneath;
  const aclError code = (kRoute.runtime->*kEntry)(arguments...);
  if (code == 0 && !beneath.is_nested()) kNote(arguments...);
  return code;
}

// Before the call, since another thread may be given the same handle as soon as it is free.
template <const Route& kRoute, auto kEntry, auto kForget>
aclError forgetting(void* handle) {
  kForget(handle);
  return (kRoute.runtime->*kEntry)(handle);
}

template <const Route& kRoute>
aclrtBinary create_binary(const void* image, size_t size) {
  aclrtBinary made = kRoute.runtime->aclrtCreateBinary(image, size);
  if (made != nullptr) note_image(made, image, size);
  return made;
}

// The events that give device times must not outlive their context.
template <const Route& kRoute, auto kEntry, typename... Arguments>
aclError tearing_down(Arguments... arguments) {
  const Untraced beneath;
  if (wants_device_times.load() && !beneath.is_nested()) {
    struct {
      aclrtContext context = nullptr;
      int32_t device = -1;
      void take(aclrtContext given) { context = given; }
      void take(int32_t given) { device = given; }
      void take(uint64_t*) {}
    } target;
    (target.take(arguments), ...);
    abandon_device_times(*kRoute.runtime, target.context, target.device);
  }
  return (kRoute.runtime->*kEntry)(arguments...);
}

template <const Route& kRoute>
void wrap_handle_calls(Api& table) {
#define ASCENDRT_NOTE(name, like) table.name = noting<kRoute, &Api::name, notes::like>
  ASCENDRT_NOTE(aclrtBinaryLoadFromData, aclrtBinaryLoadFromData);
  ASCENDRT_NOTE(aclrtBinaryLoadFromFile, aclrtBinaryLoadFromFile);
  ASCENDRT_NOTE(aclrtBinaryLoad, aclrtBinaryLoad);
  ASCENDRT_NOTE(rtBinaryLoad, rtBinaryLoad);
  ASCENDRT_NOTE(rtRegisterAllKernel, rtBinaryLoad);
  ASCENDRT_NOTE(rtDevBinaryRegister, rtBinaryLoad);
  ASCENDRT_NOTE(aclrtBinaryGetFunction, aclrtBinaryGetFunction);
  ASCENDRT_NOTE(aclrtBinaryGetFunctionByEntry, rtBinaryGetFunction);
  ASCENDRT_NOTE(rtBinaryGetFunction, rtBinaryGetFunction);
  ASCENDRT_NOTE(rtFunctionRegister, rtFunctionRegister);
  ASCENDRT_NOTE(aclrtKernelArgsInit, aclrtKernelArgsInit);
  ASCENDRT_NOTE(aclrtKernelArgsAppend, aclrtKernelArgsAppend);
  ASCENDRT_NOTE(aclrtKernelArgsGetPlaceHolderBuffer, aclrtKernelArgsAppend);
  ASCENDRT_NOTE(aclrtKernelArgsAppendPlaceHolder, aclrtKernelArgsAppendPlaceHolder);
  ASCENDRT_NOTE(rtCreateLaunchArgs, rtCreateLaunchArgs);
  ASCENDRT_NOTE(aclmdlRICaptureBegin, aclmdlRICaptureBegin);
  ASCENDRT_NOTE(aclmdlRICaptureEnd, aclmdlRICaptureEnd);
#undef ASCENDRT_NOTE
#define ASCENDRT_FORGET(name, forget) table.name = forgetting<kRoute, &Api::name, forget>
  ASCENDRT_FORGET(aclrtBinaryUnLoad, forget_binary);
  ASCENDRT_FORGET(aclrtDestroyBinary, forget_binary);
  ASCENDRT_FORGET(rtBinaryUnLoad, forget_binary);
  ASCENDRT_FORGET(rtDevBinaryUnRegister, forget_binary);
  ASCENDRT_FORGET(rtDestroyLaunchArgs, forget_arguments);
  ASCENDRT_FORGET(aclmdlRIDestroy, forget_graph);
#undef ASCENDRT_FORGET
  table.aclrtCreateBinary = create_binary<kRoute>;
}

template <const Route& kRoute, typename Exists>
void wrap_traced_calls(Api& table, Exists exists) {
  // The core probes for calls that an older CANN lacks, and those are no events.
#define ASCENDRT_RECORD(name, like) \
  if (exists(#name))                \
  table.name = recording<kRoute, &Api::name, ASCENDRT_FUNCTION_NUMBER(name), events::like>
#define ASCENDRT_RECORD_TWO(name, suffix) \
  ASCENDRT_RECORD(name, name);            \
  ASCENDRT_RECORD(name##suffix, name)
  ASCENDRT_RECORD(rtKernelLaunch, rtKernelLaunch);
  ASCENDRT_RECORD(rtKernelLaunchWithHandleV2, rtKernelLaunchWithHandleV2);
  ASCENDRT_RECORD(rtKernelLaunchWithFlagV2, rtKernelLaunchWithFlagV2);
  ASCENDRT_RECORD(rtAicpuKernelLaunchExWithArgs, rtAicpuKernelLaunchExWithArgs);
  ASCENDRT_RECORD_TWO(rtLaunchKernelByFuncHandle, V2);
  ASCENDRT_RECORD_TWO(aclrtLaunchKernel, Impl);
  ASCENDRT_RECORD_TWO(aclrtLaunchKernelV2, Impl);
  ASCENDRT_RECORD_TWO(aclrtLaunchKernelWithConfig, Impl);
  ASCENDRT_RECORD_TWO(aclrtLaunchKernelWithHostArgs, Impl);
  ASCENDRT_RECORD(aclrtLaunchKernelWithArgsArray, aclrtLaunchKernelWithArgsArray);
  ASCENDRT_RECORD(aclmdlRIExecute, aclmdlRIExecute);
  ASCENDRT_RECORD(aclmdlRIExecuteAsync, aclmdlRIExecuteAsync);
  ASCENDRT_RECORD_TWO(aclrtMalloc, Align32);
  ASCENDRT_RECORD(aclrtMallocWithCfg, aclrtMalloc);
  ASCENDRT_RECORD(aclrtMallocForTaskScheduler, aclrtMalloc);
  ASCENDRT_RECORD_TWO(aclrtMallocHost, WithCfg);
  ASCENDRT_RECORD(aclrtMallocPhysical, aclrtMallocPhysical);
  ASCENDRT_RECORD_TWO(aclrtFree, Physical);
  ASCENDRT_RECORD(aclrtFreeHost, aclrtFreeHost);
  ASCENDRT_RECORD(aclrtMemcpy, aclrtMemcpy);
  ASCENDRT_RECORD(aclrtMemcpyAsync, aclrtMemcpyAsync);
  ASCENDRT_RECORD(aclrtMemcpy2d, aclrtMemcpy2d);
  ASCENDRT_RECORD(aclrtMemcpy2dAsync, aclrtMemcpy2dAsync);
  ASCENDRT_RECORD(aclrtMemset, aclrtMemset);
  ASCENDRT_RECORD(aclrtMemsetAsync, aclrtMemsetAsync);
  ASCENDRT_RECORD_TWO(aclrtSynchronizeStream, WithTimeout);
  ASCENDRT_RECORD_TWO(aclrtSynchronizeEvent, WithTimeout);
  ASCENDRT_RECORD_TWO(aclrtSynchronizeDevice, WithTimeout);
  ASCENDRT_RECORD_TWO(aclrtStreamWaitEvent, WithTimeout);
  ASCENDRT_RECORD(aclrtWaitAndResetNotify, aclrtWaitAndResetNotify);
  ASCENDRT_RECORD(aclrtValueWait, aclrtValueWait);
#undef ASCENDRT_RECORD_TWO
#undef ASCENDRT_RECORD
  table.aclrtDestroyContext = tearing_down<kRoute, &Api::aclrtDestroyContext>;
  table.aclrtResetDevice = tearing_down<kRoute, &Api::aclrtResetDevice>;
  table.aclrtResetDeviceForce = tearing_down<kRoute, &Api::aclrtResetDeviceForce>;
  table.aclFinalize = tearing_down<kRoute, &Api::aclFinalize>;
  table.aclFinalizeReference = tearing_down<kRoute, &Api::aclFinalizeReference>;
}

}  // namespace

const Api* attach(const Api& library) {
  const std::lock_guard lock(table_mutex());
  library_route = {&library, false};
  quiet_table = library;
  wrap_handle_calls<library_route>(quiet_table);
  tracing_table = quiet_table;
  wrap_traced_calls<library_route>(tracing_table, has_symbol);
  return enabled() ? &tracing_table : &quiet_table;
}

void select_table() {
  if (library_route.runtime == nullptr) return;
  active_api.store(enabled() ? &tracing_table : &quiet_table, std::memory_order_release);
}

Api interpose(const Api& next) {
  preload_route = {&next, true};
  Api table = next;
  wrap_handle_calls<preload_route>(table);
  wrap_traced_calls<preload_route>(table, [](const char*) { return true; });
  return table;
}

const char* function_name(uint8_t number) {
  return kFunctionNames[number < std::size(kFunctionNames) ? number : 0];
}

}  // namespace ascendrt::trace
