#include "trace/device_times.h"

#include <unistd.h>

#include <cmath>
#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include "driver/checking.h"
#include "driver/process.h"
#include "trace/dispatch.h"

namespace ascendrt::trace {
namespace {

constexpr size_t kMostPending = 8192;  // of a context: a device has 65,536 events
constexpr float kLongestAnchorMs = 100;
constexpr int64_t kFinishNs = 1'000'000'000;

struct Pending {
  aclrtEvent start;
  aclrtEvent end;
  Entry entry;
};

// The events of one context. The runtime gives only the time between two events, as a float, so
// all are measured from an anchor, which moves on before that gets coarse.
struct Clock {
  const Api* runtime = nullptr;
  int32_t device = -1;
  uint32_t number = 0;
  aclrtEvent anchor = nullptr;
  int64_t anchor_ns = 0;
  std::map<aclrtStream, std::deque<Pending>> streams;  // oldest first
  size_t pending = 0;
  std::vector<aclrtEvent> spare;
};

// The mutex is never held across a record, which can block.
struct Clocks {
  std::mutex mutex;
  std::map<aclrtContext, Clock> by_context;
  uint32_t count = 0;
  const pid_t process = getpid();  // a child forked later has no runtime
};

Clocks& clocks() {
  static auto* const instance = new Clocks;
  return *instance;
}

// The program must not find the tracer's failures among its own.
bool succeeded(const Api& runtime, aclError code) {
  if (code == 0) return true;
  runtime.aclGetRecentErrMsg();
  runtime.aclrtGetLastError(ACL_RT_THREAD_LEVEL);
  return false;
}

aclrtContext current_context(const Api& runtime) {
  aclrtContext context = nullptr;
  return succeeded(runtime, runtime.aclrtGetCurrentContext(&context)) ? context : nullptr;
}

int64_t nanoseconds(float ms) { return std::llround(static_cast<double>(ms) * 1e6); }

// False while the work is not done.
bool read_times(Clock& clock, Pending& work) {
  const Api& runtime = *clock.runtime;
  aclrtEventRecordedStatus status = ACL_EVENT_RECORDED_STATUS_NOT_READY;
  if (!succeeded(runtime, runtime.aclrtQueryEventStatus(work.end, &status))) return true;
  if (status != ACL_EVENT_RECORDED_STATUS_COMPLETE) return false;
  float offset = 0;
  float length = 0;
  aclError code = runtime.aclrtEventElapsedTime(&length, work.start, work.end);
  if (code == 0 && clock.anchor != nullptr) {
    code = runtime.aclrtEventElapsedTime(&offset, clock.anchor, work.start);
  }
  if (!succeeded(runtime, code)) return code != ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID;
  const int64_t start = clock.anchor_ns + nanoseconds(offset);
  work.entry.set_device_times(clock.number, start, start + nanoseconds(length));
  if (clock.anchor == nullptr || offset > kLongestAnchorMs) {
    std::swap(clock.anchor, work.start);
    clock.anchor_ns = start;
  }
  return true;
}

void collect(Clock& clock, std::deque<Pending>& queue) {
  const check::Polling ours;
  for (; !queue.empty() && read_times(clock, queue.front()); queue.pop_front(), --clock.pending) {
    if (queue.front().start != nullptr) clock.spare.push_back(queue.front().start);
    clock.spare.push_back(queue.front().end);
  }
}

void collect(Clock& clock) {
  for (auto at = clock.streams.begin(); at != clock.streams.end();) {
    collect(clock, at->second);
    at = at->second.empty() ? clock.streams.erase(at) : std::next(at);
  }
}

// Destroying a pending event is safe, and does not block.
void destroy_events(Clock& clock) {
  const Api& runtime = *clock.runtime;
  if (clock.anchor != nullptr) clock.spare.push_back(clock.anchor);
  for (const auto& [stream, queue] : clock.streams) {
    for (const Pending& work : queue) clock.spare.insert(clock.spare.end(), {work.start, work.end});
  }
  for (aclrtEvent event : clock.spare) succeeded(runtime, runtime.aclrtDestroyEvent(event));
}

// Gives the event that was recorded, or null.
aclrtEvent record_event(const Api& runtime, aclrtContext context, aclrtStream stream) {
  aclrtEvent event = nullptr;
  {
    const std::lock_guard lock(clocks().mutex);
    // Nobody would clear up a clock that was made after the last timed trace had stopped.
    if (!wants_device_times.load()) return nullptr;
    Clock& clock = clocks().by_context[context];
    if (clock.runtime == nullptr) {
      clock.runtime = &runtime;
      clock.number = ++clocks().count;
      succeeded(runtime, runtime.aclrtGetDevice(&clock.device));
    }
    if (clock.spare.empty()) collect(clock, clock.streams[stream]);
    if (clock.pending >= kMostPending) collect(clock);
    if (clock.pending >= kMostPending) return nullptr;
    if (!clock.spare.empty()) {
      event = clock.spare.back();
      clock.spare.pop_back();
    }
  }
  if (event == nullptr &&
      !succeeded(runtime, runtime.aclrtCreateEventExWithFlag(&event, ACL_EVENT_TIME_LINE))) {
    return nullptr;
  }
  const check::Polling ours;
  if (succeeded(runtime, runtime.aclrtRecordEvent(event, stream))) return event;
  succeeded(runtime, runtime.aclrtDestroyEvent(event));
  return nullptr;
}

// Calls `visit` with each clock's context current, and drops the clocks for which it gives true.
template <typename Visit>
void visit_clocks(Visit visit) {
  const std::lock_guard lock(clocks().mutex);
  auto& all = clocks().by_context;
  for (auto at = all.begin(); at != all.end();) {
    const Api& runtime = *at->second.runtime;
    aclrtContext previous = current_context(runtime);
    const bool gone = !succeeded(runtime, runtime.aclrtSetCurrentContext(at->first));
    at = gone || visit(at->second) ? all.erase(at) : std::next(at);
    if (previous != nullptr) succeeded(runtime, runtime.aclrtSetCurrentContext(previous));
  }
}

bool may_use_clocks() { return clocks().process == getpid(); }

}  // namespace

void Stopwatch::start(const Api& runtime, aclrtStream stream) {
  context_ = current_context(runtime);
  if (context_ != nullptr) start_ = record_event(runtime, context_, stream);
}

aclrtEvent Stopwatch::record_end(const Api& runtime, aclrtStream stream) {
  return record_event(runtime, context_, stream);
}

void Stopwatch::hand_over(const Api& runtime, aclrtStream stream, aclrtEvent end, Entry& entry) {
  const std::lock_guard lock(clocks().mutex);
  const auto found = clocks().by_context.find(context_);
  if (found == clocks().by_context.end()) {  // the trace stopped meanwhile
    succeeded(runtime, runtime.aclrtDestroyEvent(start_));
    if (end != nullptr) succeeded(runtime, runtime.aclrtDestroyEvent(end));
  } else if (end == nullptr) {
    found->second.spare.push_back(start_);
  } else {
    entry.keep_only_timed();
    found->second.streams[stream].push_back({start_, end, std::move(entry)});
    ++found->second.pending;
  }
}

void collect_device_times(const Api& runtime) {
  if (!may_use_clocks()) return;
  aclrtContext context = current_context(runtime);
  const std::lock_guard lock(clocks().mutex);
  const auto found = clocks().by_context.find(context);
  if (found != clocks().by_context.end()) collect(found->second);
}

void abandon_device_times(const Api& runtime, aclrtContext context, int32_t device) {
  if (!may_use_clocks()) return;
  aclrtContext current = current_context(runtime);
  const std::lock_guard lock(clocks().mutex);
  auto& all = clocks().by_context;
  for (auto at = all.begin(); at != all.end();) {
    auto& [owner, clock] = *at;
    const bool doomed =
        context != nullptr ? owner == context : device < 0 || clock.device == device;
    if (doomed && owner == current) {
      collect(clock);
      destroy_events(clock);
    }
    at = doomed ? all.erase(at) : std::next(at);
  }
}

void finish_device_times() {
  if (!may_use_clocks()) return;
  if (!may_call_runtime()) {  // in a callback, or at exit: the events are left to their contexts
    const std::lock_guard lock(clocks().mutex);
    if (!wants_device_times.load()) clocks().by_context.clear();
    return;
  }
  const Untraced untraced;
  for (const int64_t end = monotonic_ns() + kFinishNs;; usleep(200)) {
    size_t pending = 0;
    visit_clocks([&pending](Clock& clock) {
      collect(clock);
      pending += clock.pending;
      return false;
    });
    if (pending == 0 || monotonic_ns() > end) break;
  }
  visit_clocks([](Clock& clock) {
    if (wants_device_times.load()) return false;
    destroy_events(clock);
    return true;
  });
}

}  // namespace ascendrt::trace
