// One group of cores waiting for another, and the marks between the kernels of a fused launch.
// Included on demand for: GroupBarrier WaitPreTaskEnd SetNextTaskStart
#pragma once

#include "ascendrt/sync/cross_core.h"

namespace AscendC {

enum class PipeMode : uint8_t { SCALAR_MODE, MTE3_MODE, MAX };

// Each arriving core counts its arrivals in the workspace, which starts as zeros.
template <PipeMode kMode>
class GroupBarrier {
  using Site = ascendrt::device::Site;
  static constexpr uint32_t kBytesPerCore = 512;
  static constexpr uint32_t kFlagsPerCore = kBytesPerCore / ONE_BLK_SIZE;

 public:
  GroupBarrier(uint8_t* workspace, uint32_t arriving, uint32_t waiting)
      : counts_(reinterpret_cast<int32_t*>(workspace)), arriving_(arriving), waiting_(waiting) {}

  ASCENDRT_OUTLINED void Arrive(uint32_t index, Site site = {}) {
    using namespace ascendrt::device;
    if (!on_vector_core()) return;
    if (index >= arriving_) fault(site, "Arrive: index %u in a group of %u", index, arriving_);
    order_pipes(PIPE_ALL, PIPE_ALL);
    __atomic_add_fetch(flag_of(counts_, index * kFlagsPerCore, site), 1, __ATOMIC_RELEASE);
  }

  ASCENDRT_OUTLINED void Wait(uint32_t index, Site site = {}) {
    using namespace ascendrt::device;
    if (!on_vector_core()) return;
    if (index >= waiting_) fault(site, "Wait: index %u in a group of %u", index, waiting_);
    const auto has_arrived = [round = ++round_](int32_t seen) { return seen >= round; };
    for (uint32_t core = 0; core < arriving_; ++core) {
      await_flag(counts_, core * kFlagsPerCore, site, has_arrived);
    }
    order_pipes(PIPE_ALL, PIPE_ALL);
  }

  uint64_t GetWorkspaceLen() const {
    return uint64_t{arriving_ > waiting_ ? arriving_ : waiting_} * kBytesPerCore;
  }

 private:
  int32_t* counts_;
  uint32_t arriving_;
  uint32_t waiting_;
  int32_t round_ = 0;
};

// These let a kernel overlap its neighbours on a stream. Here it always runs after the last ends.
inline void WaitPreTaskEnd() {}
template <pipe_t kVectorPipe = PIPE_MTE3, pipe_t kCubePipe = PIPE_FIX>
void SetNextTaskStart() {}

}  // namespace AscendC
