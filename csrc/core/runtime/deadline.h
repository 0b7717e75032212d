// The time limit of a wait.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <utility>

#include "driver/process.h"
#include "driver/status.h"

namespace ascendrt {

inline double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

[[gnu::cold]] bool is_being_debugged();

class Deadline {
 public:
  // This one never passes.
  Deadline() = default;
  // A negative time never passes, and 0 polls.
  explicit Deadline(double seconds)
      : seconds_(seconds),
        last_look_(seconds > 0 ? steady_seconds() : 0),
        end_(last_look_ + seconds) {}

  bool is_never() const { return seconds_ < 0; }

  // Gives at most `most`, and 0 once the deadline has passed.
  int32_t remaining_ms(int32_t most) const {
    if (seconds_ < 0) return most;
    if (seconds_ == 0) return 0;
    const double now = steady_seconds();
    const double gap = now - std::exchange(last_look_, now);
    if (gap > kLeastStop && is_being_debugged()) end_ += gap;
    const double left = std::ceil((end_ - now) * 1e3);
    return static_cast<int32_t>(std::clamp<double>(left, 0, most));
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
  // A wait looks at its deadline many times a second. Under a debugger, a gap of this many seconds
  // was spent at a breakpoint, and does not count.
  static constexpr double kLeastStop = 0.5;

  double seconds_ = -1;
  mutable double last_look_ = 0;
  mutable double end_ = 0;
};

}  // namespace ascendrt
