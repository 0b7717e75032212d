// Two slabs that only grow, for trying many kernels on the same memory.
#pragma once

#include <vector>

#include "memory/caching_allocator.h"

namespace ascendrt {

// For one thread at a time. `stream` is the arena's: all that it has queued, seen by us or not,
// keeps a slab that is given up.
class DeviceArena {
 public:
  enum Slab { kArguments, kWorkspace };

  // Packs on 64 bytes. Refuses a total that could never be had, before anything is given up.
  static Status lay_out(CachingAllocator& allocator, const std::vector<size_t>& sizes,
                        std::vector<size_t>* offsets, size_t* total);

  // Growing loses the contents, and after a failure the slab is empty.
  Status reserve(CachingAllocator& allocator, Slab slab, size_t bytes, Stream& stream);

  // `stream` is null once it can take no more work. The slab goes even if this fails.
  Status release(Slab slab, Stream* stream);

  Allocation* memory(Slab slab) const { return slabs_[slab].get(); }
  size_t capacity(Slab slab) const { return slabs_[slab] ? slabs_[slab]->size : 0; }

 private:
  Ref<Allocation> slabs_[2];
};

// Queues a prefetch of all of `memory` into the L2 cache.
Status prefetch(Allocation& memory, Stream& stream);

}  // namespace ascendrt
