#include "host/api/events.h"

#include <algorithm>
#include <utility>

#include "host/check/observer.h"
#include "host/ipc/signals.h"
#include "host/queue/graph.h"

namespace ascendrt::host {
namespace {

using Kind = Event::Kind;

constexpr uint32_t kSyncFlags = ACL_EVENT_SYNC | 0x4;  // the second has a name only inside CANN
constexpr uint32_t kMixableFlags =
    kSyncFlags | ACL_EVENT_CAPTURE_STREAM_PROGRESS | ACL_EVENT_TIME_LINE;
constexpr uint32_t kHardwareFlags = kSyncFlags | ACL_EVENT_DEVICE_USE_ONLY | ACL_EVENT_EXTERNAL;
constexpr uint32_t kWaitableFlags = kSyncFlags | ACL_EVENT_EXTERNAL | ACL_EVENT_IPC;

HandleTable<Event, HandleType::kEvent> events;
std::atomic<uint32_t> default_wait_timeout{0};

struct EventRef {
  explicit EventRef(void* handle) : event(find_or_fail(events, handle, "event")) {
    const std::lock_guard hold(event.lock);
    state = event.state;
    shared = event.shared;
  }
  bool is_recorded() const { return state.position.stream != nullptr; }

  Event& event;
  Event::State state = {};
  std::shared_ptr<SharedEvent> shared;
};

Latch* share_latch(Event& owner) {
  const std::lock_guard hold(owner.lock);
  if (owner.latch == nullptr) fail(ACL_ERROR_RT_INVALID_HANDLE, "the handle was just destroyed");
  return owner.latch->share();
}

Position submit_latch(StreamRef stream, TaskKind kind, Event& owner, uint32_t timeout = 0) {
  Task task(kind);
  task.latch = {share_latch(owner), timeout, &owner};
  return submit(stream, task);
}

bool has_latch(const Event::State& state) {
  return state.kind == Kind::kLatched && (state.flags & kHardwareFlags) != 0;
}

void create(aclrtEvent* handle, Kind kind, uint32_t flags,
            std::shared_ptr<SharedEvent> shared = nullptr) {
  required(handle, "event") = nullptr;
  const bool is_ex = kind == Kind::kEx;
  const bool stands_alone = is_ex
                                ? flags == ACL_EVENT_IPC
                                : flags == ACL_EVENT_DEVICE_USE_ONLY || flags == ACL_EVENT_EXTERNAL;
  if (flags == 0 || ((flags & ~kMixableFlags) != 0 && !stands_alone)) {
    fail(kInvalid, "the flag is %#x, but must be a mix of %#x, or %s alone", flags, kMixableFlags,
         is_ex ? "0x40" : "0x10 or 0x20");
  }
  const Event::State state = {kind, flags, &current_device(), {}, {}, 0};
  const uint32_t limit = settings().chip->family->hardware_events;
  if (has_latch(state) && !state.device->hardware_events.take(1, limit)) {
    fail(ACL_ERROR_RT_NO_EVENT_RESOURCE, "all %u hardware events are in use", limit);
  }
  if (flags == ACL_EVENT_IPC && shared == nullptr) shared = SharedEvent::create(*state.device);
  Event& event = events.take();
  {
    const std::lock_guard hold(event.lock);
    event.state = state;
    event.latch = has_latch(state) ? new Latch : nullptr;
    event.shared = std::move(shared);
    ++event.serial;
    event.waits.clear();
  }
  *handle = events.publish(event);
}

bool is_external(const EventRef& ref) { return ref.state.flags == ACL_EVENT_EXTERNAL; }

void refuse_capture_of_other_kinds(const EventRef& ref) {
  if (ref.state.kind != Kind::kEx) {
    fail(kUnsupported, "a capture takes only events made by aclrtCreateEventExWithFlag");
  }
  if (ref.state.flags == ACL_EVENT_IPC)
    fail(kUnsupported, "a capture takes no ACL_EVENT_IPC event");
}

void refuse_shared(const EventRef& ref) {
  if (ref.shared != nullptr) fail(kUnsupported, "this call takes no ACL_EVENT_IPC event");
}

void require_host_use(const EventRef& ref) {
  if (ref.state.flags == ACL_EVENT_DEVICE_USE_ONLY) {
    fail(kInvalid, "the host cannot use an event made with ACL_EVENT_DEVICE_USE_ONLY");
  }
}

void require_waitable(const EventRef& ref) {
  require_host_use(ref);
  if ((ref.state.flags & kWaitableFlags) == 0) {
    fail(kUnsupported, "a stream cannot wait for or reset an event made without ACL_EVENT_SYNC");
  }
}

void refuse_if_captured(const EventRef& ref) {
  if (is_being_captured(ref.state.captured.graph)) {
    fail(ACL_ERROR_RT_EVENT_CAPTURED, "the event was recorded in a capture that has not ended");
  }
}

void fix_use(const EventRef& ref, EventUse use, bool external) {
  const auto index = static_cast<size_t>(use);
  if (ref.state.is_external[index] == (external ? 1 : 0)) return;
  if (ref.state.is_external[index] >= 0) {
    fail(kInvalid, "the event's first %s was %sexternal, and so must all be",
         use == EventUse::kRecord ? "record" : "wait", external ? "not " : "");
  }
  const std::lock_guard hold(ref.event.lock);
  ref.event.state.is_external[index] = external ? 1 : 0;
}

// Whether the task becomes an edge of a capture, as opposed to being queued or stored.
bool is_captured(const EventRef& ref, StreamRef stream) {
  const Graph* graph = stream->capture.load(kAcquire);
  if (graph == nullptr || is_external(ref)) return false;
  if (!graph->layout.is_built) return true;
  if (ref.state.kind != Kind::kLatched) {
    fail(kUnsupported, "a bound stream takes only events made by aclrtCreateEventWithFlag");
  }
  return false;
}

void record(const EventRef& ref, StreamRef stream) {
  Event& event = ref.event;
  CapturedRecord captured = {};
  if (is_captured(ref, stream)) {
    refuse_capture_of_other_kinds(ref);
    captured = capture_record(*stream);
  }
  if (ref.shared != nullptr) return ref.shared->record(stream);
  Task task(TaskKind::kRecordEvent);
  task.record = {&event, 0, has_latch(ref.state) ? share_latch(event) : nullptr};
  {
    const std::lock_guard hold(event.lock);
    task.record.serial = ++event.serial;
    event.state.timestamp = 0;
  }
  const Position position = captured.graph != nullptr ? Position{} : submit(stream, task);
  const std::lock_guard hold(event.lock);
  if (event.serial != task.record.serial) return;
  event.state.position = position;
  event.state.captured = captured;
}

void wait_in_stream(aclrtStream stream_handle, aclrtEvent handle, uint32_t timeout) {
  require(handle, "event");
  const StreamRef stream = own_stream(stream_handle);
  const EventRef ref(handle);
  require_waitable(ref);
  fix_use(ref, EventUse::kWait, false);
  if (ref.state.captured.graph != nullptr && capture_wait(stream, ref.state.captured)) return;
  if (is_captured(ref, stream)) {
    refuse_capture_of_other_kinds(ref);
    if (ref.is_recorded()) {
      fail(ACL_ERROR_RT_CAPTURE_DEPENDENCY, "the event was recorded outside this capture");
    }
  }
  if (timeout == 0) timeout = default_wait_timeout.load(kRelaxed);
  if (ref.shared != nullptr) return ref.shared->wait_in(stream, timeout);
  Position after = {};
  if (has_latch(ref.state)) {
    after = submit_latch(stream, TaskKind::kWaitLatch, ref.event, timeout);
  } else if (ref.is_recorded()) {
    Task task(TaskKind::kWaitPosition);
    task.wait = {ref.state.position, timeout};
    after = submit(stream, task);
  } else if (ref.state.kind == Kind::kPlain) {
    fail(kInvalid, "the event has never been recorded");
  }
  if (after.stream == nullptr || ref.state.kind == Kind::kEx) return;
  const std::lock_guard hold(ref.event.lock);
  std::vector<Position>& waits = ref.event.waits;
  const auto is_over = [&](Position old) { return old.stream == after.stream || reached(old); };
  waits.erase(std::remove_if(waits.begin(), waits.end(), is_over), waits.end());
  waits.push_back(after);
}

void synchronize_event(aclrtEvent handle, int32_t milliseconds) {
  const EventRef ref(handle);
  const Nanos timeout = host_timeout(milliseconds);
  if (is_external(ref)) fail(kUnsupported, "the host cannot wait for an ACL_EVENT_EXTERNAL event");
  refuse_if_captured(ref);
  if (!ref.is_recorded() && ref.shared == nullptr) return;
  const Stream* stream = ref.state.position.stream;
  if (stream != nullptr ? !wait_for(ref.state.position, timeout) : !ref.shared->wait(timeout)) {
    fail(ACL_ERROR_RT_EVENT_SYNC_TIMEOUT, "the event was still pending when the wait expired");
  }
  if (stream != nullptr && stream->handle() != nullptr)
    stream->context.load(kRelaxed)->sticky.raise();
}

bool is_complete(const EventRef& ref) {
  refuse_if_captured(ref);
  if (ref.shared != nullptr) return ref.shared->wait(0);
  if (!ref.is_recorded()) return ref.state.kind == Kind::kEx;
  return query(ref.state.position);
}

void refuse_ex(const EventRef& ref) {
  if (ref.state.kind == Kind::kEx) {
    fail(kUnsupported, "this call takes no event made by aclrtCreateEventExWithFlag");
  }
}

void require_recorded(const EventRef& ref) {
  refuse_shared(ref);
  refuse_if_captured(ref);
  if (!ref.is_recorded()) fail(ACL_ERROR_RT_INTERNAL_ERROR, "the event has never been recorded");
}

// In nanoseconds, and 0 for an event that keeps no time.
Nanos time_of(const EventRef& ref) {
  if (ref.state.timestamp == 0) {
    fail(ACL_ERROR_RT_EVENT_TIMESTAMP_INVALID, "the event's record has not run yet");
  }
  const bool is_timed = (ref.state.flags & ACL_EVENT_TIME_LINE) != 0;
  return is_timed ? static_cast<Nanos>(ref.state.timestamp) * kClockPeriod : 0;
}

}  // namespace

void require_external_use(aclrtEvent event, EventUse use) {
  const EventRef ref(event);
  if (ref.state.kind != Kind::kEx || ref.state.flags != ACL_EVENT_SYNC) {
    fail(kUnsupported,
         "an external event is made by aclrtCreateEventExWithFlag with ACL_EVENT_SYNC alone");
  }
  fix_use(ref, use, true);
}

void use_event_for_graph(aclrtEvent event, EventUse use, StreamRef stream) {
  if (events.find(event) == nullptr) return;
  const EventRef ref(event);
  if (use == EventUse::kRecord) return record(ref, stream);
  if (!ref.is_recorded()) return;
  Task task(TaskKind::kWaitPosition);
  task.wait = {ref.state.position, 0};
  submit(stream, task);
}

}  // namespace ascendrt::host

