// The arithmetic of a matrix product, for Mmad and Matmul. Operands of every type are widened to
// float in panels that fit the CPU's caches. Each sum is made in order of k.
#pragma once

#include "ascendrt/cube/fractal.h"
#include "ascendrt/vector/lane_math.h"

namespace ascendrt::device {

template <class T>
using Sum = std::conditional_t<kOneOf<T, int8_t, int4b_t>, int32_t, float>;

// A sum of kPanelDepth products of int8_t stays below 2^24, so it is exact in float.
constexpr uint64_t kPanelDepth = 256;
constexpr uint64_t kStripRows = 6;  // their sums fill the CPU's vector registers
constexpr uint64_t kPanelRows = 22 * kStripRows;
constexpr uint64_t kPanelStride = kPanelDepth + 16;  // so that rows fall in different cache sets

using LeftPanel = float[kPanelRows][kPanelStride];
using RightPanel = float[kPanelDepth][kLines];

// Elements `first` to `first + count` of `from`, written `step` floats apart.
template <class T>
ASCENDRT_INLINE void widen_run(float* to, uint64_t step, const uint8_t* from, uint64_t first,
                               uint64_t count) {
  uint64_t i = 0;
  if constexpr (kOneOf<T, half, bfloat16_t, float>) {
    for (; step == 1 && i + kLanes <= count; i += kLanes)
      poke(to + i, load_lanes<T>(from, first + i));
  }
  for (; i < count; ++i) {
    if constexpr (kBits<T> == 4) {
      const int4b_t nibble(static_cast<int32_t>(bits_at<4>(from, first + i)));
      to[i * step] = static_cast<int8_t>(static_cast<int32_t>(nibble));
    } else {
      to[i * step] = peek<T>(from + (first + i) * sizeof(T));
    }
  }
}

// HF32 keeps 11 bits of a float's fraction.
ASCENDRT_OUTLINED void round_to_hf32(float* values, uint64_t count, bool ties_away) {
  for (uint64_t i = 0; i < count; ++i) {
    const uint32_t bits = bits_of(values[i]);
    const uint32_t bias = ties_away ? 0x800 : 0x7FF + (bits >> 12 & 1);
    if (!__builtin_isnan(values[i])) values[i] = bit_cast<float>((bits + bias) & ~0xFFFU);
  }
}

// Where every product is exact, fusing it with the sum changes no result.
template <bool kExact>
ASCENDRT_INLINE Floats multiply_add(Floats a, Floats b, Floats sum) {
  if constexpr (kExact) {
#if defined(__AVX2__) && defined(__FMA__)
    __asm__("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
#elif defined(__aarch64__)
    __asm__("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a), "w"(b));
    return sum;
#endif
  }
  return sum + a * b;
}

// Adds to kStripRows lines of 16 sums.
template <bool kExact>
ASCENDRT_OUTLINED void multiply_strip(uint8_t* sums, const float* a, const float* b,
                                      uint64_t depth) {
  constexpr uint64_t kVectors = kLines / kLanes;
  Floats held[kStripRows * kVectors];
#pragma GCC unroll 24
  for (uint64_t i = 0; i < kStripRows * kVectors; ++i)
    held[i] = load_lanes<float>(sums, i * kLanes);
  for (uint64_t p = 0; p < depth; ++p, b += kLines) {
    Floats right[kVectors];
#pragma GCC unroll 4
    for (uint64_t v = 0; v < kVectors; ++v) right[v] = peek<Floats>(b + v * kLanes);
#pragma GCC unroll 6
    for (uint64_t i = 0; i < kStripRows; ++i) {
      const Floats left = splat(a[i * kPanelStride + p]);
#pragma GCC unroll 4
      for (uint64_t v = 0; v < kVectors; ++v) {
        held[i * kVectors + v] = multiply_add<kExact>(left, right[v], held[i * kVectors + v]);
      }
    }
  }
#pragma GCC unroll 24
  for (uint64_t i = 0; i < kStripRows * kVectors; ++i)
    store_lanes<float>(sums, i * kLanes, held[i]);
}

// Adds to `rows` lines of results. Integer sums saturate.
template <class T>
ASCENDRT_OUTLINED void multiply_panels(uint8_t* sums, const LeftPanel& a, const RightPanel& b,
                                       uint64_t rows, uint64_t depth) {
  constexpr bool kIsInteger = std::is_same_v<Sum<T>, int32_t>;
  constexpr bool kExact = kIsInteger || std::is_same_v<T, half>;
  for (uint64_t i = 0; i < rows; i += kStripRows, sums += kStripRows * kResultLineBytes) {
    const uint64_t bytes = lesser(kStripRows, rows - i) * kResultLineBytes;
    if (!kIsInteger && rows - i >= kStripRows) {
      multiply_strip<kExact>(sums, a[i], b[0], depth);
      continue;
    }
    uint8_t strip[kStripRows * kResultLineBytes];
    fill_bytes(strip, sizeof strip, 0, 1);
    if (!kIsInteger) move_bytes(strip, sums, bytes);
    multiply_strip<kExact>(strip, a[i], b[0], depth);
    if (!kIsInteger) move_bytes(sums, strip, bytes);
    for (uint64_t at = 0; kIsInteger && at < bytes; at += sizeof(Ints)) {
      const Ints old = peek<Ints>(sums + at);
      const Ints added = convert<int32_t>(peek<Floats>(strip + at));
      const auto total = bit_cast<Ints>(bit_cast<Words>(old) + bit_cast<Words>(added));
      poke(sums + at, ((old ^ total) & (added ^ total)) < 0 ? (old >> 31) ^ INT32_MAX : total);
    }
  }
}

struct Extent {
  uint64_t first;
  uint64_t count;
};

// Adds A times B to `sums`, which is in L0C's layout for `m` rows. `operands` widens its matrices:
// left(panel, rows, depth) and right(panel, depth, columns), each given two Extents. Columns of the
// right panel that it leaves alone are zero.
template <class T, class Operands>
ASCENDRT_OUTLINED void multiply(uint8_t* sums, uint64_t m, uint64_t n, uint64_t k,
                                const Operands& operands) {
  const CubeRegisters& registers = cube_registers();
  const bool rounds = std::is_same_v<T, float> && registers.hf32;
  alignas(64) LeftPanel a;
  alignas(64) RightPanel b;
  count_multiply_adds(m * n * k);
  for (uint64_t p = 0; p < k; p += kPanelDepth) {
    const Extent depth{p, lesser(kPanelDepth, k - p)};
    for (uint64_t i = 0; i < m; i += kPanelRows) {
      const Extent rows{i, lesser(kPanelRows, m - i)};
      operands.left(a, rows, depth);
      for (uint64_t row = 0; rounds && row < rows.count; ++row) {
        round_to_hf32(a[row], depth.count, registers.hf32_ties_away);
      }
      for (uint64_t spare = rows.count; spare % kStripRows != 0; ++spare) {
        fill_bytes(reinterpret_cast<uint8_t*>(a[spare]), depth.count * sizeof(float), 0, 1);
      }
      for (uint64_t j = 0; j < n; j += kLines) {
        if (n - j < kLines)
          fill_bytes(reinterpret_cast<uint8_t*>(b), depth.count * sizeof b[0], 0, 1);
        operands.right(b, depth, Extent{j, lesser(kLines, n - j)});
        if (rounds) round_to_hf32(b[0], depth.count * kLines, registers.hf32_ties_away);
        multiply_panels<T>(sums + (j / kLines * whole_lines(m) + i) * kResultLineBytes, a, b,
                           rows.count, depth.count);
      }
    }
  }
}

// Makes each of `rows` lines a copy of `line`.
ASCENDRT_OUTLINED void repeat_line(uint8_t* sums, uint64_t rows, const uint8_t* line) {
  for (uint64_t i = 0; i < rows; ++i, sums += kResultLineBytes, compiler_fence()) {
    move_block(sums, line);
    move_block(sums + kBlockBytes, line + kBlockBytes);
  }
}

}  // namespace ascendrt::device
