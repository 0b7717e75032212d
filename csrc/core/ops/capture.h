// Whether a stream is being captured, by us or by another library.
#pragma once

#include <cstdint>

#include "runtime/stream.h"

namespace ascendrt {

// The graph that another library is capturing `stream` into, or null.
Status find_foreign_capture(Stream& stream, aclmdlRI* graph);

// A synchronous copy to idle device memory that no open capture records or refuses.
Status copy_beside_capture(Device& device, void* to, const void* from, size_t size);

}  // namespace ascendrt
