// The local memory that InitBuffer has not handed out, as one tensor.
// Included on demand for: PopStackBuffer
#pragma once

#include "ascendrt/memory/pipe.h"

namespace AscendC {

template <class T, TPosition kPosition>
ASCENDRT_INLINE bool PopStackBuffer(LocalTensor<T>& tensor, ascendrt::device::Site site = {}) {
  if (GetTPipePtr() == nullptr) ascendrt::device::fault(site, "PopStackBuffer needs a TPipe");
  const auto& region = GetTPipePtr()->region(ascendrt::device::memory_of(kPosition));
  tensor = LocalTensor<T>(kPosition, region.next, (region.end - region.next) / sizeof(T), site);
  return region.next != region.end;
}

}  // namespace AscendC
