// Clocks, spinning, futexes and threads.
#pragma once

#include <sched.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <ctime>

namespace ascendrt::host {

using Nanos = int64_t;
constexpr Nanos kMicrosecond = 1000;
constexpr Nanos kMillisecond = 1000 * kMicrosecond;
constexpr Nanos kSecond = 1000 * kMillisecond;
constexpr Nanos kNever = INT64_MAX;

// Data that different threads write is this far apart: CPUs fetch cache lines in pairs.
constexpr size_t kApart = 128;

constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr auto kAcquire = std::memory_order_acquire;
constexpr auto kRelease = std::memory_order_release;

inline Nanos now() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

inline Nanos deadline_after(Nanos timeout) { return timeout == kNever ? kNever : now() + timeout; }

inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

inline void prefetch_for_write(const void* address) {
#if defined(__x86_64__)
  // The builtin would fetch for reading, unless the whole build were for newer CPUs.
  asm volatile("prefetchw %0" : : "m"(*static_cast<const char*>(address)));
#else
  __builtin_prefetch(address, 1);
#endif
}

// Polls `ready` for about `budget`. A short wait never reads the clock.
template <class Ready>
bool spin_until(Ready ready, Nanos budget) {
  for (Nanos deadline = 0;;) {
    for (int i = 0; i < 64; ++i) {
      if (ready()) return true;
      relax();
    }
    const Nanos time = now();
    if (deadline == 0) deadline = time + budget;
    if (time >= deadline) return false;
  }
}

void sleep_for(Nanos duration);
// Sleeps while `word` holds `seen`. May return early.
void futex_wait(std::atomic<uint32_t>& word, uint32_t seen, Nanos deadline = kNever);
void futex_wake(std::atomic<uint32_t>& word);

// For short sections on the launch path. Unlocking is a plain store, so it does not wait for the
// section's own stores to reach other cores.
class SpinLock {
 public:
  void lock() {
    if (held_.exchange(true, kAcquire)) contend();
  }
  void unlock() { held_.store(false, kRelease); }

 private:
  void contend();
  std::atomic<bool> held_{false};
};

// Starts a detached thread that has every signal blocked.
bool start_thread(const char* name, void* (*body)(void*), void* argument);

// The number of CPUs that the process may use.
unsigned usable_cpus();

}  // namespace ascendrt::host
