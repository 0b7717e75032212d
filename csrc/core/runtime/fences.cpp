// Learning how far a busy stream has got. No event is recorded for a single use: whoever needs to
// know records one later, and all earlier marks share it.
#include "driver/checking.h"
#include "driver/loader.h"
#include "runtime/event.h"
#include "runtime/poller.h"
#include "runtime/stream.h"

namespace ascendrt {
namespace {

constexpr size_t kMostFences = 4;

// A record blocks on a full queue (2047 tasks). Beyond this backlog a poll leaves it to the next
// submission, which may block anyway. One submission can be several tasks.
constexpr uint64_t kSafeBacklog = 32;

// With the submissions between them, this many milestones all but fill a queue.
constexpr size_t kMostMilestones = 16;

}  // namespace

Status Stream::cover_with_fence(uint64_t sequence, aclrtEvent* event) {
  for (const Fence& fence : fences_) {
    *event = fence.event;
    if (fence.sequence >= sequence) return kOk;
  }
  if (is_capturing()) return fail(kRuntimeError, "the stream began capturing during this call");
  Binding binding;
  ASCENDRT_TRY(binding.bind(context_));
  if (fences_.size() == kMostFences) {  // The newest one is moved to the end of the queue.
    const uint64_t covered = submitted.load(std::memory_order_acquire);
    ASCENDRT_TRY(ASCENDRT_CALL(aclrtRecordEvent, *event, handle_));
    fences_.back().sequence = covered;
    return kOk;
  }
  ASCENDRT_TRY(record_fence(fences_));
  *event = fences_.back().event;
  return kOk;
}

Status Stream::record_fence(std::deque<Fence>& list) {
  if (spare_events_.empty()) {
    aclrtEvent event = nullptr;
    ASCENDRT_TRY(create_runtime_event(ACL_EVENT_SYNC, &event));
    spare_events_.push_back(event);
  }
  const Fence fence{spare_events_.back(), submitted.load(std::memory_order_acquire)};
  ASCENDRT_TRY(ASCENDRT_CALL(aclrtRecordEvent, fence.event, handle_));
  spare_events_.pop_back();
  list.push_back(fence);
  room_.fetch_sub(1, std::memory_order_relaxed);
  return kOk;
}

void Stream::retire_fences() {
  for (std::deque<Fence>* list : {&milestones_, &fences_}) {
    for (; !list->empty(); list->pop_front()) {
      const Fence oldest = list->front();
      if (oldest.sequence > completed.load()) {
        aclrtEventRecordedStatus status = ACL_EVENT_RECORDED_STATUS_NOT_READY;
        if (api().aclrtQueryEventStatus(oldest.event, &status) != 0) forget_runtime_error();
        if (status != ACL_EVENT_RECORDED_STATUS_COMPLETE) break;
        raise_to(completed, oldest.sequence);
      }
      spare_events_.push_back(oldest.event);
    }
  }
}

// Nothing interrupts a runtime call that blocks on a full queue, and no call says how full one is.
// So a busy stream gets a milestone at regular intervals, and we wait before the queue is full.
// Nothing passes a closed gate, so behind one we only count, and the whole queue can be used.
// The caller holds the submission lock. It is released during the wait, and after a failure.
Status Stream::make_room() {
  while (room_.load() <= 0) {
    const Gate* gate = is_capturing() ? nullptr : first_gate_.load();
    uint64_t oldest = gate != nullptr ? submitted.load() : 0;
    if (gate == nullptr && !is_capturing()) {
      const check::Polling polling;
      const std::lock_guard lock(fence_mutex_);
      bool idle = false;
      if (query_runtime(&idle) != 0) {
        forget_runtime_error();
      } else {
        retire_fences();
        if (milestones_.size() + 1 < kMostMilestones) {
          if (!idle) record_fence(milestones_);  // A failure only leaves the queue unwatched.
        } else {
          oldest = milestones_.front().sequence;
        }
      }
    }
    if (oldest == 0) {
      // The last submission may have taken more than was left.
      room_.store(std::min(room_.load(), 0) + kMilestoneSpacing);
      break;
    }
    submission_mutex_.unlock();
    ASCENDRT_TRY(wait_for_room(oldest, gate));
    submission_mutex_.lock();
  }
  return kOk;
}

// Waits until `sequence` has passed, or `gate` has opened.
Status Stream::wait_for_room(uint64_t sequence, const Gate* gate) {
  const auto attempt = [&]() -> int32_t {
    if (gate != nullptr && first_gate_.load() != gate) return 0;
    const check::Polling polling;
    bool idle = false;
    const aclError code = query_runtime(&idle);
    if (code != 0 || idle) first_gate_.store(nullptr);  // An abort has dropped the gate.
    if (code != 0) {
      forget_runtime_error();
      return 0;  // The submission says what is wrong.
    }
    if (const std::unique_lock lock{fence_mutex_, std::try_to_lock}) retire_fences();
    return completed.load() >= sequence ? 0 : ACL_ERROR_RT_STREAM_SYNC_TIMEOUT;
  };
  return Poller(Deadline(wait_limit.load()), Poller::Pace::kRelaxed)
      .run("aclrtStreamQuery", ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, attempt);
}

// A failure here only means that nothing was learnt.
void Stream::poll(uint64_t wanted, uint64_t safe_backlog) {
  const check::Polling polling;
  Binding binding;
  if (binding.bind(context_) != kOk) return;
  const std::unique_lock lock(fence_mutex_, std::try_to_lock);
  bool done = false;
  // The query also fails where another library is capturing the stream.
  const aclError code = is_capturing() ? ACL_ERROR_RT_STREAM_CAPTURED : query_runtime(&done);
  if (code != 0 && !is_capturing()) forget_runtime_error();
  if (has_gone(code)) raise_to(completed, submitted.load());
  if (done || !lock) return;
  retire_fences();
  if (code != 0 || completed.load() >= wanted) return;
  if (!fences_.empty() && fences_.back().sequence >= wanted) return;
  if (submitted.load() - completed.load() > safe_backlog) {
    fence_wanted_.store(true, std::memory_order_relaxed);
  } else if (fences_.size() < kMostFences) {
    aclrtEvent event = nullptr;
    cover_with_fence(wanted, &event);
  }
}

bool Mark::poll() const {
  if (done()) return true;
  if (timeline->is_graph_pool || !may_call_runtime()) return false;
  if (const StreamPin stream{Stream::of(*this)}) stream->poll(sequence, kSafeBacklog);
  return done();
}

void Submission::count_more_on_cann(int32_t places) {
  if (std::string_view(backend_name()) == "cann") stream_.room_.fetch_sub(places);
}

void Submission::record_wanted_fence() {
  const std::unique_lock lock(stream_.fence_mutex_, std::try_to_lock);
  if (!lock || capture_ != nullptr) return;
  stream_.fence_wanted_.store(false, std::memory_order_relaxed);
  const check::Polling polling;
  bool done = false;
  if (stream_.query_runtime(&done) != 0) return forget_runtime_error();
  stream_.retire_fences();
  aclrtEvent event = nullptr;
  if (!done) stream_.cover_with_fence(mark_.sequence - 1, &event);
}

// For a capturing stream, which takes no wait. It was fenced before the capture began.
Status Stream::wait_for_fence(uint64_t sequence, const Deadline& deadline) {
  ASCENDRT_TRY(ensure_usable());
  aclrtEvent event = nullptr;
  {
    const std::lock_guard lock(fence_mutex_);
    if (completed.load() >= sequence) return kOk;
    ASCENDRT_TRY(cover_with_fence(sequence, &event));
  }
  Binding binding;
  ASCENDRT_TRY(binding.bind(context_));
  ASCENDRT_TRY(wait_for_runtime_event(event, deadline));
  raise_to(completed, sequence);
  return kOk;
}

Status Stream::order_before(uint64_t sequence, Stream& later) {
  const StreamPin pin(*this);
  if (!pin) return kOk;
  const std::lock_guard lock(fence_mutex_);
  if (completed.load() >= sequence) return kOk;
  aclrtEvent event = nullptr;
  if (const Status status = cover_with_fence(sequence, &event)) {
    return has_gone(last_error().code) ? kOk : status;
  }
  return ASCENDRT_CALL(aclrtStreamWaitEvent, later.handle_, event);
}

}  // namespace ascendrt
