// Waiting by polling, so that a wait can hear Ctrl-C, keep its deadline and stop at exit.
//
// The runtime's own timed waits cannot do that job. Each one that expires writes errors to CANN's
// log, and the first also spends the device's only time-out snapshot. So we poll until the work is
// done, and then make one call of the runtime's wait, which returns at once with any fault.
#pragma once

#include "driver/process.h"
#include "runtime/deadline.h"

namespace ascendrt {

// The longest that one call of a runtime wait should take, should more work slip in before it.
constexpr int32_t kSliceMs = 100;

class Poller {
 public:
  enum class Pace : uint8_t {
    kEager,    // It spins before it sleeps, because the caller is waiting for a result.
    kRelaxed,  // It only sleeps.
    kPassive,  // It only sleeps, and makes no runtime call of its own.
  };

  Poller(const Deadline& deadline, Pace pace) : deadline_(deadline), pace_(pace) {}

  // Repeats `attempt`, which gives a runtime code, while that is `busy`. Errors name `call`.
  // The caller has bound the context of the work.
  template <typename Attempt>
  Status run(const char* call, int32_t busy, Attempt attempt) {
    for (bool is_last = false;;) {
      const int32_t code = attempt();
      if (code != busy) return checked(call, code);
      // A thread can lose the CPU after a poll, so the last poll comes after the deadline.
      if (is_last) return deadline_.expired(call, code);
      if (++polls_ <= kQuickPolls && pace_ == Pace::kEager && deadline_.is_never()) continue;
      is_last = deadline_.remaining_ms(1) == 0;
      if (!is_last) ASCENDRT_TRY(pause());
    }
  }

  // Seconds from the first pause to the latest.
  double elapsed() const { return elapsed_; }

 private:
  // Brief work is done within this many polls, which would be slowed by reading the clock.
  static constexpr uint64_t kQuickPolls = 32;

  Status pause();

  const Deadline deadline_;
  const Pace pace_;
  uint64_t polls_ = 0;
  double start_ = 0;
  double elapsed_ = 0;
  double interrupt_checked_ = 0;
  WaitingThread waiting_;
};

}  // namespace ascendrt
