#include "runtime/device_wait.h"

#include <system_error>
#include <thread>

#include "runtime/binding.h"
#include "runtime/poller.h"
#include "trace/thread_state.h"

namespace ascendrt {
namespace {

// However short the timeout is, an idle device gets this many seconds to answer.
constexpr double kLeastPatience = 0.05;

// Waking a thread takes far longer than an idle device takes to answer, so both sides stay awake
// for this many seconds. They give way meanwhile, since they may share a CPU.
constexpr double kLinger = 50e-6;

template <typename Condition>
void linger_until(Condition holds) {
  for (const double end = steady_seconds() + kLinger; !holds() && steady_seconds() < end;) {
    std::this_thread::yield();
  }
}

Status wait_without_limit(aclrtContext context) {
  const WaitingThread waiting;
  const trace::Untraced untraced;
  Binding binding;
  ASCENDRT_TRY(binding.bind(context));
  const aclError code = api().aclrtSynchronizeDeviceWithTimeout(-1);
  if (code == kMissingSymbol)
    return checked("aclrtSynchronizeDevice", api().aclrtSynchronizeDevice());
  return checked("aclrtSynchronizeDeviceWithTimeout", code);
}

}  // namespace

void DeviceWait::run_round(aclrtContext context, std::unique_lock<std::mutex>& lock) {
  const uint64_t covered = requested_;
  round_start_ = steady_seconds();
  lock.unlock();
  const Status status = wait_without_limit(context);
  if (status == kKernelError) failures_.keep(std::move(last_error()));
  lock.lock();
  refusal_ = status == kOk || status == kKernelError ? Error() : std::move(last_error());
  finished_ = std::max(finished_.load(), covered);
  round_start_ = 0;
  ended_.notify_all();
}

void DeviceWait::serve(aclrtContext context) {
  const auto is_wanted = [this] { return requested_ > finished_; };
  for (;;) {
    linger_until(is_wanted);
    std::unique_lock lock(mutex_);
    wanted_.wait(lock, is_wanted);
    run_round(context, lock);
  }
}

Status DeviceWait::wait(aclrtContext context, const Deadline& deadline) {
  ASCENDRT_TRY(failures_.take());
  std::unique_lock lock(mutex_);
  const uint64_t ticket = ++requested_;
  try {
    if (!has_thread_) std::thread(&DeviceWait::serve, this, context).detach();
    has_thread_ = true;
  } catch (const std::system_error&) {
    run_round(context, lock);  // The process can start no more threads.
  }
  lock.unlock();
  wanted_.notify_one();

  const double start = steady_seconds();
  const auto is_finished = [&] { return finished_ >= ticket; };
  linger_until(is_finished);
  Error refusal;
  const auto attempt = [&]() -> int32_t {
    std::unique_lock held(mutex_);
    while (!ended_.wait_for(held, std::chrono::milliseconds(10), is_finished)) {
      if (round_start_ != 0 && steady_seconds() - std::max(start, round_start_) >= kLeastPatience) {
        return ACL_ERROR_RT_STREAM_SYNC_TIMEOUT;
      }
    }
    refusal = refusal_;
    return 0;
  };
  ASCENDRT_TRY(
      Poller(deadline, Poller::Pace::kPassive)
          .run("aclrtSynchronizeDeviceWithTimeout", ACL_ERROR_RT_STREAM_SYNC_TIMEOUT, attempt));
  return refusal.status != kOk ? fail(std::move(refusal)) : failures_.take();
}

}  // namespace ascendrt
