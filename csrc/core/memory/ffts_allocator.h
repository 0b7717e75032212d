// Windows of slots, for operators that run as many slices of which only a few are in flight.
#pragma once

#include <atomic>

#include "memory/caching_allocator.h"

namespace ascendrt {

// All its slots are one ordinary block of the parent, so they cannot overlap any other.
struct FftsBlock {
  char* address(size_t slice) const {
    return memory ? memory->data + slice % window_size * block_size : nullptr;
  }

  Ref<Allocation> memory;  // null for a request of 0 bytes
  size_t block_size = 0;
  size_t window_size = 1;
};

// Keeps no cache of its own. The parent must stay open while it allocates.
class FftsAllocator {
 public:
  Status set_page_size(size_t page_size);
  size_t page_size() const { return page_size_; }

  // For later blocks only.
  Status set_window_size(size_t window_size);
  size_t window_size() const { return window_size_.load(std::memory_order_relaxed); }

  // Fills all `count` blocks, or none.
  Status allocate(CachingAllocator& parent, const size_t* sizes, size_t count, Stream* stream,
                  FftsBlock* blocks) const;

 private:
  size_t page_size_ = size_t{64} << 10U;
  std::atomic<size_t> window_size_{1};
};

}  // namespace ascendrt
