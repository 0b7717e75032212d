// The traces that are being recorded, and how an event gets into each of them.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "driver/status.h"
#include "runtime/call_stack.h"
#include "trace/log.h"
#include "trace/thread_state.h"

namespace ascendrt::trace {

constexpr size_t kMostSessions = 8;

// Runs on the launching thread, before the launch and after it (when `record` has an end).
using LaunchHook = void (*)(void* context, const Record& record, const char* name,
                            std::string_view stack);

struct Hooks {
  LaunchHook before = nullptr;
  LaunchHook after = nullptr;
  std::shared_ptr<void> context;  // set if either is
};

struct Session;

// Records into `log` until stop(). The log can be read during and after that.
Status start(std::shared_ptr<Log> log, Hooks hooks, Session** session);
void stop(Session* session);

// Records into the log that `ascendrt trace` made, for the rest of the process's life.
Status join(const char* path);

// The most frames that any trace wants, and whether any wants device times.
extern std::atomic<int> wanted_stack_depth;
extern std::atomic<bool> wants_device_times;

// How a call ended.
struct Result {
  int32_t code = 0;
  int16_t device = kUnknownDevice;
  uint32_t graph = 0;
};

// One event, in every open trace. It keeps their logs mapped, also after they stop.
class Entry {
 public:
  Entry() = default;
  Entry(Entry&& other) noexcept : parts_(other.parts_), count_(std::exchange(other.count_, 0)) {}
  Entry& operator=(Entry&&) = delete;
  ~Entry();

  // Runs the hooks of a launch, then publishes `call`, so that it is there if it never returns.
  // It is stamped with the thread, and with the time unless it has one. `name` is null or lives
  // for ever.
  void begin(ThreadState& thread, Call& call, const char* name, const CallStack* stack);

  // As begin(), for a range or a mark of `owner`. No other trace gets it, except a joined one.
  void annotate(Session* owner, Kind kind, std::string_view name);

  // May be repeated, to prolong the event.
  void end(const Result& result, int64_t time = now());

  // After end(), with what begin() was given.
  void run_after_hooks(const Call& call, const char* name, const CallStack* stack,
                       const Result& result);

  void set_pool_totals(uint64_t used, uint64_t reserved);

  // Lets go of the traces that take no device times. It comes before set_device_times().
  void keep_only_timed();
  void set_device_times(uint32_t clock, int64_t start, int64_t end);

  bool is_begun() const { return count_ != 0; }
  bool has_hooks() const { return has_hooks_; }

 private:
  struct Part {
    Session* session;
    Record* record;  // null where the log is full
  };

  void hold_sessions(uint32_t chosen);

  std::array<Part, kMostSessions> parts_;
  size_t count_ = 0;
  bool has_hooks_ = false;
};

}  // namespace ascendrt::trace
