#include "trace/clock.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include <string_view>

namespace ascendrt::trace {

std::atomic<bool> uses_cycle_counter{false};

bool cycle_counter_is_steady() {
  const int file = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                        O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  char name[8];
  const ssize_t length = read(file, name, sizeof(name));
  close(file);
  return length > 0 && std::string_view(name, length) == "tsc\n";
}

int64_t monotonic_ns() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

// The best of a few tries, as the thread can be put aside between two readings.
Moment Moment::take() {
  Moment best;
  int64_t narrowest = INT64_MAX;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const int64_t before = monotonic_ns();
    const int64_t ticks = now();
    const int64_t width = monotonic_ns() - before;
    if (width >= narrowest) continue;
    narrowest = width;
    best = {ticks, before + width / 2};
  }
  return best;
}

double Moment::tick_ns() const {
  if (!uses_cycle_counter.load()) return 1;
  const Moment later = take();
  return static_cast<double>(later.ns - ns) / static_cast<double>(later.ticks - ticks);
}

}  // namespace ascendrt::trace
