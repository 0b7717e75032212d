// Copies of evenly spaced slices of a tensor, between global and local memory.
// Included on demand for: SliceInfo
#pragma once

#include "ascendrt/memory/data_copy.h"

namespace AscendC {

// One axis, the innermost first. Runs start at startIndex, with `stride` elements between them, and
// the last ends at endIndex. A run is burstLen blocks on the innermost axis, and 1 on the others.
struct SliceInfo {
  uint32_t startIndex = 0;
  uint32_t endIndex = ONE_BLK_SIZE - 1;
  uint32_t stride = 0;
  uint32_t burstLen = ONE_BLK_SIZE;
  uint32_t shapeValue = 0;
};

}  // namespace AscendC

namespace ascendrt::device {

template <class T>
struct Slices {
  const AscendC::SliceInfo* axes;
  uint32_t rank;

  uint64_t burst_bytes() const { return uint64_t{axes[0].burstLen} * kBlockBytes; }
  uint64_t step(uint32_t axis) const {
    return (axis == 0 ? burst_bytes() / sizeof(T) : 1) + axes[axis].stride;
  }
  uint64_t runs(uint32_t axis) const {
    return (axes[axis].endIndex - axes[axis].startIndex + uint64_t{1} + axes[axis].stride) /
           step(axis);
  }

  uint64_t bursts(Site site) const {
    if (rank == 0 || rank > AscendC::K_MAX_DIM) fault(site, "DataCopy takes slices of 1 to 8 axes");
    uint64_t count = 1;
    for (uint32_t axis = 0; axis < rank; ++axis) {
      const AscendC::SliceInfo& info = axes[axis];
      if (info.burstLen == 0 || info.startIndex > info.endIndex ||
          (axis + 1 < rank && info.endIndex >= info.shapeValue)) {
        fault(site, "DataCopy: axis %u needs a burstLen, and startIndex <= endIndex < shapeValue",
              axis);
      }
      count *= runs(axis);
    }
    return count;
  }

  uint64_t byte_offset(uint64_t burst) const {
    uint64_t offset = 0;
    uint64_t unit = sizeof(T);
    for (uint32_t axis = 0; axis < rank; ++axis) {
      offset += (axes[axis].startIndex + burst % runs(axis) * step(axis)) * unit;
      burst /= runs(axis);
      unit *= axes[axis].shapeValue;
    }
    return offset;
  }
};

template <class T>
void copy_slices(const Call& call, const LocalTensor<T>& local, Slices<T> in_local,
                 const GlobalTensor<T>& global, Slices<T> in_global) {
  if (!on_vector_core()) return;
  const uint64_t bursts = in_global.bursts(call.site);
  const uint64_t bytes = in_global.burst_bytes();
  if (in_local.bursts(call.site) != bursts || in_local.burst_bytes() != bytes) {
    fault(call.site, "DataCopy: the two sides' slices differ in number or in burstLen");
  }
  for (uint64_t burst = 0; burst < bursts; ++burst) {
    const Local at = local_of(local) + in_local.byte_offset(burst);
    uint8_t* address = bytes_of(global) + in_global.byte_offset(burst);
    check_aligned(call, "local slice", at);
    if (call.pipe == PIPE_MTE2) {
      load_global(call, at, address, bytes);
    } else {
      store_global(call, address, at, bytes);
    }
  }
}

}  // namespace ascendrt::device

namespace AscendC {

template <class T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const SliceInfo to[],
              const SliceInfo from[], uint32_t rank = 1, ascendrt::device::Site site = {}) {
  ascendrt::device::copy_slices<T>({"DataCopy", site, PIPE_MTE2}, dst, {to, rank}, src,
                                   {from, rank});
}

template <class T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const SliceInfo to[],
              const SliceInfo from[], uint32_t rank = 1, ascendrt::device::Site site = {}) {
  ascendrt::device::copy_slices<T>({"DataCopy", site, PIPE_MTE3}, src, {from, rank}, dst,
                                   {to, rank});
}

}  // namespace AscendC