using namespace ascendrt::host;

aclError aclrtCreateEvent(aclrtEvent* event) {
  return api(__func__, [&] { create(event, Kind::kPlain, ACL_EVENT_SYNC | ACL_EVENT_TIME_LINE); });
}

aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flag) {
  return api(__func__, [&] { create(event, Kind::kLatched, flag); });
}

aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flag) {
  return api(__func__, [&] { create(event, Kind::kEx, flag); });
}

aclError aclrtDestroyEvent(aclrtEvent handle) {
  return api(__func__, [&] {
    Event& event = retire_or_fail(events, handle, "event");
    event.lock.lock();
    Latch* latch = std::exchange(event.latch, nullptr);
    const auto shared = std::move(event.shared);
    event.lock.unlock();
    if (shared != nullptr) shared->share().withdraw();
    if (latch != nullptr) {
      latch->release();
      event.state.device->hardware_events.give_back(1);
    }
    events.recycle(event);
  });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return api(__func__, [&] {
    const EventRef ref(event);
    const StreamRef target = own_stream(stream);
    require_host_use(ref);
    fix_use(ref, EventUse::kRecord, false);
    record(ref, target);
  });
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream handle) {
  return api(__func__, [&] {
    const EventRef ref(event);
    require_waitable(ref);
    refuse_ex(ref);
    const StreamRef stream = own_stream(handle);
    if (has_latch(ref.state)) submit_latch(stream, TaskKind::kClearLatch, ref.event);
  });
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  return api(__func__, [&] { wait_in_stream(stream, event, 0); });
}

