// Work that the host does in a stream's place, as ascendrt.torch does for PyTorch's operators.
#pragma once

#include "host/queue/task.h"

namespace ascendrt::host::check {

// ascendrt/torch/_ordering.py builds arrays of these.
struct ForeignAccess {
  enum Kind : uint64_t {
    kRead,
    kWrite,
    kSparseRead,  // reads only some of the bytes, so others may be unwritten
  };
  uint64_t address;
  uint64_t size;
  Kind kind;
};

// Counts the accesses as those of the finished task that ends at `after`.
void attribute_accesses(Position after, const char* what, const char* where,
                        const ForeignAccess* accesses, size_t count);

}  // namespace ascendrt::host::check
