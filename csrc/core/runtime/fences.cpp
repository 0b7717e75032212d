// Learning how far a busy stream has got. No event is recorded for a single use: whoever needs to
// know records one later, and all earlier marks share it.
#include "driver/checking.h"
#include "runtime/event.h"
#include "runtime/stream.h"

namespace ascendrt {
namespace {

constexpr size_t kMostFences = 4;

// A record blocks on a full queue (2047 tasks). Beyond this backlog a poll leaves it to the next
// submission, which may block anyway. One submission can be several tasks.
constexpr uint64_t kSafeBacklog = 32;

}  // namespace

Status Stream::cover_with_fence(uint64_t sequence, aclrtEvent* event) {
  for (const Fence& fence : fences_) {
    *event = fence.event;
    if (fence.sequence >= sequence) return kOk;
  }
  if (is_capturing()) return fail(kRuntimeError, "the stream began capturing during this call");
  Binding binding;
  ASCENDRT_TRY(binding.bind(context_));
  const bool moves_newest = fences_.size() == kMostFences;
  if (!moves_newest && spare_events_.empty()) {
    ASCENDRT_TRY(create_runtime_event(ACL_EVENT_SYNC, event));
    spare_events_.push_back(*event);
  }
  *event = moves_newest ? fences_.back().event : spare_events_.back();
  const uint64_t covered = submitted.load(std::memory_order_acquire);
  ASCENDRT_TRY(ASCENDRT_CALL(aclrtRecordEvent, *event, handle_));
  if (moves_newest) {
    fences_.pop_back();
  } else {
    spare_events_.pop_back();
  }
  fences_.push_back({*event, covered});
  return kOk;
}

void Stream::retire_fences() {
  while (!fences_.empty()) {
    const Fence oldest = fences_.front();
    if (oldest.sequence > completed.load()) {
      aclrtEventRecordedStatus status = ACL_EVENT_RECORDED_STATUS_NOT_READY;
      if (api().aclrtQueryEventStatus(oldest.event, &status) != 0) forget_runtime_error();
      if (status != ACL_EVENT_RECORDED_STATUS_COMPLETE) return;
      raise_to(completed, oldest.sequence);
    }
    spare_events_.push_back(oldest.event);
    fences_.erase(fences_.begin());
  }
}

// A failure here only means that nothing was learnt.
void Stream::poll(uint64_t wanted) {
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
  if (submitted.load() - completed.load() > kSafeBacklog) {
    fence_wanted_.store(true, std::memory_order_relaxed);
  } else if (fences_.size() < kMostFences) {
    aclrtEvent event = nullptr;
    cover_with_fence(wanted, &event);
  }
}

bool Mark::poll() const {
  if (done()) return true;
  if (timeline->is_graph_pool || !may_call_runtime()) return false;
  if (const StreamPin stream{Stream::of(*this)}) stream->poll(sequence);
  return done();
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
