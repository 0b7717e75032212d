// How an event gets into each open trace. What every launch runs is inline.
#pragma once

#include <array>
#include <string_view>

#include "driver/call_stack.h"
#include "trace/session.h"

namespace ascendrt::trace {

// How a call ended.
struct Result {
  int32_t code = 0;
  int16_t device = kUnknownDevice;
  uint32_t graph = 0;
  int32_t stream_id = kUnknownStream;
};

// One event, in every open trace. It keeps their logs mapped, also after they stop.
class Entry {
 public:
  Entry() = default;
  Entry(Entry&& other) noexcept : parts_(other.parts_), count_(std::exchange(other.count_, 0)) {}
  Entry& operator=(Entry&&) = delete;
  ~Entry() {
    if (is_begun()) release(this_thread());
  }

  // Runs the hooks of a launch, then publishes `call`, so that it is there if it never returns.
  // It is stamped with the thread, and with the time unless it has one. `name` is null or lives
  // for ever.
  void begin(ThreadState& thread, Call& call, const char* name, const CallStack* stack);

  // As begin(), for a range or a mark of `owner`. No other trace gets it, except a joined one.
  // With no owner, every trace does.
  void annotate(Session* owner, Kind kind, std::string_view name);

  // May be repeated, to prolong the event.
  void end(const Result& result, int64_t time = now()) {
    for (size_t at = 0; at < count_; ++at) {
      if (Record* record = parts_[at].record) conclude(record->outcome, result, time);
    }
  }

  // With what begin() was given. `result` is null before the launch.
  void run_hooks(const Call& call, const char* name, const CallStack* stack, const Result* result);

  void set_pool_totals(uint64_t used, uint64_t reserved);

  // Lets go of the traces that take no device times. It comes before set_device_times().
  void keep_only_timed();
  void set_device_times(uint32_t clock, int64_t start, int64_t end);

  // What the destructor does, for a caller that has the thread's state at hand.
  void release(ThreadState& thread) {
    while (count_ != 0) let_go(thread, parts_[--count_].session->slot);
  }

  bool is_begun() const { return count_ != 0; }
  bool has_hooks() const { return has_hooks_; }

 private:
  struct Part {
    Session* session;
    Record* record;  // null where the log is full
  };

  static void learn_ids(ThreadState& thread);
  static void identify(ThreadState& thread, Call& call);
  static uint32_t add_text(Session& session, const char* name);
  static uint32_t add_text(Session& session, const CallStack* stack);
  template <typename Text>
  static uint32_t text_id(ThreadState& thread, Session& session, const Text* text);
  static void publish(Record& record, const Call& call, uint32_t name, uint32_t stack);
  static void conclude(Outcome& outcome, const Result& result, int64_t time);

  void hold_sessions(ThreadState& thread, uint32_t chosen);

  std::array<Part, kMostSessions> parts_;
  size_t count_ = 0;
  bool has_hooks_ = false;
};

inline void Entry::identify(ThreadState& thread, Call& call) {
  if (thread.thread == 0) learn_ids(thread);
  call.process = thread.process;
  call.thread = thread.thread;
}

// The address of `text` stands for it for ever.
template <typename Text>
inline uint32_t Entry::text_id(ThreadState& thread, Session& session, const Text* text) {
  if (text == nullptr) return 0;
  const uint64_t hash = (reinterpret_cast<uintptr_t>(text) + session.serial) * 0x9E3779B97F4A7C15;
  CachedText& cached = thread.texts[hash >> 58];
  if (cached.key != text || cached.serial != session.serial) {
    cached = {text, session.serial, add_text(session, text)};
  }
  return cached.id;
}

inline void Entry::publish(Record& record, const Call& call, uint32_t name, uint32_t stack) {
  record.call = call;
  record.call.name = name;
  record.call.stack = stack;
  record.outcome.device.store(kUnknownDevice, std::memory_order_relaxed);
  record.outcome.published.store(true, std::memory_order_release);
}

inline void Entry::conclude(Outcome& outcome, const Result& result, int64_t time) {
  outcome.result.store(result.code, std::memory_order_relaxed);
  outcome.device.store(result.device, std::memory_order_relaxed);
  outcome.stream_id.store(result.stream_id, std::memory_order_relaxed);
  outcome.graph.store(result.graph, std::memory_order_relaxed);
  outcome.end.store(time, std::memory_order_release);
}

inline void Entry::hold_sessions(ThreadState& thread, uint32_t chosen) {
  for (; chosen != 0; chosen &= chosen - 1) {
    const int slot = __builtin_ctz(chosen);
    hold(thread, slot);
    if (Session& session = sessions[slot]; session.is_open.load()) {
      parts_[count_++] = {&session, nullptr};
      has_hooks_ |= session.hooks.context != nullptr;
    } else {
      let_go(thread, slot);
    }
  }
}

[[gnu::always_inline]] inline void Entry::begin(ThreadState& thread, Call& call, const char* name,
                                                const CallStack* stack) {
  identify(thread, call);
  hold_sessions(thread, open_sessions.load(std::memory_order_acquire));
  if (has_hooks_ && call.kind == Kind::kLaunch) run_hooks(call, name, stack, nullptr);
  if (call.start == 0) call.start = now();
  for (size_t at = 0; at < count_; ++at) {
    Session& session = *parts_[at].session;
    Record* const record = parts_[at].record = session.log->claim();
    if (record == nullptr) continue;
    publish(*record, call, text_id(thread, session, name), text_id(thread, session, stack));
  }
}

}  // namespace ascendrt::trace
