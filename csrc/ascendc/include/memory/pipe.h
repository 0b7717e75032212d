// TPipe and TBufPool, which share local memory out among queues.
#pragma once

#include "ascendrt/memory/queue.h"

namespace ascendrt::device {

// A stretch of a local memory that is handed out from its start.
struct Region {
  uint32_t begin = 0;
  uint32_t next = 0;
  uint32_t end = 0;
};

// What a TPipe and a TBufPool have in common.
struct PoolState {
  Region regions[kMemories];
  uint32_t slots_used = 0;
};

ASCENDRT_PREBUILT uint32_t carve(Region& region, Hardware memory, uint64_t bytes,
                                 const Call& call) {
  const bool whole = region.end - region.begin == capacity_of(memory);
  // The cube's memories are checked only at each access: libraries claim more than there is.
  if (region.next + bytes > region.end && (memory == Hardware::UB || !whole)) {
    fault(call.site, "%s asks for %lu bytes, but only %u are left of %s %u KiB%s%s", call.name,
          bytes, region.end - region.next, whole ? "the" : "its pool's",
          (region.end - region.begin) / 1024, whole ? " " : "",
          whole ? kMemoryNames[index_of(memory)] : "");
  }
  region.next += bytes;
  return region.next - bytes;
}

ASCENDRT_PREBUILT void carve_buffers(PoolState& pool, Hardware memory, Slot* slots,
                                     uint32_t slot_count, Buffers& buffers, uint32_t count,
                                     uint32_t bytes, Slot::State state, Site site) {
  if (count == 0) fault(site, "InitBuffer needs at least one buffer");
  const uint64_t each = whole_blocks(bytes);
  uint32_t offset =
      carve(pool.regions[index_of(memory)], memory, each * count, {"InitBuffer", site});
  if (count > slot_count - pool.slots_used) {
    fault(site, "InitBuffer makes %u buffers in all, but there can be only %u",
          pool.slots_used + count, slot_count);
  }
  events(0, site);
  buffers = {slots + pool.slots_used, count};
  for (; count != 0; --count, offset += each, compiler_fence()) {
    const uint32_t buffer = ASCENDRT_NOTE(Buffer, (Local{offset, memory}), each, site);
    slots[pool.slots_used++] = {offset, static_cast<uint32_t>(each), 0, buffer, {}, {}, state};
  }
}

ASCENDRT_PREBUILT void reserve_ids(Buffers& buffers, Route route) {
  const Route back{route.to, route.from};
  for (Slot* slot = buffers.slots; slot != buffers.slots + buffers.count; ++slot) {
    take_id(slot->filled, ids_of(route));
    take_id(slot->vacated, ids_of(back));
  }
}

ASCENDRT_PREBUILT void reset_pool(PoolState& pool, Slot* slots) {
  drain(slots, pool.slots_used);
  while (pool.slots_used != 0) slots[--pool.slots_used].filled.release_id();
  for (Region& region : pool.regions) region.next = region.begin;
}

// On a cube core, a TPipe keeps the first three M_MTE1 flags set for the matrix library.
constexpr Route kMatrixRoute{PIPE_M, PIPE_MTE1};
constexpr int32_t kMatrixFlags = 3;

ASCENDRT_PREBUILT void open_pipe(PoolState& pool, bool is_cube) {
  for (int memory = 0; memory < kMemories; ++memory) {
    pool.regions[memory] = {0, 0, capacity_of(static_cast<Hardware>(memory))};
  }
  pool.slots_used = 0;
  for (int32_t id = 0; is_cube && id < kMatrixFlags; ++id) {
    events(id, {}).allocated[PIPE_M][PIPE_MTE1] |= 1U << id;
    *ids_of(kMatrixRoute) |= 1U << id;
    raise_flag(kMatrixRoute, id, {}, ASCENDRT_FLAG_PRESET);
  }
}

ASCENDRT_PREBUILT void release_matrix_flags() {
  for (int32_t id = 0; id < kMatrixFlags; ++id) {
    if (events(id, {}).pending[PIPE_M][PIPE_MTE1][id] != 0) await_flag(kMatrixRoute, id, {});
    release_event(AscendC::HardEvent::M_MTE1, id, {});
  }
}

template <uint32_t kSlots>
class Pool {
 public:
  template <class Queue>
  ASCENDRT_INLINE bool InitBuffer(Queue& queue, uint8_t count, uint32_t bytes, Site site = {}) {
    carve_buffers(state_, memory_of(Queue::kHome), slots_, kSlots, queue.buffers_, count, bytes,
                  Slot::kFree, site);
    if constexpr (Queue::kKeepsIds) reserve_ids(queue.buffers_, Queue::kRoute);
    return true;
  }
  template <TPosition kPosition>
  ASCENDRT_INLINE bool InitBuffer(AscendC::TBuf<kPosition>& buffer, uint32_t bytes,
                                  Site site = {}) {
    carve_buffers(state_, memory_of(kPosition), slots_, kSlots, buffer.buffers_, 1, bytes,
                  Slot::kScratch, site);
    return true;
  }

