// Runners, pooled by kernel.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "ops/runner.h"

namespace ascendrt {

struct RunnerUsage {
  size_t pooled = 0;
  size_t busy = 0;  // of those
  size_t unpooled = 0;
};

class RunnerPools {
 public:
  static constexpr size_t kSlots = 64;

  // The kernel's first free runner, which is built on first use. When all are busy, a private one.
  Runner* acquire(const Kernel& kernel, const LaunchConfig& config);
  void release(Runner* runner);

  RunnerUsage usage();

 private:
  struct Slot {
    std::unique_ptr<Runner> runner;
    bool busy = false;
  };

  Runner* take(const char* kernel);

  std::mutex mutex_;                                // a leaf
  std::map<const char*, std::vector<Slot>> pools_;  // by interned name
  RunnerUsage usage_;
};

}  // namespace ascendrt