aclError aclrtStreamWaitEventWithTimeout(aclrtStream stream, aclrtEvent event, int32_t timeout) {
  return api(__func__, [&] {
    require(event, "event", kInvalid);
    if (timeout < 0) fail(kAclInvalid, "the timeout is %d s, but must not be negative", timeout);
    wait_in_stream(stream, event, timeout);
  });
}

aclError aclrtSetOpWaitTimeout(uint32_t timeout) {
  return api(__func__, [&] { default_wait_timeout.store(timeout, kRelaxed); });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return api(__func__, [&] { synchronize_event(event, -1); });
}

aclError aclrtSynchronizeEventWithTimeout(aclrtEvent event, int32_t timeout) {
  return api(__func__, [&] { synchronize_event(event, timeout); });
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
  return api(__func__, [&] {
    require(status, "status");
    *status = is_complete(EventRef(event)) ? ACL_EVENT_RECORDED_STATUS_COMPLETE
                                           : ACL_EVENT_RECORDED_STATUS_NOT_READY;
  });
}

aclError aclrtQueryEvent(aclrtEvent event, aclrtEventStatus* status) {
  return api(__func__, [&] {
    require(status, "status");
    const EventRef ref(event);
    refuse_ex(ref);
    *status = is_complete(ref) ? ACL_EVENT_STATUS_COMPLETE : ACL_EVENT_STATUS_NOT_READY;
  });
}

