// Synchronisation between the blocks of a launch, and the cache calls that go with it.
#pragma once

#include "ascendrt/memory/tensor.h"
#include "ascendrt/sync/events.h"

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

// How many cores the workspace forms count, and this core's place among them. With kVectorOnly
// those are blocks.
template <bool kVectorOnly>
ASCENDRT_INLINE int64_t sync_count() {
  return block_num * (kVectorOnly ? 1 : get_subblockdim());
}
template <bool kVectorOnly>
ASCENDRT_INLINE int64_t sync_index() {
  return kVectorOnly ? int64_t{block_idx} : AscendC::GetBlockIdx();
}

// A barrier among the first `cores` of `all`: each counts its own arrivals, and waits for the rest.
ASCENDRT_OUTLINED void sync_first(int32_t* workspace, int64_t index, int64_t cores, int64_t all,
                                  Site site) {
  if (cores < 0 || cores > all) {
    fault(site, "SyncAll is to wait for %ld cores, but the launch has %ld blocks", cores, all);
  }
  const int32_t round = __atomic_add_fetch(flag_of(workspace, index, site), 1, __ATOMIC_ACQ_REL);
  for (int64_t other = 0; other < cores; ++other) {
    await_flag(workspace, other, site, [round](int32_t seen) { return seen >= round; });
  }
}

// Waits until a flag does not hold `value`, then stores that.
ASCENDRT_OUTLINED void flip_flag(int32_t* workspace, int64_t index, int32_t value, Site site) {
  if (!on_vector_core()) return;
  order_pipes(PIPE_ALL, PIPE_ALL);
  const auto is_opposite = [value](int32_t seen) { return seen == 1 - value; };
  __atomic_store_n(await_flag(workspace, index, site, is_opposite), value, __ATOMIC_RELEASE);
  order_pipes(PIPE_ALL, PIPE_ALL);
}

// The checker's name for the rounds that raise a flag on one kind of core: in all blocks, or in
// the caller's own.
ASCENDRT_INLINE uint32_t flag_channel(bool in_all_blocks, bool on_cube, uint32_t id) {
  return (in_all_blocks ? 0 : ascendrt_block->group + 1) << 8 | (on_cube ? 16 : 0) | id % 16;
}

ASCENDRT_OUTLINED void set_cross_core_flag(uint32_t mode, pipe_t pipe, uint32_t id, Site site) {
  signal_cores(flag_channel(mode == 0, kOnCube != (mode == 2), id), pipe, site);
  ascendrtKernelSetFlag(mode, id, site.file, site.line);
}

ASCENDRT_OUTLINED void wait_cross_core_flag(uint32_t id, Site site) {
  ascendrtKernelWaitFlag(id, site.file, site.line);
  observe_cores(flag_channel(true, kOnCube, id), site);
  observe_cores(flag_channel(false, kOnCube, id), site);
}

ASCENDRT_UNSEEN bool has_both_kinds() {
  return ascendrt_block->count != ascendrt_block->group_count;
}

// In a kernel with both kinds of core, SyncAll is made of flags 11 to 14, as on the chip.
ASCENDRT_OUTLINED void sync_all(bool each_kind_alone, Site site) {
  enum : uint32_t { kCubes = 11, kToCube, kToVectors, kOwnKind };
  order_pipes(PIPE_ALL, PIPE_ALL);
  if (!has_both_kinds()) return ascendrtKernelSyncAll(site.file, site.line);
  const pipe_t pipe = kOnCube ? PIPE_FIX : PIPE_MTE3;
  if (each_kind_alone) {
    set_cross_core_flag(0, pipe, kOwnKind, site);
    wait_cross_core_flag(kOwnKind, site);
  } else if (kOnCube) {
    wait_cross_core_flag(kToCube, site);
    set_cross_core_flag(0, pipe, kCubes, site);
    wait_cross_core_flag(kCubes, site);
    set_cross_core_flag(2, pipe, kToVectors, site);
  } else {
    set_cross_core_flag(2, pipe, kToCube, site);
    wait_cross_core_flag(kToVectors, site);
  }
}

}  // namespace ascendrt::device

