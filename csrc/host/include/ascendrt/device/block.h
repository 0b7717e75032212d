// One block of a launch: its place in the grid, and the registers of the core that runs it.
#pragma once

#include "ascendrt/device/support.h"

namespace AscendC {
class TPipe;
}  // namespace AscendC

namespace ascendrt::device {

enum class Atomic : uint8_t { kNone, kAdd, kMax, kMin };

// Made around each block's call. A fault jumps past it, so it must own nothing.
class BlockScope {
 public:
  ASCENDRT_INLINE BlockScope() { ascendrt_block->state = this; }
  BlockScope(const BlockScope&) = delete;
  BlockScope& operator=(const BlockScope&) = delete;

  AscendC::TPipe* pipe = nullptr;
  Atomic atomic = Atomic::kNone;
};

ASCENDRT_INLINE BlockScope& core() { return *static_cast<BlockScope*>(ascendrt_block->state); }

// block_idx and block_num are objects, not macros, because kernels also use them as local names.
template <uint32_t AscendrtBlock::* kField>
struct BlockVariable {
  ASCENDRT_INLINE operator int64_t() const { return ascendrt_block->*kField; }
};

}  // namespace ascendrt::device

inline constexpr ascendrt::device::BlockVariable<&AscendrtBlock::index> block_idx{};
inline constexpr ascendrt::device::BlockVariable<&AscendrtBlock::count> block_num{};

namespace AscendC {

ASCENDRT_INLINE int64_t GetBlockIdx() { return block_idx; }
ASCENDRT_INLINE int64_t GetBlockNum() { return block_num; }

[[noreturn]] ASCENDRT_INLINE void Trap(ascendrt::device::Site site = {}) {
  ascendrtKernelFault(site.file, site.line, "the kernel called Trap()");
}

template <bool isAIVOnly = true>
ASCENDRT_INLINE void SyncAll(ascendrt::device::Site site = {}) {
  ascendrtKernelSyncAll(site.file, site.line);
}

}  // namespace AscendC
