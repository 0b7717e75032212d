// Synchronisation between the blocks of a launch, and the cache calls that go with it.
#pragma once

#include "ascendrt/memory/tensor.h"

namespace ascendrt::device {

// Each core has one block of int32 in a synchronisation workspace, and uses its first element.
ASCENDRT_INLINE int32_t* flag_of(int32_t* workspace, int64_t index, Site site) {
  int32_t* flag = workspace + index * (kBlockBytes / sizeof(int32_t));
  report(flag, sizeof *flag, ASCENDRT_ACCESS_ATOMIC, site);
  return flag;
}

// The checker is told again afterwards, as that is when the block has seen the others' work.
template <class Test>
ASCENDRT_OUTLINED int32_t* await_flag(int32_t* workspace, int64_t index, Site site, Test is_set) {
  const int32_t* flag = flag_of(workspace, index, site);
  while (!is_set(__atomic_load_n(flag, __ATOMIC_ACQUIRE))) ascendrtKernelYield();
  return flag_of(workspace, index, site);
}

// A barrier among the first `cores` blocks: each counts its own arrivals, and waits for the rest.
ASCENDRT_OUTLINED void sync_first(int32_t* workspace, int64_t cores, Site site) {
  if (cores < 0 || cores > block_num) {
    fault(site, "SyncAll is to wait for %ld cores, but the launch has %ld blocks", cores,
          int64_t{block_num});
  }
  const int32_t round =
      __atomic_add_fetch(flag_of(workspace, block_idx, site), 1, __ATOMIC_ACQ_REL);
  for (int64_t other = 0; other < cores; ++other) {
    await_flag(workspace, other, site, [round](int32_t seen) { return seen >= round; });
  }
}

// Waits until a flag does not hold `value`, then stores that.
ASCENDRT_OUTLINED void flip_flag(int32_t* workspace, int64_t block, int64_t event, int32_t value,
                                 Site site) {
  const auto is_opposite = [value](int32_t seen) { return seen == 1 - value; };
  int32_t* flag = await_flag(workspace, event * block_num + block, site, is_opposite);
  __atomic_store_n(flag, value, __ATOMIC_RELEASE);
}

ASCENDRT_OUTLINED void count_cross_core_flag(const Call& call, uint32_t id, bool set) {
  constexpr uint64_t kMost = 15;
  if (id > kMost) fault(call.site, "%s takes flag ids 0 to 15, not %u", call.name, id);
  const uint64_t one = uint64_t{1} << 4 * id;
  const uint64_t pending = core().cross_core_flags / one & kMost;
  if (set && pending == kMost) {
    fault(call.site, "%s(%u) overflows its counter: 15 are not yet awaited", call.name, id);
  }
  if (!set && pending == 0) {
    fault(call.site, "%s(%u) has no CrossCoreSetFlag before it, so the chip would wait for ever",
          call.name, id);
  }
  core().cross_core_flags += set ? one : -one;
}

}  // namespace ascendrt::device

namespace AscendC {

enum class CacheLine : uint8_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint8_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
enum class MemDsbT : uint8_t { ALL, DDR, UB, SEQ };

template <bool kVectorOnly = true>
ASCENDRT_INLINE void SyncAll(ascendrt::device::Site site = {}) {
  ascendrtKernelSyncAll(site.file, site.line);
}

template <bool kVectorOnly = true>
ASCENDRT_INLINE void SyncAll(const GlobalTensor<int32_t>& workspace,
                             const LocalTensor<int32_t>& /*scratch*/, int32_t cores = 0,
                             ascendrt::device::Site site = {}) {
  if (cores == 0 || cores == GetBlockNum()) return SyncAll(site);
  sync_first(workspace.address_, cores, site);
}

// Mode 0 is a barrier among all blocks, in two halves. Here they meet at the wait.
template <uint8_t kMode, pipe_t kPipe>
ASCENDRT_INLINE void CrossCoreSetFlag(uint16_t id, ascendrt::device::Site site = {}) {
  static_assert(kMode == 0,
                "CrossCoreSetFlag between the parts of one core (modes 1 and 2) is unsupported on "
                "the host device");
  ascendrt::device::count_cross_core_flag({"CrossCoreSetFlag", site}, id, true);
}

template <uint8_t kMode = 0, pipe_t kPipe = PIPE_S>
ASCENDRT_INLINE void CrossCoreWaitFlag(uint16_t id, ascendrt::device::Site site = {}) {
  ascendrt::device::count_cross_core_flag({"CrossCoreWaitFlag", site}, id, false);
  SyncAll(site);
}

// The host device's barriers need no address.
inline void SetSyncBaseAddr(uint64_t /*address*/) {}

template <bool kVectorOnly = true>
ASCENDRT_INLINE void IBSet(const GlobalTensor<int32_t>& workspace,
                           const LocalTensor<int32_t>& /*scratch*/, int32_t block, int32_t event,
                           ascendrt::device::Site site = {}) {
  flip_flag(workspace.address_, block, event, 1, site);
}

template <bool kVectorOnly = true>
ASCENDRT_INLINE void IBWait(const GlobalTensor<int32_t>& workspace,
                            const LocalTensor<int32_t>& /*scratch*/, int32_t block, int32_t event,
                            ascendrt::device::Site site = {}) {
  flip_flag(workspace.address_, block, event, 0, site);
}

// These three make the blocks take turns, in order. Each counts its turns in the workspace.
ASCENDRT_OUTLINED void InitDetermineComputeWorkspace(const GlobalTensor<int32_t>& workspace,
                                                     const LocalTensor<int32_t>& /*scratch*/,
                                                     ascendrt::device::Site site = {}) {
  __atomic_store_n(flag_of(workspace.address_, block_idx, site), 0, __ATOMIC_RELAXED);
  SyncAll(site);
}

ASCENDRT_OUTLINED void WaitPreBlock(const GlobalTensor<int32_t>& workspace,
                                    const LocalTensor<int32_t>& /*scratch*/,
                                    ascendrt::device::Site site = {}) {
  if (block_idx == 0) return;
  const int32_t turns =
      __atomic_load_n(flag_of(workspace.address_, block_idx, site), __ATOMIC_RELAXED);
  await_flag(workspace.address_, block_idx - 1, site,
             [turns](int32_t seen) { return seen > turns; });
}

ASCENDRT_OUTLINED void NotifyNextBlock(const GlobalTensor<int32_t>& workspace,
                                       const LocalTensor<int32_t>& /*scratch*/,
                                       ascendrt::device::Site site = {}) {
  __atomic_add_fetch(flag_of(workspace.address_, block_idx, site), 1, __ATOMIC_RELEASE);
}

template <MemDsbT kMemory>
ASCENDRT_OUTLINED void DataSyncBarrier() {
  __sync_synchronize();
}

// The CPU's caches are coherent, so this only orders accesses, and lets a polling block yield.
template <class T, CacheLine kExtent, DcciDst kWhich = DcciDst::CACHELINE_OUT>
ASCENDRT_INLINE void DataCacheCleanAndInvalid(const GlobalTensor<T>& /*tensor*/) {
  DataSyncBarrier<MemDsbT::ALL>();
  ascendrt::device::poll();
}

template <class T, CacheLine kExtent, DcciDst kWhich = DcciDst::CACHELINE_UB>
void DataCacheCleanAndInvalid(const LocalTensor<T>& /*tensor*/) {}

template <class T>
void DataCachePreload(const GlobalTensor<uint64_t>& /*tensor*/, T /*offset*/) {}

inline void ICachePreLoad(int64_t /*length*/) {}

}  // namespace AscendC
