#include "trace/recorder.h"

#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string>
#include <vector>

#include "driver/call_stack.h"
#include "trace/device_times.h"
#include "trace/dispatch.h"
#include "trace/lock.h"
#include "trace/pool_events.h"

namespace ascendrt::trace {

__thread ThreadState thread_state{};
Session* sessions = nullptr;
std::atomic<bool> active{false};
std::atomic<int> wanted_stack_depth{0};
std::atomic<bool> wants_device_times{false};
std::atomic<uint32_t> open_sessions{0};
std::atomic<uint32_t> joined_sessions{0};

namespace {

uint32_t bit_of(const Session* session) { return 1U << session->slot; }

// Needs the table mutex.
void apply_open_sessions(uint32_t open) {
  int depth = 0;
  bool timed = false;
  for (uint32_t rest = open; rest != 0; rest &= rest - 1) {
    const Options& options = sessions[__builtin_ctz(rest)].log->options();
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
  for (size_t at = 0; sessions != nullptr && at < kMostSessions; ++at) {
    Session& session = sessions[at];
    if (session.log == nullptr || session.is_open.load() || is_held(at)) continue;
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

void prepare() {
  const std::lock_guard lock(table_mutex());
  prepare_holds();
}

Status start(std::shared_ptr<Log> log, Hooks hooks, Session** session) {
  static uint64_t serial = 0;
  reclaim_sessions();
  const std::lock_guard lock(table_mutex());
  if (sessions == nullptr) sessions = new Session[kMostSessions];
  Session* const end = sessions + kMostSessions;
  Session* slot = std::find_if(sessions, end, [](const Session& each) { return !each.log; });
  if (slot == end) {
    return fail(kRuntimeError, "at most " + std::to_string(kMostSessions) +
                                   " traces can be open at once: close one of them");
  }
  request_call_stacks(log->options().stack_depth);
  prepare_holds();
  slot->slot = static_cast<uint32_t>(slot - sessions);
  slot->serial = ++serial;
  slot->log = std::move(log);
  slot->hooks = std::move(hooks);
  slot->is_open.store(true);
  apply_open_sessions(open_sessions.load() | bit_of(slot));
  *session = slot;
  return kOk;
}

void stop(Session* session) {
  const Options options = session->log->options();
  {
    const std::lock_guard lock(table_mutex());
    apply_open_sessions(open_sessions.load() & ~bit_of(session));
    session->is_open.store(false);
    settle_holds();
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

}  // namespace ascendrt::trace
