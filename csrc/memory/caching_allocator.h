// Device memory, cached and reused in stream order.
#pragma once

#include "runtime/device.h"
#include "runtime/resource.h"
#include "runtime/stream.h"

namespace ascendrt {

class CachingAllocator {
 public:
  // The device's own, which lives for ever.
  static CachingAllocator& of(Device& device);

  // A cached block with one reference, or null: then call allocate(). It neither blocks nor calls
  // the runtime, so the embedder may hold its lock. `stream` may be null, and `size` is not 0.
  Allocation* try_allocate(size_t size, Stream* stream);

  Status allocate(size_t size, Stream* stream, Allocation** block);
};

}  // namespace ascendrt
