// TPipe and TBufPool, which share the unified buffer out among queues.
#pragma once

#include "ascendrt/memory/queue.h"
#include "ascendrt/sync/events.h"

namespace ascendrt::device {

// A stretch of the unified buffer that is handed out from its start.
struct Region {
  uint32_t begin = 0;
  uint32_t next = 0;
  uint32_t end = 0;
  uint32_t slots_used = 0;
};

ASCENDRT_OUTLINED uint32_t carve(Region& region, uint64_t bytes, const Call& call) {
  if (bytes > region.end - region.next) {
    const bool whole = region.end - region.begin == ascendrt_block->unified_bytes;
    fault(call.site, "%s asks for %lu bytes, but only %u are left of %s %u KiB%s", call.name, bytes,
          region.end - region.next, whole ? "the" : "its pool's",
          (region.end - region.begin) / 1024, whole ? " unified buffer" : "");
  }
  region.next += bytes;
  return region.next - bytes;
}

ASCENDRT_OUTLINED void carve_buffers(Region& region, Slot* slots, uint32_t slot_count,
                                     Buffers& buffers, uint32_t count, uint32_t bytes,
                                     Slot::State state, Site site) {
  if (count == 0) fault(site, "InitBuffer needs at least one buffer");
  const uint64_t each = whole_blocks(bytes);
  uint32_t offset = carve(region, each * count, {"InitBuffer", site});
  if (count > slot_count - region.slots_used) {
    fault(site, "InitBuffer makes %u buffers in all, but there can be only %u",
          region.slots_used + count, slot_count);
  }
  buffers = {slots + region.slots_used, count};
  for (; count != 0; --count, offset += each, compiler_fence()) {
    slots[region.slots_used++] = {offset, static_cast<uint32_t>(each), 0, state};
  }
}

template <uint32_t kSlots>
class Pool {
 public:
  template <class Queue>
  ASCENDRT_INLINE bool InitBuffer(Queue& queue, uint8_t count, uint32_t bytes, Site site = {}) {
    carve_buffers(region_, slots_, kSlots, queue.buffers_, count, bytes, Slot::kFree, site);
    return true;
  }
  template <TPosition kPosition>
  ASCENDRT_INLINE bool InitBuffer(AscendC::TBuf<kPosition>& buffer, uint32_t bytes,
                                  Site site = {}) {
    carve_buffers(region_, slots_, kSlots, buffer.buffers_, 1, bytes, Slot::kScratch, site);
    return true;
  }

  template <class Inner>
  bool InitBufPool(Inner& inner, uint32_t bytes, Site site = {}) {
    const uint32_t begin = carve(region_, whole_blocks(bytes), {"InitBufPool", site});
    inner.region_ = {begin, begin, region_.next};
    return true;
  }
  // `inner` lies over `shared`, and takes no memory of its own.
  template <class Inner, class Shared, class = decltype(Shared::region_)>
  bool InitBufPool(Inner& inner, uint32_t bytes, const Shared& shared, Site site = {}) {
    Region lent = {shared.region_.begin, shared.region_.begin, shared.region_.end};
    carve(lent, whole_blocks(bytes), {"InitBufPool", site});
    inner.region_ = {lent.begin, lent.begin, lent.next};
    return true;
  }

  ASCENDRT_INLINE void Reset() { region_ = {region_.begin, region_.begin, region_.end}; }

  Region region_;

 private:
  Slot slots_[kSlots];
};

}  // namespace ascendrt::device

namespace AscendC {

template <TPosition kPosition, uint32_t kBuffers = 4>
class TBufPool : public ascendrt::device::Pool<kBuffers> {
  static_assert(ascendrt::device::is_unified(kPosition),
                "the cube core's buffers are not supported");
};

class TPipe : public ascendrt::device::Pool<64> {
  using Site = ascendrt::device::Site;

 public:
  ASCENDRT_INLINE TPipe() { Init(); }

  ASCENDRT_UNSEEN void Init() {
    region_ = {0, 0, ascendrt_block->unified_bytes};
    ascendrt::device::core().pipe = this;
    InitSocState();
  }
  void Destroy() { Reset(); }
  void DestroyWithoutPipeAll() { Reset(); }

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
};

ASCENDRT_UNSEEN TPipe* GetTPipePtr() { return ascendrt::device::core().pipe; }

}  // namespace AscendC

using AscendC::GetTPipePtr;
