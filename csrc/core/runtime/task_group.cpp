#include "runtime/task_group.h"

namespace ascendrt {

Status TaskGroup::begin(Stream& stream) {
  if (graph_) return fail(kValueError, "the task group has been captured already");
  Submission submission(stream);
  ASCENDRT_TRY(submission.begin());
  if (submission.capture() == nullptr) {
    return fail(kValueError, "a task group is made inside `with stream.capture()`");
  }
  ASCENDRT_TRY(ASCENDRT_CALL(aclmdlRICaptureTaskGrpBegin, submission.handle()));
  graph_ = Ref<Graph>(submission.capture());
  return kOk;
}

Status TaskGroup::end(Stream& stream) {
  Submission submission(stream);
  ASCENDRT_TRY(submission.begin());
  ASCENDRT_TRY(ASCENDRT_CALL(aclmdlRICaptureTaskGrpEnd, submission.handle(), &handle_));
  graph_->on_launch([replacement = replacement_](Submission& replay) {
    std::unique_lock lock(replacement->mutex);
    const Ref<Graph> holder = replacement->holder;
    lock.unlock();
    if (!holder) return kOk;
    for (const Ref<Resource>& resource : holder->resources()) ASCENDRT_TRY(replay.use(*resource));
    return kOk;
  });
  return kOk;
}

Status TaskGroup::begin_update(Stream& stream) {
  if (handle_ == nullptr || Graph::find_open(graph_->id())) {
    return fail(kValueError, "the task group's capture has not ended");
  }
  if (open_update_) return fail(kValueError, "the task group is being replaced already");
  ASCENDRT_TRY(wait_for_uses(*graph_));
  return Graph::begin_update(stream, handle_, &open_update_);
}

Status TaskGroup::end_update(Stream& stream) {
  Ref<Graph> holder = std::move(open_update_);
  if (!holder) return fail(kValueError, "the task group is not being replaced");
  const Status status = holder->end();
  if (status != kOk) {
    // CANN may have replaced some of the launches, so what either set uses has to stay.
    graph_->on_launch([holder](Submission&) { return kOk; });
    return status;
  }
  ASCENDRT_TRY(stream.record_use(*graph_));
  {
    const std::lock_guard lock(replacement_->mutex);
    std::swap(holder, replacement_->holder);
  }
  return stream.synchronize();
}

}  // namespace ascendrt