  template <class Inner>
  bool InitBufPool(Inner& inner, uint32_t bytes, Site site = {}) {
    return lend(region(Inner::kMemory), inner, bytes, site);
  }
  // `inner` lies over `shared`, and takes no memory of its own.
  template <class Inner, class Shared, class = decltype(Shared::kMemory)>
  bool InitBufPool(Inner& inner, uint32_t bytes, const Shared& shared, Site site = {}) {
    Region lent = shared.state_.regions[index_of(Inner::kMemory)];
    lent.next = lent.begin;
    return lend(lent, inner, bytes, site);
  }

  ASCENDRT_INLINE void Reset() { reset_pool(state_, slots_); }

  ASCENDRT_INLINE Region& region(Hardware memory) { return state_.regions[index_of(memory)]; }

  PoolState state_;

 private:
  template <class Inner>
  static bool lend(Region& from, Inner& inner, uint32_t bytes, Site site) {
    const uint32_t begin = carve(from, Inner::kMemory, whole_blocks(bytes), {"InitBufPool", site});
    inner.region(Inner::kMemory) = {begin, begin, from.next};
    inner.state_.slots_used = 0;
    return true;
  }

  Slot slots_[kSlots];
};

}  // namespace ascendrt::device

namespace AscendC {

template <TPosition kPosition, uint32_t kBuffers = 4>
class TBufPool : public ascendrt::device::Pool<kBuffers> {
 public:
  static constexpr Hardware kMemory = ascendrt::device::memory_of(kPosition);
};

class TPipe : public ascendrt::device::Pool<64> {
  using Site = ascendrt::device::Site;

 public:
  ASCENDRT_INLINE TPipe() { Init(); }
  // A pipe in static storage outlives its block.
  ASCENDRT_UNSEEN ~TPipe() {
    if ((ascendrt::device::kChecked || g_coreType == AIC) && ascendrt_block != nullptr &&
        ascendrt_block->state != nullptr && is_open_) {
      Destroy();
    }
  }

  ASCENDRT_UNSEEN void Init() {
    open_pipe(state_, g_coreType == AIC && !is_open_);
    is_open_ = true;
    ascendrt::device::core().pipe = this;
    InitSocState();
  }
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): both names are the vendor's.
  ASCENDRT_INLINE void Reset() {
    Pool::Reset();
    InitSocState();
  }
  ASCENDRT_INLINE void Destroy() {
    DestroyWithoutPipeAll();
    pipe_barrier(PIPE_ALL);
  }
  ASCENDRT_UNSEEN void DestroyWithoutPipeAll() {
    Pool::Reset();
    if (g_coreType == AIC && is_open_) ascendrt::device::release_matrix_flags();
    is_open_ = false;
  }

  // Event ids belong to the core, so these work through the null pointer of a kernel with no pipe.
  static TEventID FetchEventID(HardEvent event, Site site = {}) {
    return ascendrt::device::first_free_event(event, false, site);
  }
  template <HardEvent kEvent>
  static TEventID FetchEventID(Site site = {}) {
    return FetchEventID(kEvent, site);
  }
  template <HardEvent kEvent>
  static TEventID AllocEventID(Site site = {}) {
    return ascendrt::device::first_free_event(kEvent, true, site);
  }
  template <HardEvent kEvent>
  static void ReleaseEventID(TEventID id, Site site = {}) {
    ascendrt::device::release_event(kEvent, id, site);
  }

 private:
  bool is_open_ = false;
};

ASCENDRT_UNSEEN TPipe* GetTPipePtr() { return ascendrt::device::core().pipe; }

}  // namespace AscendC

using AscendC::GetTPipePtr;
