// The cross-core flags of one launch. Each core has a counter for each id, which a round raises:
// a round is complete once every core that takes part in it has set the id.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "abi/kernel_abi.h"

namespace ascendrt::host {

// The cores of a launch are numbered block by block, and a block's cube core comes first.
inline uint32_t cores_per_block(const AscendrtKernel& kernel) { return kernel.vector_cores + 1; }

class CrossCoreFlags {
 public:
  static constexpr uint32_t kIds = 16;
  static constexpr uint32_t kModes = 3;
  static constexpr uint8_t kFull = 15;

  // The result of an attempt. One that fails is worth repeating once version() has moved on.
  struct Attempt {
    bool succeeded;
    uint64_t version;
    uint32_t stalled;  // how many cores have failed at this version
  };

  // `failed_at` is the version of this core's last failure. A set fails while the round that it
  // would complete has a full counter to raise.
  Attempt set(const AscendrtBlock& core, uint32_t mode, uint32_t id, uint64_t failed_at);
  Attempt wait(const AscendrtBlock& core, uint32_t id, uint64_t failed_at);

  uint64_t version() const { return version_.load(std::memory_order_acquire); }
  // These two are for the leader, while no core runs.
  bool is_used() const { return !cores_.empty(); }
  void clear() {
    cores_.clear();
    stalled_ = 0;
  }

 private:
  struct Core {
    uint8_t counters[kIds];
    uint32_t sets[kModes][kIds];  // that no round has spent yet
  };

  Attempt conclude(bool succeeded, uint64_t failed_at);

  std::mutex lock_;
  std::vector<Core> cores_;
  std::atomic<uint64_t> version_{1};
  uint32_t stalled_ = 0;
};

}  // namespace ascendrt::host
