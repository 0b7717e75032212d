// Waiting for a stream, and submitting to it. Its life is in stream_registry.cpp, its fences in
// fences.cpp.
#include "runtime/stream.h"

#include "driver/checking.h"
#include "runtime/graph.h"
#include "runtime/poller.h"
#include "trace/thread_state.h"
#include "trace/wait_scope.h"

namespace ascendrt {
namespace {

constexpr int32_t kMostStretch = 1024;

// After this many seconds, a wait suspects that the stream is being fed behind our back.
constexpr double kSuspectLender = 1e-3;
constexpr double kSuspectHandle = 0.1;

// A wait may record a fence behind more work than a poll may, as its caller expects to block.
constexpr uint64_t kWaitBacklog = 256;

}  // namespace

aclError Stream::query_runtime(bool* done) {
  const uint64_t target = submitted.load(std::memory_order_acquire);
  aclrtStreamStatus status = ACL_STREAM_STATUS_NOT_READY;
  const aclError code = api().aclrtStreamQuery(handle_, &status);
  *done = code == 0 && status == ACL_STREAM_STATUS_COMPLETE;
  if (*done) raise_to(completed, target);
  return code;
}

Status Stream::query(bool* done) {
  ASCENDRT_TRY(ensure_usable());
  Binding binding;
  ASCENDRT_TRY(binding.bind(context_));
  return checked("aclrtStreamQuery", query_runtime(done));
}

// The owner of a borrowed stream destroyed it, which waited for its work.
bool Stream::has_gone(aclError code) const {
  return borrowed_ && code == ACL_ERROR_RT_INVALID_HANDLE;
}

aclError Stream::wait_in_runtime(int32_t ms) {
  const trace::Untraced untraced;
  const aclError code = api().aclrtSynchronizeStreamWithTimeout(handle_, ms);
  if (code == ACL_ERROR_RT_STREAM_SYNC_TIMEOUT) forget_runtime_error();
  return code == kMissingSymbol ? api().aclrtSynchronizeStream(handle_) : code;
}

// A stream that another thread keeps feeding never falls idle. This says whether the work that the
// wait is for has passed nevertheless. Work that we did not queue is given a number first.
bool Stream::is_kept_busy(double waited, uint64_t* target, bool* is_numbered) {
  if (!*is_numbered && submitted.load() == *target) {
    if (waited < (borrowed_ ? kSuspectLender : kSuspectHandle)) return false;
    const std::unique_lock lock(submission_mutex_, std::try_to_lock);
    if (!lock || is_capturing()) return false;
    *target = submitted.fetch_add(1) + 1;
  }
  *is_numbered = true;
  if (completed.load() < *target) poll(*target, kWaitBacklog);
  return completed.load() >= *target;
}

// Only the runtime's own wait gives a fault. It is made when it is likely to return at once.
Status Stream::wait_until_idle(const Deadline& deadline, uint64_t* target, OpenWaits::Wait& wait) {
  Poller poller(deadline, Poller::Pace::kEager);
  bool is_numbered = false;
  int32_t stretch = 1;
  const auto attempt = [&]() -> int32_t {
    bool idle = false;
    // It begins before the query, while the work may still be running and this costs no time.
    wait.begin(submitted.load(std::memory_order_acquire));
    if (query_runtime(&idle) != 0) {
      forget_runtime_error();  // The wait says what is wrong.
    } else if (!idle) {
      wait.end();
      if (poller.elapsed() == 0 || !is_kept_busy(poller.elapsed(), target, &is_numbered)) {
        return ACL_ERROR_RT_STREAM_SYNC_TIMEOUT;
      }
      wait.begin(submitted.load(std::memory_order_acquire));
    }
    const aclError code = wait_in_runtime(std::max(1, deadline.remaining_ms(kSliceMs * stretch)));
    if (!is_device_fault(code)) wait.end();
    // Each call waits for the queue as it is then. If that stays long, the calls must grow.
    if (submitted.load() != *target) stretch = std::min(stretch * 2, kMostStretch);
    return code;
  };
  return poller.run("aclrtSynchronizeStreamWithTimeout", ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, attempt);
}

Status Stream::drain(const Deadline& given) {
  const Deadline deadline = given.is_never() ? Deadline(wait_limit.load()) : given;
  ASCENDRT_TRY(ensure_usable());
  Binding binding;
  ASCENDRT_TRY(binding.bind(context_));
  const uint64_t launches = failures_.launch_count();
  uint64_t target = submitted.load(std::memory_order_acquire);
  for (bool done = false; !done;) {
    OpenWaits::Wait wait(open_waits_);
    const Status status = trace::traced_wait(
        trace::Awaited::kStream, handle_, [&] { return wait_until_idle(deadline, &target, wait); });
    if (status == kOk) break;
    if (status != kKernelError) {
      if (has_gone(last_error().code)) break;
      return status;
    }
    failures_.keep_fault(std::move(last_error()));
    // A fault can end the wait early. In stop-on-failure mode the rest is skipped, and every
    // call repeats the code.
    if (const aclError code = query_runtime(&done)) {
      if (!is_device_fault(code)) return fail_call("aclrtStreamQuery", code);
      forget_runtime_error();
      break;
    }
  }
  raise_to(completed, target);
  if (open_waits_.any()) {
    if (bool done = false; query_runtime(&done) != 0) forget_runtime_error();
    open_waits_.let_finish(completed.load());
  }
  failures_.launches_ended(launches);
  // The checker gives the user no credit for the library's own wait, so theirs must still be made.
  if (!check::enabled() || !check::is_polling()) raise_to(verified, target);
  return kOk;
}

Status Stream::synchronize(const Deadline& deadline) {
  const Status status = drain(deadline);
  if (status != kOk && status != kWaitTimeout) return status;
  if (status == kOk) collect();
  ASCENDRT_TRY(failures_.take());
  return status == kOk ? check::take_report() : status;
}

Status Stream::finish() {
  if (in_forked_child() || is_capturing()) return kOk;  // a capture keeps the stream until it ends
  return borrowed_ && verified.load() >= submitted.load() ? failures_.take() : synchronize();
}

Status Stream::verify(uint64_t sequence, const Deadline& deadline) {
  if (verified.load(std::memory_order_acquire) >= sequence) return kOk;
  const StreamPin pin(*this);
  // Looked at again, as the object may have passed to a new stream meanwhile.
  if (!pin || verified.load(std::memory_order_acquire) >= sequence) return kOk;
  return is_capturing() ? wait_for_fence(sequence, deadline) : drain(deadline);
}

Status Stream::abort(std::string* launches) {
  ASCENDRT_TRY(ensure_usable());
  Binding binding;
  ASCENDRT_TRY(binding.bind(context_));
  *launches = failures_.recent_launches();
  return ASCENDRT_CALL(aclrtStreamAbort, handle_);
}

Status Stream::read_priority(uint32_t* priority) {
  ASCENDRT_TRY(ensure_usable());
  Binding binding;
  ASCENDRT_TRY(binding.bind(context_));
  return ASCENDRT_CALL(aclrtStreamGetPriority, handle_, priority);
}

Status Stream::read_capturing(bool* capturing) {
  *capturing = is_capturing();
  if (*capturing) return kOk;
  ASCENDRT_TRY(ensure_usable());
  Binding binding;
  ASCENDRT_TRY(binding.bind(context_));
  aclmdlRICaptureStatus status = ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  aclmdlRI graph = nullptr;
  const aclError code = api().aclmdlRICaptureGetInfo(handle_, &status, &graph);
  *capturing = status != ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  return code == kMissingSymbol ? kOk : checked("aclmdlRICaptureGetInfo", code);
}

Status Stream::record_use(Resource& resource) {
  Submission submission(*this);
  ASCENDRT_TRY(submission.begin_empty());
  return submission.use(resource);
}

Status Mark::wait(const Deadline& deadline) const {
  return done() ? kOk : Stream::of(*this).verify(sequence, deadline);
}

Status Submission::follow(const Mark& earlier) {
  if (earlier.timeline == &stream_ || earlier.done()) return kOk;
  return Stream::of(earlier).order_before(earlier.sequence, stream_);
}

Status Submission::first_use(Resource& resource) {
  if (capture_ != nullptr) return resource.use_in_capture(*this);
  ASCENDRT_TRY(follow(resource.uses.inherited()));
  resource.uses.add(mark_);
  return kOk;
}

void Submission::note_captured_launch(const char* kernel) { capture_->note_launch(kernel); }

}  // namespace ascendrt
