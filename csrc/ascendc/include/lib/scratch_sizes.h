// How much temporary memory the high-level library needs. Kernels check it, and tiling functions
// ask for it.
#pragma once

#include <stdint.h>

// How many intermediate tensors an element-wise function keeps on the chip, for 2-byte and for
// 4-byte elements. Each takes at least one repeat, and at most as much as the source.
// clang-format off
#define ASCENDRT_INTERMEDIATES(X) \
  X(Acos, 6, 2)    X(Acosh, 2, 1)   X(Asin, 6, 2)    X(Asinh, 3, 3)   X(Atan, 12, 5)  \
  X(Atanh, 4, 1)   X(Axpy, 4, 1)    X(Ceil, 2, 1)    X(Clamp, 1, 1)   X(Cos, 8, 2)    \
  X(Cosh, 6, 2)    X(Digamma, 8, 6) X(Erf, 8, 3)     X(Erfc, 16, 7)   X(Exp, 4, 2)    \
  X(Floor, 2, 0)   X(Fmod, 3, 0)    X(Frac, 4, 0)    X(GeGLU, 4, 0)   X(Gelu, 3, 3)   \
  X(Lgamma, 13, 7) X(Log, 0, 0)     X(Log10, 0, 0)   X(Log2, 2, 0)    X(Power, 14, 4) \
  X(ReGlu, 6, 0)   X(Round, 1, 0)   X(Sigmoid, 1, 1) X(Sign, 3, 3)    X(Sin, 8, 2)    \
  X(Sinh, 4, 1)    X(SwiGLU, 6, 0)  X(Tan, 10, 4)    X(Tanh, 4, 1)    X(Trunc, 2, 1)  \
  X(Xor, 1, 1)     X(Silu, 0, 0)    X(Swish, 0, 0)   X(ReduceXorSum, 1, 1)
// clang-format on

namespace ascendrt::lib {

constexpr uint64_t round_up(uint64_t value, uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

struct Intermediates {
  uint32_t narrow;
  uint32_t wide;

  constexpr uint32_t count(uint32_t element_bytes) const {
    return element_bytes <= 2 ? narrow : wide;
  }
};

namespace intermediates {
#define ASCENDRT_ENTRY(Name, narrow, wide) constexpr Intermediates k##Name{narrow, wide};
ASCENDRT_INTERMEDIATES(ASCENDRT_ENTRY)
#undef ASCENDRT_ENTRY
}  // namespace intermediates

// A function that works row by row needs at least one row of floats.
constexpr uint32_t row_scratch(uint64_t width) { return round_up(width * sizeof(float), 32); }

// A sum keeps one partial sum for each repeat of a row.
constexpr uint32_t sum_scratch(uint64_t width, uint32_t element_bytes) {
  const uint64_t repeats = round_up(width * element_bytes, 256) / 256;
  return repeats > 1 ? round_up(repeats * element_bytes, 32) : 0;
}

// Sorted data is a score and an index in eight bytes.
constexpr uint32_t kRecordBytes = 8;

}  // namespace ascendrt::lib
