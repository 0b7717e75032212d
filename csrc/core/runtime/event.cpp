#include "runtime/event.h"

#include "driver/checking.h"
#include "runtime/graph.h"
#include "runtime/poller.h"
#include "trace/thread_state.h"
#include "trace/wait_scope.h"

namespace ascendrt {
namespace {

std::atomic<size_t> live_events{0};

}  // namespace

Status create_runtime_event(uint32_t flags, aclrtEvent* event) {
  const aclError code = api().aclrtCreateEventExWithFlag(event, flags);
  // Of the older kinds, only the plain one makes a wait follow the latest record.
  if (code == kMissingSymbol) return ASCENDRT_CALL(aclrtCreateEvent, event);
  return checked("aclrtCreateEventExWithFlag", code);
}

Status wait_for_runtime_event(aclrtEvent event, const Deadline& deadline) {
  const auto attempt = [&]() -> int32_t {
    aclrtEventRecordedStatus status = ACL_EVENT_RECORDED_STATUS_NOT_READY;
    const aclError refusal = api().aclrtQueryEventStatus(event, &status);
    if (refusal == 0 && status != ACL_EVENT_RECORDED_STATUS_COMPLETE) {
      return ACL_ERROR_RT_EVENT_SYNC_TIMEOUT;
    }
    if (refusal != 0) forget_runtime_error();  // The wait says what is wrong.
    const trace::Untraced untraced;
    const aclError code = api().aclrtSynchronizeEventWithTimeout(event, kSliceMs);
    if (code == ACL_ERROR_RT_EVENT_SYNC_TIMEOUT) forget_runtime_error();
    return code == kMissingSymbol ? refusal : code;
  };
  return trace::traced_wait(trace::Awaited::kEvent, event, [&] {
    return Poller(deadline, Poller::Pace::kEager)
        .run("aclrtSynchronizeEventWithTimeout", ACL_ERROR_RT_EVENT_SYNC_TIMEOUT, attempt);
  });
}

Status Event::create(Device& device, Ref<Event>* event) {
  Binding binding;
  ASCENDRT_TRY(device.bind(binding));
  aclrtEvent handle = nullptr;
  ASCENDRT_TRY(create_runtime_event(ACL_EVENT_SYNC | ACL_EVENT_TIME_LINE, &handle));
  *event = adopt(device, handle, false);
  return kOk;
}

Ref<Event> Event::adopt(Device& device, aclrtEvent handle, bool is_shared) {
  live_events.fetch_add(1);
  return Ref<Event>::adopt(new Event(device, handle, is_shared));
}

// Destroying a pending event is safe, and does not block.
Event::~Event() {
  release_in(device_.context(), "aclrtDestroyEvent",
             [this] { return api().aclrtDestroyEvent(handle_); });
  live_events.fetch_sub(1);
}

Event::Record Event::latest() {
  const std::lock_guard lock(lock_);
  return latest_;
}

Status Event::record(Stream& stream) {
  if (&stream.device() != &device_) {
    return fail(kValueError, "event is of device " + std::to_string(device_.index()) +
                                 ", and the stream of device " +
                                 std::to_string(stream.device().index()));
  }
  Submission submission(stream);
  ASCENDRT_TRY(submission.begin());
  Record record;
  if (Graph* graph = submission.capture()) {
    graph->keep(*this);
    record.capture = graph->id();
    if (GraphMemory* memory = graph->memory()) memory->note_record(this, stream);
  } else {
    record.mark = stream.tail();
  }
  bool alone = false;
  {
    const std::lock_guard lock(lock_);
    alone = recording_++ == 0;
    latest_.mark = {};
  }
  const Status status = ASCENDRT_CALL(aclrtRecordEvent, handle_, submission.handle());
  const std::lock_guard lock(lock_);
  // A shared event may complete by another process's record, which says nothing of this stream.
  if (--recording_ != 0 || !alone || is_shared_) record.mark = {};
  if (status == kOk) latest_ = record;
  return status;
}

Status Event::hold(Stream& stream) {
  const Ref<Graph> graph = Graph::find_open(latest().capture);
  Submission submission(stream);
  ASCENDRT_TRY(submission.begin());
  const auto wait = [&] { return ASCENDRT_CALL(aclrtStreamWaitEvent, stream.handle(), handle_); };
  ASCENDRT_TRY(graph && submission.capture() == nullptr ? graph->enlist(stream, wait) : wait());
  if (graph && graph->memory() != nullptr) graph->memory()->note_wait(this, stream);
  return kOk;
}

// The event has been seen complete, and `record` was its latest before that.
void Event::passed(const Record& record) {
  const Mark now = latest().mark;
  if (now.timeline != nullptr && now.timeline == record.mark.timeline) {
    raise_to(now.timeline->completed, record.mark.sequence);
  }
}

Status Event::query(bool* done) {
  Binding binding;
  ASCENDRT_TRY(device_.bind(binding));
  const Record record = latest();
  aclrtEventRecordedStatus status = ACL_EVENT_RECORDED_STATUS_NOT_READY;
  ASCENDRT_TRY(ASCENDRT_CALL(aclrtQueryEventStatus, handle_, &status));
  *done = status == ACL_EVENT_RECORDED_STATUS_COMPLETE;
  if (*done) passed(record);
  return kOk;
}

Status Event::synchronize(const Deadline& deadline) {
  Binding binding;
  ASCENDRT_TRY(device_.bind(binding));
  const Record record = latest();
  ASCENDRT_TRY(wait_for_runtime_event(handle_, deadline));
  passed(record);
  collect();
  return check::take_report();
}

Status Event::elapsed_ms(Event& later, float* ms) {
  if (&later.device_ != &device_) return fail(kValueError, "the events are of different devices");
  ASCENDRT_TRY(synchronize({}));
  ASCENDRT_TRY(later.synchronize({}));
  Binding binding;
  ASCENDRT_TRY(device_.bind(binding));
  const aclError code = api().aclrtEventElapsedTime(ms, handle_, later.handle_);
  if (code == 0) return kOk;
  return fail_call("aclrtEventElapsedTime", code, "timing events, which must both be recorded");
}

Status order_streams(Stream& earlier, Stream& later) {
  if (&earlier == &later) return ensure_usable();
  Ref<Event> event;
  ASCENDRT_TRY(Event::create(earlier.device(), &event));
  ASCENDRT_TRY(event->record(earlier));
  return event->hold(later);
}

size_t event_count() { return live_events.load(); }

}  // namespace ascendrt
