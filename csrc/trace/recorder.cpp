#include "trace/recorder.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <unordered_map>
#include <vector>

#include "runtime/process.h"
#include "trace/device_times.h"
#include "trace/dispatch.h"
#include "trace/lock.h"
#include "trace/pool_events.h"

namespace ascendrt::trace {

// A slot that traces take in turn. Its other fields change only while `state` is 0, under the
// table mutex; a thread that counts itself in and finds kOpen may use them until it leaves.
struct Session {
  static constexpr uint32_t kOpen = 1U << 31;

  std::atomic<uint32_t> state{0};  // kOpen, and the number of entries that hold it
  uint64_t serial = 0;
  std::shared_ptr<Log> log;
  Hooks hooks;
  std::unordered_map<const void*, uint32_t> text_ids;  // under the table mutex
};

std::atomic<bool> active{false};
std::atomic<int> wanted_stack_depth{0};
std::atomic<bool> wants_device_times{false};

namespace {

std::atomic<uint32_t> open_sessions{0};  // a bit for each slot
std::atomic<uint32_t> joined_sessions{0};

Session* sessions() {
  static auto* const slots = new Session[kMostSessions];
  return slots;
}

uint32_t bit_of(const Session* session) { return 1U << (session - sessions()); }

std::string stack_text(const CallStack* stack, const Options& options) {
  std::string text;
  if (stack == nullptr) return text;
  for (size_t at = 0; at < std::min<size_t>(stack->frames.size(), options.stack_depth); ++at) {
    const Frame& frame = stack->frames[at];
    text.append(frame.file).append(1, '\0').append(frame.function).append(1, '\0');
    text.append(std::to_string(frame.line)).append(1, '\0');
  }
  return text;
}

template <typename Make>
[[gnu::noinline]] uint32_t add_text_once(Session& session, const void* key, Make make) {
  const std::lock_guard lock(table_mutex());
  const auto [place, is_new] = session.text_ids.try_emplace(key);
  if (is_new) place->second = session.log->add_text(make());
  return place->second;
}

// The id of the text that `make()` gives. `key` stands for that text for ever.
template <typename Make>
inline uint32_t text_id(ThreadState& thread, Session& session, const void* key, Make make) {
  if (key == nullptr) return 0;
  const uint64_t hash = (reinterpret_cast<uintptr_t>(key) + session.serial) * 0x9E3779B97F4A7C15;
  CachedText& cached = thread.texts[hash >> 58];
  if (cached.key != key || cached.serial != session.serial) {
    cached = {key, session.serial, add_text_once(session, key, make)};
  }
  return cached.id;
}

inline uint32_t stack_id(ThreadState& thread, Session& session, const CallStack* stack) {
  return text_id(thread, session, stack, [&] { return stack_text(stack, session.log->options()); });
}

void identify(ThreadState& thread, Call& call) {
  if (thread.thread == 0) {
    thread.process = static_cast<uint32_t>(getpid());
    thread.thread = static_cast<uint32_t>(syscall(SYS_gettid));
  }
  call.process = thread.process;
  call.thread = thread.thread;
}

void publish(Record& record, const Call& call, uint32_t name, uint32_t stack) {
  record.call = call;
  record.call.name = name;
  record.call.stack = stack;
  record.outcome.device.store(kUnknownDevice, std::memory_order_relaxed);
  record.outcome.published.store(true, std::memory_order_release);
}

void conclude(Outcome& outcome, const Result& result, int64_t time) {
  outcome.result.store(result.code, std::memory_order_relaxed);
  outcome.device.store(result.device, std::memory_order_relaxed);
  outcome.graph.store(result.graph, std::memory_order_relaxed);
  outcome.end.store(time, std::memory_order_release);
}

// `result` is null before the launch. A launch that a hook makes runs no hooks.
[[gnu::noinline]] void run_hook(LaunchHook hook, const Session& session, const Call& call,
                                const char* name, const CallStack* stack, const Result* result) {
  if (this_thread().in_hook || (session.state.load() & Session::kOpen) == 0) return;
  if (in_forked_child() || !enter_embedder()) return;
  Record record{};
  publish(record, call, 0, 0);
  if (result != nullptr) conclude(record.outcome, *result, now());
  if (record.call.start == 0) record.call.start = now();
  const CallbackScope scope;
  const Untraced hooks_own_calls(false);
  this_thread().in_hook = true;
  hook(session.hooks.context.get(), record, name, stack_text(stack, session.log->options()));
  this_thread().in_hook = false;
  leave_embedder();
}

// Needs the table mutex.
void apply_open_sessions(uint32_t open) {
  int depth = 0;
  bool timed = false;
  for (uint32_t rest = open; rest != 0; rest &= rest - 1) {
    const Options& options = sessions()[__builtin_ctz(rest)].log->options();
    depth = std::max(depth, options.stack_depth);
    timed |= options.device_times;
  }
  wanted_stack_depth.store(depth);
  wants_device_times.store(timed);
  open_sessions.store(open);
  active.store(open != 0);
  select_table();
}

// Empties the slots of stopped traces that no call holds any more.
void reclaim_sessions() {
  std::vector<std::shared_ptr<void>> dropped;  // after the mutex, as a hook's context may block
  const std::lock_guard lock(table_mutex());
  for (size_t at = 0; at < kMostSessions; ++at) {
    Session& session = sessions()[at];
    if (session.log == nullptr || session.state.load() != 0) continue;
    dropped.push_back(std::move(session.log));
    dropped.push_back(std::move(session.hooks.context));
    session.text_ids = {};
  }
}

}  // namespace

std::mutex& table_mutex() {
  static auto* const mutex = [] {
    pthread_atfork([] { table_mutex().lock(); }, [] { table_mutex().unlock(); },
                   [] {
                     table_mutex().unlock();
                     this_thread().thread = 0;
                   });
    return new std::mutex;
  }();
  return *mutex;
}

Status start(std::shared_ptr<Log> log, Hooks hooks, Session** session) {
  static uint64_t serial = 0;
  reclaim_sessions();
  const std::lock_guard lock(table_mutex());
  Session* const end = sessions() + kMostSessions;
  Session* slot = std::find_if(sessions(), end, [](const Session& each) { return !each.log; });
  if (slot == end) {
    return fail(kRuntimeError, "at most " + std::to_string(kMostSessions) +
                                   " traces can be open at once: close one of them");
  }
  request_call_stacks(log->options().stack_depth);
  slot->serial = ++serial;
  slot->log = std::move(log);
  slot->hooks = std::move(hooks);
  slot->state.fetch_or(Session::kOpen);
  apply_open_sessions(open_sessions.load() | bit_of(slot));
  *session = slot;
  return kOk;
}

void stop(Session* session) {
  const Options options = session->log->options();
  {
    const std::lock_guard lock(table_mutex());
    apply_open_sessions(open_sessions.load() & ~bit_of(session));
    session->state.fetch_and(~Session::kOpen);
  }
  withdraw_call_stacks(options.stack_depth);
  if (options.device_times) finish_device_times();
  reclaim_sessions();
}

Status join(const char* path) {
  std::shared_ptr<Log> log = Log::open(path);
  if (log == nullptr) return fail(kRuntimeError, std::string(path) + ": " + std::strerror(errno));
  Session* session = nullptr;
  ASCENDRT_TRY(start(std::move(log), {}, &session));
  joined_sessions.fetch_or(bit_of(session));
  return kOk;
}

void record_pool_event(bool allocated, int32_t device, const void* address, size_t size,
                       const void* stream, PoolTotals totals) {
  Call call;
  call.kind = allocated ? Kind::kAlloc : Kind::kFree;
  call.flags = kPoolBlock | (device == kPinned ? kPinnedMemory : 0);
  if (stream != nullptr) call.flags |= kHasStream;
  call.stream = reinterpret_cast<uintptr_t>(stream);
  call.address = reinterpret_cast<uintptr_t>(address);
  call.size = size;
  Entry entry;
  // A block is freed by a destructor, where the embedder has noted no stack.
  entry.begin(this_thread(), call, nullptr, allocated ? current_call_stack() : nullptr);
  entry.set_pool_totals(totals.used, totals.reserved);
  entry.end({0, device == kPinned ? kUnknownDevice : static_cast<int16_t>(device)}, call.start);
}

Entry::~Entry() {
  for (size_t at = 0; at < count_; ++at) {
    parts_[at].session->state.fetch_sub(1, std::memory_order_release);
  }
}

inline void Entry::hold_sessions(uint32_t chosen) {
  for (Session* const slots = sessions(); chosen != 0; chosen &= chosen - 1) {
    Session& session = slots[__builtin_ctz(chosen)];
    if ((session.state.fetch_add(1, std::memory_order_acquire) & Session::kOpen) != 0) {
      parts_[count_++] = {&session, nullptr};
      has_hooks_ |= session.hooks.context != nullptr;
    } else {
      session.state.fetch_sub(1, std::memory_order_relaxed);
    }
  }
}

void Entry::begin(ThreadState& thread, Call& call, const char* name, const CallStack* stack) {
  identify(thread, call);
  hold_sessions(open_sessions.load(std::memory_order_relaxed));
  for (size_t at = 0; has_hooks_ && call.kind == Kind::kLaunch && at < count_; ++at) {
    const Session& session = *parts_[at].session;
    if (const LaunchHook hook = session.hooks.before) {
      run_hook(hook, session, call, name, stack, nullptr);
    }
  }
  if (call.start == 0) call.start = now();
  for (size_t at = 0; at < count_; ++at) {
    Session& session = *parts_[at].session;
    Record* const record = parts_[at].record = session.log->claim();
    if (record == nullptr) continue;
    const uint32_t name_id = text_id(thread, session, name, [name] { return name; });
    publish(*record, call, name_id, stack_id(thread, session, stack));
  }
}

void Entry::annotate(Session* owner, Kind kind, std::string_view name) {
  Call call;
  call.kind = kind;
  call.start = now();
  identify(this_thread(), call);
  hold_sessions(bit_of(owner) | joined_sessions.load());
  for (size_t at = 0; at < count_; ++at) {
    Session& session = *parts_[at].session;
    Record* const record = parts_[at].record = session.log->claim();
    if (record == nullptr) continue;
    const uint32_t stack = stack_id(this_thread(), session, current_call_stack());
    publish(*record, call, session.log->add_text(name), stack);
  }
  if (kind != Kind::kRange) end({}, call.start);
}

void Entry::end(const Result& result, int64_t time) {
  for (size_t at = 0; at < count_; ++at) {
    if (Record* record = parts_[at].record) conclude(record->outcome, result, time);
  }
}

void Entry::run_after_hooks(const Call& call, const char* name, const CallStack* stack,
                            const Result& result) {
  for (size_t at = 0; at < count_; ++at) {
    const Session& session = *parts_[at].session;
    if (const LaunchHook hook = session.hooks.after) {
      run_hook(hook, session, call, name, stack, &result);
    }
  }
}

void Entry::set_pool_totals(uint64_t used, uint64_t reserved) {
  for (size_t at = 0; at < count_; ++at) {
    Record* const record = parts_[at].record;
    if (record == nullptr) continue;
    record->outcome.first.store(static_cast<int64_t>(used), std::memory_order_relaxed);
    record->outcome.second.store(static_cast<int64_t>(reserved), std::memory_order_relaxed);
  }
}

void Entry::keep_only_timed() {
  const size_t count = std::exchange(count_, 0);
  for (size_t at = 0; at < count; ++at) {
    const Part part = parts_[at];
    if (part.record != nullptr && part.session->log->options().device_times) {
      parts_[count_++] = part;
    } else {
      part.session->state.fetch_sub(1, std::memory_order_release);
    }
  }
}

void Entry::set_device_times(uint32_t clock, int64_t start, int64_t end) {
  for (size_t at = 0; at < count_; ++at) {
    Record* const record = parts_[at].record;
    record->outcome.first.store(start, std::memory_order_relaxed);
    record->outcome.second.store(end, std::memory_order_relaxed);
    record->outcome.clock.store(clock, std::memory_order_release);
  }
}

}  // namespace ascendrt::trace