namespace AscendC {

enum class CacheLine : uint8_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint8_t { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };
enum class MemDsbT : uint8_t { ALL, DDR, UB, SEQ };

template <bool kVectorOnly = true>
ASCENDRT_INLINE void SyncAll(ascendrt::device::Site site = {}) {
  ascendrt::device::sync_all(kVectorOnly, site);
}

template <bool kVectorOnly = true>
ASCENDRT_INLINE void SyncAll(const GlobalTensor<int32_t>& workspace,
                             const LocalTensor<int32_t>& /*scratch*/, int32_t cores = 0,
                             ascendrt::device::Site site = {}) {
  using namespace ascendrt::device;
  if (!on_vector_core()) return;
  order_pipes(PIPE_ALL, PIPE_ALL);
  const int64_t all = sync_count<kVectorOnly>();
  if ((cores == 0 || cores == all) && !has_both_kinds()) {
    return ascendrtKernelSoftSyncAll(site.file, site.line);
  }
  sync_first(workspace.address_, sync_index<kVectorOnly>(), cores == 0 ? all : cores, all, site);
}

// Mode 0 joins all cores of the caller's kind, mode 1 the vector cores of a block, and mode 2 a
// block's cube core with its vector cores.
template <uint8_t kMode, pipe_t kPipe>
ASCENDRT_INLINE void CrossCoreSetFlag(uint16_t id, ascendrt::device::Site site = {}) {
  static_assert(kMode <= 2, "CrossCoreSetFlag takes modes 0 to 2 on the chip");
  if constexpr (kMode != 0) {
    ascendrt::device::mark_vector_work();
    ascendrt::device::mark_cube_work();
  }
  ascendrt::device::set_cross_core_flag(kMode, kPipe, id % 16, site);
}

template <uint8_t kMode = 0, pipe_t kPipe = PIPE_S>
ASCENDRT_INLINE void CrossCoreWaitFlag(uint16_t id, ascendrt::device::Site site = {}) {
  ascendrt::device::wait_cross_core_flag(id % 16, site);
}

// The older names, for the flags between a block's cube core and its vector cores.
template <pipe_t kPipe>
ASCENDRT_INLINE void NotifyEvent(uint16_t id, ascendrt::device::Site site = {}) {
  CrossCoreSetFlag<2, kPipe>(id, site);
}

template <pipe_t kPipe = PIPE_S>
ASCENDRT_INLINE void WaitEvent(uint16_t id, ascendrt::device::Site site = {}) {
  CrossCoreWaitFlag(id, site);
}

// The host device's barriers need no address.
inline void SetSyncBaseAddr(uint64_t /*address*/) {}

template <bool kVectorOnly = true>
ASCENDRT_INLINE void IBSet(const GlobalTensor<int32_t>& workspace,
                           const LocalTensor<int32_t>& /*scratch*/, int32_t block, int32_t event,
                           ascendrt::device::Site site = {}) {
  flip_flag(workspace.address_, event * ascendrt::device::sync_count<kVectorOnly>() + block, 1,
            site);
}

template <bool kVectorOnly = true>
ASCENDRT_INLINE void IBWait(const GlobalTensor<int32_t>& workspace,
                            const LocalTensor<int32_t>& /*scratch*/, int32_t block, int32_t event,
                            ascendrt::device::Site site = {}) {
  flip_flag(workspace.address_, event * ascendrt::device::sync_count<kVectorOnly>() + block, 0,
            site);
}

// These three make the blocks take turns, in order. Each counts its turns in the workspace.
ASCENDRT_OUTLINED void InitDetermineComputeWorkspace(const GlobalTensor<int32_t>& workspace,
                                                     const LocalTensor<int32_t>& /*scratch*/,
                                                     ascendrt::device::Site site = {}) {
  if (!ascendrt::device::on_vector_core()) return;
  int32_t* turns = workspace.address_ + GetBlockIdx() * (ONE_BLK_SIZE / sizeof(int32_t));
  ascendrt::device::report(turns, sizeof *turns, ASCENDRT_ACCESS_WRITE, site);
  __atomic_store_n(turns, 0, __ATOMIC_RELAXED);
  if (ascendrt::device::has_both_kinds()) return SyncAll(site);
  ascendrtKernelSoftSyncAll(site.file, site.line);
}

ASCENDRT_OUTLINED void WaitPreBlock(const GlobalTensor<int32_t>& workspace,
                                    const LocalTensor<int32_t>& /*scratch*/,
                                    ascendrt::device::Site site = {}) {
  if (!ascendrt::device::on_vector_core()) return;
  pipe_barrier(PIPE_ALL);
  if (GetBlockIdx() == 0) return;
  const int32_t turns =
      __atomic_load_n(flag_of(workspace.address_, GetBlockIdx(), site), __ATOMIC_RELAXED);
  await_flag(workspace.address_, GetBlockIdx() - 1, site,
             [turns](int32_t seen) { return seen > turns; });
  pipe_barrier(PIPE_ALL);
}

ASCENDRT_OUTLINED void NotifyNextBlock(const GlobalTensor<int32_t>& workspace,
                                       const LocalTensor<int32_t>& /*scratch*/,
                                       ascendrt::device::Site site = {}) {
  if (!ascendrt::device::on_vector_core()) return;
  pipe_barrier(PIPE_ALL);
  __atomic_add_fetch(flag_of(workspace.address_, GetBlockIdx(), site), 1, __ATOMIC_RELEASE);
}

template <MemDsbT kMemory>
ASCENDRT_OUTLINED void DataSyncBarrier() {
  __sync_synchronize();
}

// The CPU's caches are coherent, so this only orders accesses, and lets a polling block yield.
template <class T, CacheLine kExtent, DcciDst kWhich = DcciDst::CACHELINE_OUT>
ASCENDRT_INLINE void DataCacheCleanAndInvalid(const GlobalTensor<T>& tensor,
                                              ascendrt::device::Site site = {}) {
  const bool is_one_line = kExtent == CacheLine::SINGLE_CACHE_LINE;
  ascendrt::device::flush_scalar_cache(is_one_line ? tensor.address_ : nullptr, site);
  DataSyncBarrier<MemDsbT::ALL>();
  ascendrt::device::poll();
}

template <class T, CacheLine kExtent, DcciDst kWhich = DcciDst::CACHELINE_UB>
void DataCacheCleanAndInvalid(const LocalTensor<T>& /*tensor*/) {}

template <class T>
void DataCachePreload(const GlobalTensor<uint64_t>& /*tensor*/, T /*offset*/) {}

inline void ICachePreLoad(int64_t /*length*/) {}

// The ids of SyncAll's flags, which kernels use for barriers of their own.
constexpr uint16_t SYNC_AIC_FLAG = 11, SYNC_AIV_FLAG = 12;
constexpr uint16_t SYNC_AIC_AIV_FLAG = 13, SYNC_AIV_ONLY_ALL = 14;

}  // namespace AscendC

// The raw forms. A message is 1 | mode << 4 | id << 8.
ASCENDRT_INLINE void ffts_cross_core_sync(pipe_t pipe, uint64_t message,
                                          ascendrt::device::Site site = {}) {
  ascendrt::device::set_cross_core_flag(message >> 4 & 3, pipe, message >> 8 & 15, site);
}
ASCENDRT_INLINE void wait_flag_dev(int64_t id, ascendrt::device::Site site = {}) {
  AscendC::CrossCoreWaitFlag(id, site);
}
inline void set_ffts_base_addr(uint64_t /*address*/) {}
inline void icache_preload(int64_t /*length*/) {}
