#include "trace/traced_call.h"

#include "trace/handles.h"
#include "trace/native_stack.h"

namespace ascendrt::trace {

std::atomic<int> open_captures{0};

namespace {

const char* copy_name(aclrtMemcpyKind kind) {
  switch (kind) {
    case ACL_MEMCPY_HOST_TO_HOST:
      return "host to host";
    case ACL_MEMCPY_HOST_TO_DEVICE:
    case ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE:
      return "host to device";
    case ACL_MEMCPY_DEVICE_TO_HOST:
      return "device to host";
    case ACL_MEMCPY_DEVICE_TO_DEVICE:
      return "device to device";
    default:
      return "copy";
  }
}

}  // namespace

TracedCall& TracedCall::copy(const void* target, const void* source, uint64_t size,
                             aclrtMemcpyKind kind) {
  call_.source = reinterpret_cast<uintptr_t>(source);
  return work(Kind::kCopy, copy_name(kind), size).at(target);
}

TracedCall& TracedCall::replay(aclmdlRI graph) {
  result_.graph = graph_number(graph);
  return work(Kind::kReplay, "graph");
}

TracedCall& TracedCall::memory(Kind kind, uint64_t size, bool pinned) {
  if (pinned) call_.flags |= kPinnedMemory;
  if (check::is_polling()) call_.flags |= kLibraryMemory;
  return work(kind, nullptr, size);
}

TracedCall& TracedCall::allocate(void* const* address, uint64_t size, bool pinned, int32_t device) {
  allocated_ = address;
  if (device >= 0 && !pinned) result_.device = static_cast<int16_t>(device);
  return memory(Kind::kAlloc, size, pinned);
}

TracedCall& TracedCall::free(const void* address, bool pinned) {
  return memory(Kind::kFree, kUnknownSize, pinned).at(address);
}

inline bool TracedCall::is_queued() const {
  return (call_.flags & kHasStream) != 0 && call_.kind != Kind::kWait;
}

// Asking an unbound thread for its device would leave an error behind for the program to find.
inline bool TracedCall::implies_context() const {
  if (call_.kind == Kind::kAlloc) {
    return (call_.flags & kPinnedMemory) == 0 && result_.device == kUnknownDevice &&
           (result_.code == 0 || result_.code == ACL_ERROR_RT_MEMORY_ALLOCATION);
  }
  if (result_.code != 0 || call_.kind == Kind::kFree) return false;
  if (call_.kind == Kind::kWait) return call_.address == 0 && call_.stream == 0;
  return call_.size != 0;
}

inline void TracedCall::find_device_and_stream_id() {
  if (stream_ != nullptr && stream_ == thread_.known_stream) {
    result_.device = thread_.known_device;
    if (is_queued() && thread_.known_id >= 0) result_.stream_id = thread_.known_id;
    return;
  }
  if (int32_t device = 0; route_.runtime->aclrtGetDevice(&device) == 0) {
    result_.device = static_cast<int16_t>(device);
  }
  if (int32_t id = 0; is_queued() && route_.runtime->aclrtStreamGetId(stream_, &id) == 0) {
    result_.stream_id = id;
  }
}

void TracedCall::prepare_queueing() {
  const Api& runtime = *route_.runtime;
  aclmdlRICaptureStatus status = ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  aclmdlRI graph = nullptr;
  // The default stream cannot capture. The query fails on a bad stream, as the call will.
  const aclError code =
      stream_ != nullptr ? runtime.aclmdlRICaptureGetInfo(stream_, &status, &graph) : 0;
  if (status != ACL_MODEL_RI_CAPTURE_STATUS_NONE) {
    if (call_.kind != Kind::kReplay) result_.graph = graph_number(graph);
  } else if ((code == 0 || code == kMissingSymbol) && call_.kind != Kind::kStreamWait &&
             wants_device_times.load(std::memory_order_relaxed)) {
    stopwatch_.start(runtime, stream_);
  }
}

void TracedCall::begin() {
  if (const int depth = wanted_stack_depth.load(std::memory_order_relaxed)) {
    const bool has_caller = (call_.flags & kLibraryMemory) == 0;
    if (has_caller) stack_ = route_.preloaded ? native_call_stack(depth) : current_call_stack();
  }
  // An allocation is logged after the call and a free before it, so that the log has the uses of
  // one address in their true order.
  if (call_.kind == Kind::kAlloc) {
    call_.start = now();
    return;
  }
  entry_.begin(thread_, call_, name_, stack_);
  if (is_queued() && (open_captures.load(std::memory_order_relaxed) > 0 ||
                      wants_device_times.load(std::memory_order_relaxed))) {
    prepare_queueing();
  }
}

void TracedCall::end(aclError code) {
  const Api& runtime = *route_.runtime;
  const int64_t time = now();
  result_.code = code;
  if (implies_context()) find_device_and_stream_id();
  if (call_.kind == Kind::kAlloc) {
    if (code == 0) at(*allocated_);
    entry_.begin(thread_, call_, name_, stack_);
  }
  entry_.end(result_, time);
  aclrtEvent end_event = nullptr;
  if (stopwatch_.is_started() && code == 0) end_event = stopwatch_.record_end(runtime, stream_);
  if (call_.kind == Kind::kLaunch && entry_.has_hooks()) {
    entry_.run_hooks(call_, name_, stack_, &result_);
  }
  if (stopwatch_.is_started()) stopwatch_.hand_over(runtime, stream_, end_event, entry_);
  if (call_.kind == Kind::kWait && code == 0 && wants_device_times.load()) {
    collect_device_times(runtime);
  }
  entry_.release(thread_);
}

}  // namespace ascendrt::trace
