// A lock for sections of a few instructions that never block.
#pragma once

#include <sched.h>

#include <atomic>

namespace ascendrt {

class SpinLock {
 public:
  bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
  void lock() {
    while (!try_lock()) sched_yield();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_{false};
};

}  // namespace ascendrt
