// Copies and fills. With a stream they are queued on it. With none they first wait for the
// streams that used the memory, and are complete on return.
#pragma once

#include <cstddef>

#include "runtime/resource.h"
#include "runtime/stream.h"

namespace ascendrt {

struct Span {
  char* data = nullptr;
  Resource* resource = nullptr;  // It is null for pageable memory.
  bool on_device = false;
};

// Whether the runtime can copy with this host memory asynchronously, whoever allocated or
// registered it.
bool is_page_locked(Device& device, const char* data, size_t size);

// At least one side is on the device. With pageable memory it returns only when done.
Status copy_memory(Device& device, Span to, Span from, size_t size, Stream* stream);

// `size` is a multiple of `element_size`.
Status fill_memory(Device& device, Span to, size_t size, const char* element, size_t element_size,
                   Stream* stream);

}  // namespace ascendrt
