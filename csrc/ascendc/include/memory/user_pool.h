// A pool whose class is the user's own, and places its buffers as it likes.
// Included on demand for: EXTERN_IMPL_BUFPOOL
#pragma once

#include "ascendrt/memory/pipe.h"

namespace ascendrt::device {

ASCENDRT_OUTLINED void place_buffer(Slot& slot, Local at, uint32_t bytes, Slot::State state,
                                    [[maybe_unused]] Site site) {
  const uint32_t buffer = ASCENDRT_NOTE(Buffer, at, bytes, site);
  slot = {static_cast<uint32_t>(at.offset), bytes, 0, buffer, {}, {}, state};
}

}  // namespace ascendrt::device

#define EXTERN_IMPL_BUFPOOL(Pool, position, slot_count)                                          \
 public:                                                                                         \
  static constexpr AscendC::Hardware kMemory = ascendrt::device::memory_of(position);            \
  void Init() { state_ = {}; }                                                                   \
  void Reset() { ascendrt::device::reset_pool(state_, slots_); }                                 \
  AscendC::TBufHandle GetBufHandle(uint8_t index, ascendrt::device::Site site = {}) {            \
    if (index >= (slot_count)) ascendrt::device::fault(site, #Pool " has no more buffers");      \
    return reinterpret_cast<AscendC::TBufHandle>(slots_ + index);                                \
  }                                                                                              \
  uint32_t GetCurAddr() { return region(kMemory).next; }                                         \
  void SetCurAddr(uint32_t address) { region(kMemory).next = address; }                          \
  uint8_t GetCurBufSize() { return state_.slots_used; }                                          \
  void SetCurBufSize(uint8_t count) { state_.slots_used = count; }                               \
  ascendrt::device::Region& region(AscendC::Hardware memory) {                                   \
    return state_.regions[ascendrt::device::index_of(memory)];                                   \
  }                                                                                              \
  static void place(AscendC::TBufHandle first, uint32_t index, uint32_t address, uint32_t bytes, \
                    ascendrt::device::Slot::State state, ascendrt::device::Site site) {          \
    ascendrt::device::place_buffer(reinterpret_cast<ascendrt::device::Slot*>(first)[index],      \
                                   {address, kMemory}, bytes, state, site);                      \
  }                                                                                              \
  ascendrt::device::PoolState state_;                                                            \
  ascendrt::device::Slot slots_[slot_count]
