#include "runtime/poller.h"

#include <thread>

#include "driver/checking.h"
#include "runtime/event.h"
#include "trace/thread_state.h"

namespace ascendrt {
namespace {

// All of these are seconds.
constexpr double kSpin = 200e-6;
constexpr double kSelfishSpin = 20e-6;  // After this, the spin gives way to any other thread.
constexpr double kLongestSleep = 1e-3;
constexpr double kInterruptPeriod = 0.05;
constexpr double kFirstNudge = 5e-3;
constexpr double kNudgePeriod = 0.1;

// A sleep is this share of the time waited so far, which bounds how late a wait returns.
constexpr double kSleepShare = 1.0 / 64;

// On a 910B a fault halts its queue until a thread of the runtime has read the report. Any wait
// wakes that thread, but a query does not. So this waits for an event on an idle stream.
void nudge_runtime() {
  const check::Polling polling;
  const trace::Untraced untraced;
  aclrtStreamStatus status = ACL_STREAM_STATUS_NOT_READY;
  aclrtStream stream = nullptr;  // The default stream serves if it is idle.
  aclrtEvent event = nullptr;
  aclError code = api().aclrtStreamQuery(stream, &status);
  if (code == 0 && status != ACL_STREAM_STATUS_COMPLETE) code = api().aclrtCreateStream(&stream);
  if (code == 0) code = create_runtime_event(ACL_EVENT_SYNC, &event);
  if (code == 0) code = api().aclrtRecordEvent(event, stream);
  if (code == 0) code = api().aclrtSynchronizeEventWithTimeout(event, 10 * kSliceMs);
  if (event != nullptr) code |= api().aclrtDestroyEvent(event);
  if (stream != nullptr) code |= api().aclrtDestroyStream(stream);
  if (code != 0) forget_runtime_error();
}

}  // namespace

Status Poller::pause() {
  WaitingThread::stop_if_exiting();
  const double now = steady_seconds();
  if (start_ == 0) start_ = now;
  elapsed_ = now - start_;
  if (pace_ == Pace::kEager && elapsed_ < kSpin) {
    if (elapsed_ > kSelfishSpin) std::this_thread::yield();
    return kOk;
  }

  thread_local double nudged = 0;
  if (pace_ != Pace::kPassive && elapsed_ >= kFirstNudge && now - nudged >= kNudgePeriod) {
    nudged = now;
    nudge_runtime();
  }
  const double sleep = std::clamp(elapsed_ * kSleepShare, 1e-6, kLongestSleep);
  std::this_thread::sleep_for(std::chrono::duration<double>(sleep));
  if (elapsed_ - interrupt_checked_ < kInterruptPeriod) return kOk;
  interrupt_checked_ = elapsed_;
  return check_interrupt();
}

}  // namespace ascendrt
