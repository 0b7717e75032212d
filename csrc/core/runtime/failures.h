// What went wrong on one stream and has not been reported yet.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

#include "driver/status.h"

namespace ascendrt {

class Failures {
 public:
  // Under the stream's submission lock. `kernel` lives for ever.
  void note_launch(const char* kernel) {
    const uint64_t count = launch_count_.load(std::memory_order_relaxed);
    launches_[count % launches_.size()].store(kernel, std::memory_order_release);
    launch_count_.store(count + 1, std::memory_order_release);
  }

  // Read before a wait, and given to launches_ended() after it.
  uint64_t launch_count() const { return launch_count_.load(std::memory_order_acquire); }
  void launches_ended(uint64_t count) { first_launch_.store(count, std::memory_order_relaxed); }

  // Names those launches, as "a, b (3 times)". It is empty if there were none.
  std::string recent_launches(std::vector<std::string>* names = nullptr) const;

  void keep(Error error);

  // Keeps a device fault, with the launches since the last wait.
  void keep_fault(Error error);

  bool empty() const { return !any_.load(std::memory_order_acquire); }

  // Reports the oldest, once.
  Status take() { return empty() ? kOk : take_oldest(); }

  // Warns of those that no warning has named yet. They can still be taken.
  void warn_of_all();

  // Adds the payload of each kept error that has one.
  void list_payloads(std::vector<const void*>* payloads);

  void clear();

 private:
  struct Kept {
    Error error;
    bool warned = false;
  };

  Status take_oldest();

  std::array<std::atomic<const char*>, 64> launches_{};
  std::atomic<uint64_t> launch_count_{0};
  std::atomic<uint64_t> first_launch_{0};

  std::atomic<bool> any_{false};
  std::mutex mutex_;  // a leaf: no payload is dropped under it
  std::deque<Kept> kept_;
  uint64_t left_out_ = 0;
};

}  // namespace ascendrt
