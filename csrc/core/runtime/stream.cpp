// Waiting for a stream, and submitting to it. Its life is in stream_registry.cpp, its fences in
// fences.cpp.
#include "runtime/stream.h"

#include "driver/checking.h"
#include "runtime/graph.h"

namespace ascendrt {
namespace {

constexpr int32_t kMostStretch = 1024;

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

aclError Stream::wait_slice(int32_t ms, uint64_t target, int32_t* stretch) {
  if (ms == 0) {
    bool done = false;
    const aclError code = query_runtime(&done);
    if (code != 0 && !is_device_fault(code)) return code;
    if (code == 0 && !done) return ACL_ERROR_RT_STREAM_SYNC_TIMEOUT;
    const aclError result = api().aclrtSynchronizeStreamWithTimeout(handle_, 1);
    return result == kMissingSymbol ? api().aclrtSynchronizeStream(handle_) : result;
  }
  const aclError code = api().aclrtSynchronizeStreamWithTimeout(handle_, ms * *stretch);
  // Each slice waits for the queue as it is then. Where another thread keeps that long, no slice
  // would ever be enough; so once our own work has passed, they grow.
  if (code == ACL_ERROR_RT_STREAM_SYNC_TIMEOUT && submitted.load() != target &&
      Mark{this, target}.poll()) {
    *stretch = std::min(*stretch * 2, kMostStretch);
  }
  return code;
}

Status Stream::drain(const Deadline& given) {
  const Deadline deadline = given.is_never() ? Deadline(wait_limit.load()) : given;
  ASCENDRT_TRY(ensure_usable());
  Binding binding;
  ASCENDRT_TRY(binding.bind(context_));
  const uint64_t launches = failures_.launch_count();
  const uint64_t target = submitted.load(std::memory_order_acquire);
  int32_t stretch = 1;
  for (bool done = false; !done;) {
    OpenWaits::Wait wait(open_waits_);
    const auto slice = [&](int32_t ms) {
      wait.begin(submitted.load(std::memory_order_acquire));
      const aclError code = wait_slice(ms, target, &stretch);
      if (!is_device_fault(code)) wait.end();
      return code;
    };
    const Status status = wait_in_slices("aclrtSynchronizeStreamWithTimeout",
                                         ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, deadline, slice);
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

Status Stream::record_use(Resource& resource) {
  Submission submission(*this);
  ASCENDRT_TRY(submission.begin());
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
