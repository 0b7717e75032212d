// The shape that a kernel may attach to a local tensor. It is kept beside the tensors, by address,
// so that those of other kernels stay small.
// Included on demand for: [GS]etShapeInfo GetShapeSize
#pragma once

#include "ascendrt/base/debug.h"
#include "ascendrt/memory/tensor.h"

namespace ascendrt::device {

template <class Unused>
struct AttachedShapes {
  struct Entry {
    const void* block;
    uint64_t address;
    AscendC::ShapeInfo shape;
  };
  static constexpr uint32_t kKept = 64;

  // The newest entry is first, and the oldest is forgotten.
  ASCENDRT_OUTLINED static void set(uint64_t address, const AscendC::ShapeInfo& shape) {
    Entry* all = entries();
    const uint32_t replaced = smaller_of(find(address), kKept - 1);
    move_bytes(reinterpret_cast<uint8_t*>(all + 1), reinterpret_cast<uint8_t*>(all),
               replaced * sizeof(Entry));
    all[0] = {ascendrt_block, address, shape};
  }

  ASCENDRT_OUTLINED static AscendC::ShapeInfo get(uint64_t address) {
    const uint32_t at = find(address);
    return at < kKept ? entries()[at].shape : AscendC::ShapeInfo{};
  }

 private:
  ASCENDRT_INLINE static uint32_t smaller_of(uint32_t a, uint32_t b) { return a < b ? a : b; }
  ASCENDRT_INLINE static Entry* entries() {
    static thread_local Entry all[kKept];
    return all;
  }
  ASCENDRT_INLINE static uint32_t find(uint64_t address) {
    const Entry* all = entries();
    uint32_t at = 0;
    while (at < kKept && (all[at].block != ascendrt_block || all[at].address != address)) ++at;
    return at;
  }
};

}  // namespace ascendrt::device

namespace AscendC {

inline int GetShapeSize(const ShapeInfo& info) {
  int size = 1;
  for (uint8_t axis = 0; axis < info.shapeDim; ++axis) size *= info.shape[axis];
  return size;
}

}  // namespace AscendC
