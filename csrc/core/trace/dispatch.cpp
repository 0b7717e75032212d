#include "trace/dispatch.h"

#include <algorithm>
#include <cstring>
#include <iterator>

#include "abi/traced.h"
#include "driver/loader.h"
#include "trace/events.h"
#include "trace/handles.h"
#include "trace/lock.h"
#include "trace/pool_events.h"
#include "trace/traced_call.h"

namespace ascendrt::trace {
namespace {

#define ASCENDRT_NAME(result, name, parameters, arguments) #name,
constexpr const char* kFunctionNames[] = {"", ASCENDRT_FUNCTIONS(ASCENDRT_NAME)};
#undef ASCENDRT_NAME
static_assert(std::size(kFunctionNames) <= UINT16_MAX);

// Under the table mutex; then fixed.
Route library_route;
Route preload_route;
Api quiet_table;
Api tracing_table;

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

void aclrtKernelArgsInitByUserMem(void*, void* handle, ...) { note_arguments(handle, 0); }

void aclrtRegisterCpuFunc(void* binary, const char* name, const char*, void** function) {
  note_function(binary, *function, name);
}

void rtBinaryLoadWithoutTilingKey(const void*, uint64_t, void** binary) {
  note_binary(*binary, {});
}

void aclrtKernelArgsAppend(void* handle, void*, size_t size, ...) { append_argument(handle, size); }

void aclrtKernelArgsAppendPlaceHolder(void* handle, ...) { append_argument(handle, sizeof(void*)); }

void rtCreateLaunchArgs(size_t size, size_t host_size, size_t, void*, void** handle) {
  note_arguments(*handle, size + host_size);
}

void aclmdlRICaptureBegin(...) { open_captures.fetch_add(1); }

void aclmdlRICaptureEnd(...) { open_captures.fetch_sub(1); }

}  // namespace notes

template <const Route& kRoute, auto kEntry, uint16_t kNumber, auto kDescribe, typename... Arguments>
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
  ASCENDRT_NOTE(aclmdlRICaptureToModelRIBegin, aclmdlRICaptureBegin);
  ASCENDRT_NOTE(aclrtKernelArgsInitByUserMem, aclrtKernelArgsInitByUserMem);
  ASCENDRT_NOTE(aclrtRegisterCpuFunc, aclrtRegisterCpuFunc);
  ASCENDRT_NOTE(rtBinaryLoadWithoutTilingKey, rtBinaryLoadWithoutTilingKey);
  ASCENDRT_NOTE(rtBinaryGetFunctionByName, aclrtBinaryGetFunction);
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
    table.name = recording<kRoute, &Api::name, ASCENDRT_FUNCTION_NUMBER(name), events::like>;
  ASCENDRT_TRACED_FUNCTIONS(ASCENDRT_RECORD)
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

const char* function_name(uint16_t number) {
  return kFunctionNames[number < std::size(kFunctionNames) ? number : 0];
}

}  // namespace ascendrt::trace
