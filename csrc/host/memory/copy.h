// Copies and fills.
#pragma once

#include "host/memory/words.h"
#include "host/queue/task.h"

namespace ascendrt::host {

// The bytes from the start of the first row to the end of the last, on the side with this pitch.
inline size_t span_of(const CopyOperands& copy, size_t pitch) {
  return (copy.rows - 1) * pitch + copy.width;
}

inline void copy_rows(const CopyOperands& copy) {
  for (size_t row = 0; row < copy.rows; ++row) {
    write_bytes(static_cast<char*>(copy.to) + row * copy.to_pitch,
                static_cast<const char*>(copy.from) + row * copy.from_pitch, copy.width);
  }
}

}  // namespace ascendrt::host
