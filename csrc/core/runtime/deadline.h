// Time limits, and waits that are cut into slices so that they hear Ctrl-C.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>

#include "driver/process.h"
#include "driver/status.h"
#include "trace/wait_scope.h"

namespace ascendrt {

class Deadline {
 public:
  // Never.
  Deadline() = default;
  // A negative time is never, and 0 polls.
  explicit Deadline(double seconds) : seconds_(seconds), end_(seconds > 0 ? now() + seconds : 0) {}

  bool is_never() const { return seconds_ < 0; }

  // At most `most`, and 0 once it has passed.
  int32_t remaining_ms(int32_t most) const {
    if (seconds_ < 0) return most;
    return static_cast<int32_t>(std::clamp<double>(std::ceil((end_ - now()) * 1e3), 0, most));
  }

  [[gnu::cold]] Status expired(const char* call, int32_t code) const {
    Error error;
    error.status = kWaitTimeout;
    error.call = call;
    error.code = code;
    error.message =
        "not done after " + std::to_string(std::llround(seconds_ * 1e3)) + " ms; the work goes on";
    return fail(std::move(error));
  }

 private:
  static double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
  }

  double seconds_ = -1;
  double end_ = 0;
};

constexpr int32_t kSliceMs = 100;

// Repeats `wait(ms)`, which gives a runtime code, while that is `timeout_code`. The runtime takes
// no timeout of 0, so `wait(0)` has to poll; so does a CANN that lacks the timed call.
template <typename Wait>
Status wait_in_slices(const char* call, int32_t timeout_code, const Deadline& deadline, Wait wait) {
  const trace::WaitScope one_wait;
  for (;;) {
    const int32_t ms = deadline.remaining_ms(kSliceMs);
    int32_t code = wait(ms);
    if (code == kMissingSymbol && ms != 0) {
      code = wait(0);
      if (code == timeout_code) usleep(200);
    }
    if (code != timeout_code) return checked(call, code);
    forget_runtime_error();  // each expiry adds to the thread's error text
    if (ms == 0) return deadline.expired(call, code);
    ASCENDRT_TRY(check_interrupt());
  }
}

}  // namespace ascendrt
