// The runtime's wait for a whole device, which covers streams that ascendrt has never seen.
//
// No call polls a device, and the timed wait discards the faults that it has collected when it
// expires. So a thread of ours makes the untimed call, and keeps a fault until somebody asks.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "runtime/deadline.h"
#include "runtime/failures.h"

namespace ascendrt {

// It is never destroyed once wait() has been called.
class DeviceWait {
 public:
  Status wait(aclrtContext context, const Deadline& deadline);

  // Faults that arrived after their wait had timed out or been interrupted.
  Failures& failures() { return failures_; }

 private:
  void serve(aclrtContext context);
  void run_round(aclrtContext context, std::unique_lock<std::mutex>& lock);

  Failures failures_;
  std::mutex mutex_;  // a leaf, for the members below
  std::condition_variable wanted_;
  std::condition_variable ended_;
  bool has_thread_ = false;
  std::atomic<uint64_t> requested_{0};  // These two may be read without the lock.
  std::atomic<uint64_t> finished_{0};
  double round_start_ = 0;  // 0 between rounds
  Error refusal_;           // why the latest round did not wait, if it did not
};

}  // namespace ascendrt
