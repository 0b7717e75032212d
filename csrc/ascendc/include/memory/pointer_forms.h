// Operations on plain pointers. The vendor's manual does not list these, but operators call them.
// Included on demand for: DataCopyPad(Gm2UB|UB2GM)Impl TransDataTo5HDImpl
#pragma once

#include "ascendrt/memory/data_copy.h"
#include "ascendrt/vector/transpose.h"

namespace ascendrt::device {

template <class T, class Params, class Padding>
ASCENDRT_INLINE void DataCopyPadGm2UBImpl(T* dst, const T* src, const Params& params,
                                          const Padding& padding, Site site = {}) {
  if (!on_vector_core()) return;
  const Bursts bursts = inward_bursts(params, site);
  copy_in_padded(
      local_at(reinterpret_cast<uint64_t>(dst)), reinterpret_cast<const uint8_t*>(src), bursts,
      {padding.isPad, padding.leftPadding, padding.rightPadding, bits_of(padding.paddingValue)},
      sizeof(T), site);
}

template <class T, class Params>
ASCENDRT_INLINE void DataCopyPadUB2GMImpl(T* dst, const T* src, const Params& params,
                                          Site site = {}) {
  if (!on_vector_core()) return;
  const Bursts bursts = outward_bursts(params, site);
  copy_out(reinterpret_cast<uint8_t*>(dst), local_at(reinterpret_cast<uint64_t>(src)), bursts, 0,
           site);
}

template <class T>
ASCENDRT_INLINE void TransDataTo5HDImpl(T* const* dst, T* const* src,
                                        const AscendC::TransDataTo5HDParams& params,
                                        Site site = {}) {
  uint64_t addresses[2][kSide];
  for (size_t i = 0; i < kSide; ++i) {
    addresses[0][i] = reinterpret_cast<uint64_t>(dst[i]);
    addresses[1][i] = reinterpret_cast<uint64_t>(src[i]);
  }
  TransDataTo5HD<T>(addresses[0], addresses[1], params, site);
}

}  // namespace ascendrt::device

namespace AscendC {
using ascendrt::device::DataCopyPadGm2UBImpl;
using ascendrt::device::DataCopyPadUB2GMImpl;
using ascendrt::device::TransDataTo5HDImpl;
}  // namespace AscendC
