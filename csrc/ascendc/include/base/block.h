// One block of a launch: its place in the grid, and the registers of the core that runs it.
#pragma once

#include "ascendrt/base/call.h"
#include "ascendrt/base/sides.h"

namespace AscendC {
class TPipe;
}  // namespace AscendC

namespace ascendrt::device {

// One bit for each element of a repeat.
__extension__ using Bits = unsigned __int128;

enum class Atomic : uint8_t { kNone, kAdd, kMax, kMin };
using AtomicLoop = void (*)(Atomic operation, uint8_t* global, const uint8_t* local, size_t bytes,
                            const Call& call);

// By source pipe, then destination pipe.
struct EventTable {
  static constexpr int kPipes = PIPE_FIX + 1;
  static constexpr int kIds = 8;
  uint8_t pending[kPipes][kPipes][kIds];
  uint8_t allocated[kPipes][kPipes];  // one bit for each id that AllocEventID gave out
  uint8_t taken[kPipes][kPipes];      // those, and the ids that queues hold
};

#ifdef ASCENDRT_NO_AUTO_SYNC
constexpr bool kAutoSync = false;
#else
constexpr bool kAutoSync = true;
#endif
constexpr int kMemories = static_cast<int>(Hardware::MAX);

// Made around each block's call. A fault jumps past it, so it must own nothing.
class BlockScope {
 public:
  ASCENDRT_UNSEEN BlockScope() {
    ascendrt_block->state = this;
    has_large_allocations = ASCENDRT_NOTE(Begin, kAutoSync);
  }
  ASCENDRT_INLINE ~BlockScope() { ASCENDRT_NOTE(End); }
  BlockScope(const BlockScope&) = delete;
  BlockScope& operator=(const BlockScope&) = delete;

  ASCENDRT_INLINE void reset_mask() {
    mask = ~Bits{0};
    set_counting(false, {});
  }
  ASCENDRT_INLINE void set_counting(bool on, Site site) {
    if (on || counting) ASCENDRT_NOTE(Mode, ASCENDRT_MODE_COUNTER, on, site);
    counting = on;
  }
  ASCENDRT_INLINE void set_atomic(Atomic operation, Site site) {
    ASCENDRT_NOTE(Mode, ASCENDRT_MODE_ATOMIC, operation != Atomic::kNone, site);
    atomic = operation;
  }

  // Fields that start with the same bits lie together, so that a few wide stores set them all.
  Bits mask = ~Bits{0};
  uint64_t pad_value = ~uint64_t{0};
  int32_t undefined_sum_at = -1;  // for the checker: where `accumulator` lies, if it is undefined
  float dequantize_scale = 1;
  Bits comparison = 0;
  AscendC::TPipe* pipe = nullptr;
  uint8_t* system_workspace = nullptr;
  AtomicLoop atomic_loop = nullptr;
  const void* last_small_read = nullptr;
  uint64_t kept_count = 0;
  uint32_t local_ready[kMemories] = {};  // a memory holds this block's data, or junk, up to here
  float accumulator = 0;
  uint32_t accumulator_bits = 0;  // in the type that was summed
  uint32_t polls = 0;
  uint32_t reads = 0;
  Atomic atomic = Atomic::kNone;
  bool counting = false;  // the mask is a count of elements, not one bit for each
  bool events_ready = false;
  bool cube_ready = false;
  bool has_large_allocations;      // for the checker: a 32-bit offset may not span one of them
  uint8_t* local_base[kMemories];  // set once any of it is ready
  EventTable events;               // cleared at its first use
  alignas(8) uint8_t cube_registers[80];  // CubeRegisters, made at their first use
};

ASCENDRT_UNSEEN BlockScope& core() { return *static_cast<BlockScope*>(ascendrt_block->state); }

// These two add to the counts that the tuner shows.
ASCENDRT_UNSEEN void count_moved(Hardware from, Hardware to, uint64_t bytes) {
  if (AscendrtCounts* counts = ascendrt_block->counts) {
    __atomic_fetch_add(&counts->moved_bytes[static_cast<int>(from)][static_cast<int>(to)], bytes,
                       __ATOMIC_RELAXED);
  }
}
ASCENDRT_UNSEEN void count_multiply_adds(uint64_t count) {
  if (AscendrtCounts* counts = ascendrt_block->counts) {
    __atomic_fetch_add(&counts->multiply_adds, count, __ATOMIC_RELAXED);
  }
}

// block_idx and block_num are objects, not macros, because kernels also use them as local names.
template <uint32_t AscendrtBlock::* kField>
struct BlockVariable {
  ASCENDRT_UNSEEN operator int64_t() const { return ascendrt_block->*kField; }
};

// Under a name of ours, so that <time.h> need not be included.
int read_clock(int clock, int64_t* seconds_and_nanoseconds) __asm__("clock_gettime");

}  // namespace ascendrt::device

constexpr ascendrt::device::BlockVariable<&AscendrtBlock::group> block_idx{};
constexpr ascendrt::device::BlockVariable<&AscendrtBlock::group_count> block_num{};

ASCENDRT_INLINE int64_t get_block_idx() { return block_idx; }
ASCENDRT_INLINE int64_t get_block_num() { return block_num; }
ASCENDRT_UNSEEN int64_t get_subblockid() { return ascendrt_block->sub_index; }
ASCENDRT_UNSEEN int64_t get_subblockdim() { return ascendrt_block->sub_count; }

namespace AscendC {

// It counts the cores of the caller's kind, whereas block_idx and GetBlockNum count blocks.
ASCENDRT_INLINE int64_t GetBlockIdx() { return block_idx * get_subblockdim() + get_subblockid(); }
ASCENDRT_INLINE int64_t GetBlockNum() { return block_num; }
ASCENDRT_INLINE int64_t GetSubBlockIdx() { return get_subblockid(); }
ASCENDRT_INLINE int64_t GetSubBlockNum() { return get_subblockdim(); }
ASCENDRT_INLINE int64_t GetTaskRatio() { return get_subblockdim(); }
ASCENDRT_INLINE int64_t GetTaskRation() { return GetTaskRatio(); }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
inline void GetArchVersion(uint32_t& version) { version = 220; }

// The chip's counter runs at 50 MHz.
ASCENDRT_OUTLINED int64_t GetSystemCycle() {
  constexpr int kMonotonic = 1;
  int64_t now[2];
  ascendrt::device::read_clock(kMonotonic, now);
  return now[0] * 50'000'000 + now[1] / 20;
}

ASCENDRT_UNSEEN void InitSocState() {
  ascendrt::device::core().reset_mask();
  ascendrt::device::core().set_atomic(ascendrt::device::Atomic::kNone, {});
}

[[noreturn]] ASCENDRT_INLINE void Trap(ascendrt::device::Site site = {}) {
  ascendrtKernelFault(site.file, site.line, "the kernel called Trap()");
}

}  // namespace AscendC