aclError aclrtQueryEventWaitStatus(aclrtEvent event, aclrtEventWaitStatus* status) {
  return api(__func__, [&] {
    require(status, "status");
    const EventRef ref(event);
    refuse_ex(ref);
    std::unique_lock hold(ref.event.lock);
    const bool complete = std::all_of(ref.event.waits.begin(), ref.event.waits.end(), reached);
    hold.unlock();
    *status = complete ? ACL_EVENT_WAIT_STATUS_COMPLETE : ACL_EVENT_WAIT_STATUS_NOT_READY;
  });
}

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
  return api(__func__, [&] {
    require(milliseconds, "ms");
    const EventRef first(start);
    const EventRef second(end);
    require_recorded(first);
    require_recorded(second);
    const Nanos from = time_of(first);
    const Nanos to = time_of(second);
    const Nanos elapsed = from == 0 || to == 0 ? 0 : to - from;
    *milliseconds = static_cast<float>(static_cast<double>(elapsed) / kMillisecond);
  });
}

aclError aclrtEventGetTimestamp(aclrtEvent event, uint64_t* microseconds) {
  return api(__func__, [&] {
    require(microseconds, "timestamp");
    const EventRef ref(event);
    require_recorded(ref);
    *microseconds = time_of(ref) / kMicrosecond;
  });
}

aclError aclrtGetEventId(aclrtEvent event, uint32_t* id) {
  return api(__func__, [&] {
    require(id, "eventId");
    const EventRef ref(event);
    refuse_shared(ref);
    if (!has_latch(ref.state) && !ref.is_recorded()) {
      fail(ACL_ERROR_RT_INTERNAL_ERROR, "the event has no hardware id until it is recorded");
    }
    *id = ref.event.table_index;
  });
}

aclError aclrtGetEventAvailNum(uint32_t* count) {
  return api(__func__, [&] {
    require(count, "eventCount");
    const uint64_t used = current_device().hardware_events.used();
    *count = static_cast<uint32_t>(settings().chip->family->hardware_events - used);
  });
}

aclError aclrtIpcGetEventHandle(aclrtEvent event, aclrtIpcEventHandle* handle) {
  return api(__func__, [&] {
    required(handle, "handle") = {};
    const EventRef ref(event);
    if (ref.shared == nullptr) fail(kInvalid, "the event was not made with ACL_EVENT_IPC");
    Share& share = ref.shared->share();
    if (!share.is_imported()) share.offer(true);
    Share::key_of(share.token()).copy(handle->reserved, sizeof handle->reserved);
  });
}

aclError aclrtIpcOpenEventHandle(aclrtIpcEventHandle handle, aclrtEvent* event) {
  return api(__func__, [&] {
    required(event, "event") = nullptr;
    Device& device = current_device();
    handle.reserved[sizeof handle.reserved - 1] = '\0';
    auto share = Share::open(Share::Kind::kEvent, Share::token_of(handle.reserved));
    reach_owner(*share, device, true);
    create(event, Kind::kEx, ACL_EVENT_IPC, std::make_shared<SharedEvent>(std::move(share)));
  });
}
