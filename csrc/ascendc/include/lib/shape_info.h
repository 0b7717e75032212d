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
    const void* block = nullptr;
    uint64_t address = 0;
    AscendC::ShapeInfo shape;
  };
  static constexpr uint32_t kKept = 64;

  // The newest entry is first, and the oldest is forgotten.
  ASCENDRT_OUTLINED static void set(uint64_t address, const AscendC::ShapeInfo& shape) {
    Entry* all = entries();
    const uint32_t at = find(address);
    const uint32_t replaced = at < kKept ? at : kKept - 1;
    copy(all + 1, all, replaced * sizeof(Entry));
    const Entry entry{ascendrt_block, address, shape};
    copy(all, &entry, sizeof entry);
  }

  ASCENDRT_OUTLINED static AscendC::ShapeInfo get(uint64_t address) {
    const uint32_t at = find(address);
    AscendC::ShapeInfo shape;
    if (at < kKept) copy(&shape, &entries()[at].shape, sizeof shape);
    return shape;
  }

 private:
  // An assignment could become a memcpy, which the checker would take for the kernel's.
  ASCENDRT_INLINE static void copy(void* to, const void* from, size_t size) {
    move_bytes(static_cast<uint8_t*>(to), static_cast<const uint8_t*>(from), size);
  }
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
