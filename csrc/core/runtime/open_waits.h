// The runtime gives a stream's fault to one wait only. Until the thread that got it has kept it,
// another thread's wait would find the stream done and clean. So waits say when they are under way.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/spin_lock.h"

namespace ascendrt {

class OpenWaits {
 public:
  // One call of the runtime's wait, and the keeping of what it gives. No user code runs in it.
  class Wait {
   public:
    explicit Wait(OpenWaits& all) : all_(all) {}
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;
    ~Wait() { end(); }

    // `target` is the number of the stream's latest submission.
    void begin(uint64_t target) {
      const std::lock_guard lock(all_.lock_);
      ticket_ = ++all_.last_ticket_;
      all_.open_.push_back({ticket_, target});
      all_.count_.store(all_.open_.size(), std::memory_order_release);
    }

    void end() {
      if (ticket_ == 0) return;
      const std::lock_guard lock(all_.lock_);
      const auto is_own = [this](const Open& wait) { return wait.ticket == ticket_; };
      all_.open_.erase(std::find_if(all_.open_.begin(), all_.open_.end(), is_own));
      all_.count_.store(all_.open_.size(), std::memory_order_release);
      ticket_ = 0;
    }

   private:
    OpenWaits& all_;
    uint64_t ticket_ = 0;
  };

  bool any() const { return count_.load(std::memory_order_acquire) != 0; }

  // Until those that are open now, and are for no more than `completed`, have ended. They are on
  // their way out. One for later work has been given nothing yet.
  void let_finish(uint64_t completed) {
    std::unique_lock lock(lock_);
    const auto is_leaving = [last = last_ticket_, completed](const Open& wait) {
      return wait.ticket <= last && wait.target <= completed;
    };
    while (std::any_of(open_.begin(), open_.end(), is_leaving)) {
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::microseconds(1));
      lock.lock();
    }
  }

 private:
  struct Open {
    uint64_t ticket;
    uint64_t target;
  };

  SpinLock lock_;  // a leaf
  std::vector<Open> open_;
  std::atomic<size_t> count_{0};
  uint64_t last_ticket_ = 0;
};

}  // namespace ascendrt
