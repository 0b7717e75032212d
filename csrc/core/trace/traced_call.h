// One runtime call on its way through a wrapper.
#pragma once

#include "driver/api.h"
#include "driver/checking.h"
#include "trace/device_times.h"
#include "trace/entry.h"
#include "trace/handles.h"

namespace ascendrt::trace {

// Where a wrapper sends its call.
struct Route {
  const Api* runtime = nullptr;
  bool preloaded = false;  // the caller is native code, not Python
};

// Graph captures that were seen to begin and not yet to end.
extern std::atomic<int> open_captures;

// A wrapper describes the call with the setters, and makes it between begin() and end().
class TracedCall {
 public:
  TracedCall(ThreadState& thread, const Route& route, uint16_t function)
      : thread_(thread), route_(route) {
    call_.function = function;
  }

  TracedCall& launch(const void* function, uint32_t blocks, uint64_t size, aclrtStream stream) {
    return launch_named(kernel_name(thread_, function), blocks, size, stream);
  }

  TracedCall& launch_named(const char* kernel, uint32_t blocks, uint64_t size, aclrtStream stream) {
    call_.blocks = blocks;
    return work(Kind::kLaunch, kernel, size).on(stream);
  }

  TracedCall& copy(const void* target, const void* source, uint64_t size, aclrtMemcpyKind kind);

  TracedCall& fill(const void* target, uint64_t size) {
    return work(Kind::kFill, "fill", size).at(target);
  }

  TracedCall& replay(aclmdlRI graph);
  TracedCall& wait(const char* object) { return work(Kind::kWait, object); }
  TracedCall& stream_wait(const char* object) { return work(Kind::kStreamWait, object); }

  // `address` is read once the call has succeeded. `device` is negative for the current one.
  TracedCall& allocate(void* const* address, uint64_t size, bool pinned, int32_t device = -1);
  TracedCall& free(const void* address, bool pinned);

  TracedCall& on(aclrtStream stream) {
    call_.flags |= kHasStream;
    call_.stream = reinterpret_cast<uintptr_t>(stream);
    stream_ = stream;
    return *this;
  }

  TracedCall& at(const void* address) {
    call_.address = reinterpret_cast<uintptr_t>(address);
    return *this;
  }

  // A copy that the library makes for itself, as to open a gate, is none of the program's.
  bool is_wanted() const { return call_.kind != Kind::kCopy || !check::is_polling(); }

  void begin();
  void end(aclError code);

 private:
  TracedCall& work(Kind kind, const char* name, uint64_t size = kUnknownSize) {
    call_.kind = kind;
    call_.size = size;
    name_ = name;
    return *this;
  }

  TracedCall& memory(Kind kind, uint64_t size, bool pinned);
  bool is_queued() const;
  bool implies_context() const;
  void find_device_and_stream_id();
  void prepare_queueing();

  alignas(64) Call call_;  // copied whole, which is slow across the end of a page
  ThreadState& thread_;
  const Route& route_;
  const char* name_ = nullptr;
  const CallStack* stack_ = nullptr;
  aclrtStream stream_ = nullptr;
  void* const* allocated_ = nullptr;
  Result result_;
  Stopwatch stopwatch_;
  Entry entry_;
};

}  // namespace ascendrt::trace
