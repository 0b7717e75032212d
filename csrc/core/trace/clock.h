// The tracer's clock. Reading the system's twice would be a fifth of a launch on the host device,
// so where it is safe the processor's counter is read, and turned into nanoseconds afterwards.
#pragma once

#include <atomic>
#include <cstdint>

namespace ascendrt::trace {

// Set before a process's first log is made or opened, and never changed after that.
extern std::atomic<bool> uses_cycle_counter;

// Whether the system itself keeps time by that counter, so that it agrees between processors.
bool cycle_counter_is_steady();

int64_t monotonic_ns();

// In ticks, on a clock that all processes share.
inline int64_t now() {
#if defined(__x86_64__)
  if (uses_cycle_counter.load(std::memory_order_relaxed)) {
    return static_cast<int64_t>(__builtin_ia32_rdtsc());
  }
#endif
  return monotonic_ns();
}

// One moment on both clocks.
struct Moment {
  int64_t ticks = 0;
  int64_t ns = 0;

  static Moment take();

  // The length of a tick, measured from this moment until now.
  double tick_ns() const;
};

}  // namespace ascendrt::trace
