// DataCopyPad between plain pointers. The vendor's manual does not list these, but operators call
// them to move 64-bit elements as pairs of words.
// Included on demand for: DataCopyPad(Gm2UB|UB2GM)Impl
#pragma once

#include "ascendrt/memory/data_copy.h"

namespace ascendrt::device {

template <class T, class Params, class Padding>
ASCENDRT_INLINE void DataCopyPadGm2UBImpl(T* dst, const T* src, const Params& params,
                                          const Padding& padding, Site site = {}) {
  if (!on_vector_core()) return;
  params.check_fields(params.blockCount, site);
  const Bursts bursts{params.blockCount, params.blockLen, params.srcStride,
                      uint64_t{params.dstStride} * kBlockBytes};
  copy_in_padded(
      local_at(reinterpret_cast<uint64_t>(dst)), reinterpret_cast<const uint8_t*>(src), bursts,
      {padding.isPad, padding.leftPadding, padding.rightPadding, bits_of(padding.paddingValue)},
      sizeof(T), site);
}

template <class T, class Params>
ASCENDRT_INLINE void DataCopyPadUB2GMImpl(T* dst, const T* src, const Params& params,
                                          Site site = {}) {
  if (!on_vector_core()) return;
  params.check_fields(params.blockCount, site);
  const Bursts bursts{params.blockCount, params.blockLen, uint64_t{params.srcStride} * kBlockBytes,
                      params.dstStride};
  copy_out(reinterpret_cast<uint8_t*>(dst), local_at(reinterpret_cast<uint64_t>(src)), bursts, 0,
           site);
}

}  // namespace ascendrt::device

namespace AscendC {
using ascendrt::device::DataCopyPadGm2UBImpl;
using ascendrt::device::DataCopyPadUB2GMImpl;
}  // namespace AscendC
