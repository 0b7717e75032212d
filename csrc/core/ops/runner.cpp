#include "ops/runner.h"

#include "driver/settings.h"
#include "ops/capture.h"

namespace ascendrt {

void Runner::configure(const Kernel& kernel, const LaunchConfig& config) {
  kernel_ = kernel;
  config_ = config;
}

void Runner::clear() {
  replay_ = {};
  joined_capture_ = 0;
  joined_.clear();
  in_foreign_graphs_.clear();
  kernel_.reset();
}

// `user` is the stream whose execution timeout applies.
Status Runner::capture_launch(Stream& captured, Stream& user, int64_t blocks, Arguments& arguments,
                              std::shared_ptr<DeviceLaunch>* launch) {
  LaunchConfig config = config_;
  const uint64_t timeout_us = user.kernel_timeout_us.load();
  if (timeout_us != 0 && !config.has_timeout()) config.set_timeout_us(timeout_us);
  ASCENDRT_TRY(DeviceLaunch::create(user.device(), blocks, arguments.block().size(), launch));
  return (*launch)->capture(captured, kernel_, config, arguments);
}

// On a stream of its own: a capture of the user's would take in other threads' work, and the
// default stream cannot be captured.
Status Runner::capture_replay(Stream& stream, int64_t blocks, Arguments& arguments) {
  replay_ = {};
  Replay made;
  made.stream = &stream;
  made.timeout_us = stream.kernel_timeout_us.load();
  Ref<Stream> scratch;
  ASCENDRT_TRY(Stream::create(stream.device(), &scratch));
  ASCENDRT_TRY(Graph::begin(*scratch, &made.graph));
  if (capture_launch(*scratch, stream, blocks, arguments, &made.launch) != kOk) {
    Error cause = std::move(last_error());
    made.graph->discard();
    return fail(std::move(cause));
  }
  ASCENDRT_TRY(made.graph->end());
  replay_ = std::move(made);
  return kOk;
}

Status Runner::join(Stream& stream, aclmdlRI foreign, int64_t blocks, Arguments& arguments) {
  std::shared_ptr<DeviceLaunch> launch;
  ASCENDRT_TRY(capture_launch(stream, stream, blocks, arguments, &launch));
  const uint64_t capture =
      foreign != nullptr ? reinterpret_cast<uintptr_t>(foreign) : launch->graph_id();
  if (capture != joined_capture_) joined_.clear();
  joined_capture_ = capture;
  joined_.push_back(launch);
  next_joined_ = 0;
  if (foreign != nullptr) in_foreign_graphs_.push_back(std::move(launch));
  return kOk;
}

Status Runner::run_as_graph(Stream& stream, int64_t blocks, Arguments& arguments) {
  ASCENDRT_TRY(ensure_usable());
  ASCENDRT_TRY(kernel_.check_blocks(blocks));
  if (kernel_.binary().uses_rt()) {
    return fail(kNotSupported, "graph mode needs aclrtLaunchKernelV2, which this CANN lacks");
  }
  aclmdlRI foreign = nullptr;
  ASCENDRT_TRY(find_foreign_capture(stream, &foreign));
  std::unique_lock lock(mutex_);
  if (foreign != nullptr || stream.is_capturing()) return join(stream, foreign, blocks, arguments);
  if (replay_.stream == &stream && replay_.timeout_us == stream.kernel_timeout_us.load() &&
      replay_.launch->fits(blocks, arguments)) {
    ASCENDRT_TRY(replay_.launch->rewrite(stream, arguments));
  } else {
    ASCENDRT_TRY(capture_replay(stream, blocks, arguments));
  }
  const Status status = replay_.graph->launch(stream);
  replay_.launch->forget_resources();
  lock.unlock();
  return status == kOk && settings().launch_blocking ? stream.synchronize() : status;
}

Status Runner::refresh_joined(Stream& stream, int64_t blocks, Arguments& arguments,
                              bool* refreshed) {
  *refreshed = false;
  aclmdlRI foreign = nullptr;
  ASCENDRT_TRY(find_foreign_capture(stream, &foreign));
  if (foreign != nullptr || stream.is_capturing()) return kOk;
  const std::lock_guard lock(mutex_);
  const auto launch = joined_.empty() ? nullptr : joined_[next_joined_].lock();
  if (launch == nullptr) return kOk;
  if (!launch->fits(blocks, arguments)) {
    return fail(kValueError, std::string(kernel_.name()) +
                                 ": the graph that this operation joined was captured with other "
                                 "blocks or another size of tiling: capture it again, or close it");
  }
  ASCENDRT_TRY(launch->rewrite(stream, arguments));
  next_joined_ = (next_joined_ + 1) % joined_.size();
  *refreshed = true;
  return kOk;
}

}  // namespace ascendrt
