// Mmad: the product of a matrix in L0A and one in L0B, into L0C.
// Included on demand for: Mmad\w* SetHF32\w+ HF32\w*Mode
// Included on demand for: SetMM(RowMajor|ColumnMajor|LayoutTransform)
#pragma once

#include "ascendrt/cube/product.h"

namespace ascendrt::device {

// A is rows of fractals (ZZ), or one plain row if m is 1. B is rows of transposed fractals (ZN).
// There are no strides: they follow from the call's own sizes.
template <class T>
struct Fractals {
  static constexpr uint64_t kLine = kPerLine<T>;

  ASCENDRT_OUTLINED void left(LeftPanel& panel, Extent rows, Extent depth) const {
    if (is_vector) return widen_run<T>(panel[0], 1, a, depth.first, depth.count);
    for (uint64_t i = 0; i < rows.count; ++i) {
      const uint64_t row = rows.first + i;
      const uint8_t* line = a + (row / kLines * a_across + depth.first / kLine) * kFractalBytes +
                            row % kLines * kBlockBytes;
      for (uint64_t p = 0; p < depth.count; p += kLine, line += kFractalBytes) {
        widen_run<T>(panel[i] + p, 1, line, 0, kLine);
      }
    }
  }

  ASCENDRT_OUTLINED void right(RightPanel& panel, Extent depth, Extent columns) const {
    if (indices != nullptr) return expand(panel, depth, columns);
    for (uint64_t p = 0; p < depth.count; p += kLine) {
      const uint8_t* fractal = b + fractal_of(depth.first + p, columns.first);
      if (kBits<T> == 16 && columns.count == kLines) {
        uint8_t turned[kFractalBytes];
        transpose_fractal(turned, fractal);
        widen_run<T>(panel[p], 1, turned, 0, kLines * kLines);
        continue;
      }
      for (uint64_t j = 0; j < columns.count; ++j) {
        widen_run<T>(panel[p] + j, kLines, fractal, j * kLine, kLine);
      }
    }
  }

  // A sparse B keeps two of each four rows, and each element says which one it stands for.
  ASCENDRT_OUTLINED void expand(RightPanel& panel, Extent depth, Extent columns) const {
    fill_bytes(reinterpret_cast<uint8_t*>(panel), sizeof panel, 0, 1);
    for (uint64_t q = 0; q < parts_of(depth.count, 2); ++q) {
      for (uint64_t j = 0; j < columns.count; ++j) {
        const uint64_t at = fractal_of(depth.first / 2 + q, columns.first) + j * kLine + q % kLine;
        const uint64_t p = q / 2 * 4 + q % 2 + (indices[at / 4] >> at % 4 * 2 & 3);
        if (p < depth.count) panel[p][j] += static_cast<int8_t>(b[at]);
      }
    }
  }

  ASCENDRT_INLINE uint64_t fractal_of(uint64_t row, uint64_t column) const {
    return (row / kLine * b_across + column / kLines) * kFractalBytes;
  }

  const uint8_t* a;
  const uint8_t* b;
  const uint8_t* indices;
  uint64_t a_across;  // fractals in a row of A
  uint64_t b_across;
  bool is_vector;
};

// `bias` is where C starts from if `from_bias` holds, and the parameters do not ask for zeros.
template <class T>
ASCENDRT_OUTLINED void mmad(Local c, Local a, Local b, Local bias, bool from_bias,
                            const AscendC::MmadParams& p, bool is_sparse, Site site) {
  const uint64_t m = p.m, n = p.n, k = p.k;
  if (m == 0 || n == 0 || k == 0) return;
  const uint64_t groups = parts_of(n, kLines);
  // The unit flag stands in for an event, and the chip needs no barrier after a large product.
  if (p.unitFlag != 0) order_pipes(PIPE_FIX, PIPE_M);
  if (parts_of(m, kLines) * groups >= 10) order_pipes(PIPE_M, PIPE_M);
  const Call call{is_sparse ? "MmadWithSparse" : "Mmad", site, PIPE_M};
  check_range(call, "m", m, 4095);
  check_range(call, "n", n, 4095);
  check_range(call, "k", k, 4095);
  check_operand(call, "result", c, Hardware::L0C, kLines * kResultLineBytes);
  check_operand(call, "left matrix", a, Hardware::L0A, kFractalBytes);
  check_operand(call, "right matrix", b, Hardware::L0B, kFractalBytes);
  const bool is_vector = m == 1 && !is_sparse;
  const bool is_padded = std::is_same_v<T, float> && p.kDirectionAlign;
  const uint64_t across = parts_of(is_padded ? whole_lines(k) : k, kPerLine<T>);
  const uint64_t a_bytes =
      is_vector ? parts_of(k * kBits<T>, 8) : parts_of(m, kLines) * across * kFractalBytes;
  const uint64_t b_rows = parts_of(is_sparse ? parts_of(k, 2) : k, kPerLine<T>);
  const Fractals<T> operands{read_local(call, a, a_bytes),
                             read_local(call, b, b_rows * groups * kFractalBytes),
                             is_sparse ? sparse_indices(b.offset) : nullptr,
                             across,
                             groups,
                             is_vector};
  const bool from_zero = p.cmatrixInitVal && !p.isBias;
  if (from_bias && !from_zero) check_aligned(call, "bias", bias, kResultLineBytes);
  const uint64_t group_bytes = whole_lines(m) * kResultLineBytes;
  uint8_t* sums = locate(call, c, groups * group_bytes);
  for (uint64_t group = 0; group < groups; ++group) {
    const Local lines = c + group * group_bytes;
    if (from_zero) {
      fill_bytes(write_local(call, lines, group_bytes), m * kResultLineBytes, 0, 1);
    } else if (from_bias) {
      const uint8_t* line = read_local(call, bias + group * kResultLineBytes, kResultLineBytes);
      repeat_line(write_local(call, lines, group_bytes), m, line);
    } else {
      update_local(call, lines, group_bytes);
    }
  }
  multiply<T>(sums, m, n, k, operands);
}

template <class C, class A, class B>
ASCENDRT_INLINE void check_product_types() {
  ASCENDRT_TAKES(Mmad, A, half, bfloat16_t, float, int8_t, int4b_t);
  static_assert(std::is_same_v<A, B> && std::is_same_v<C, Sum<A>>,
                "Mmad takes two matrices of one type, and gives float or, for integers, int32_t");
}

template <class C, class A, class B>
ASCENDRT_INLINE void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b,
                          const AscendC::MmadParams& params, Site site = {}) {
  check_product_types<C, A, B>();
  if (!on_cube_core()) return;
  mmad<A>(local_of(c), local_of(a), local_of(b), {0, Hardware::BIAS}, params.cmatrixSource, params,
          false, site);
}

template <class C, class A, class B, class Bias>
ASCENDRT_INLINE void Mmad(const LocalTensor<C>& c, const LocalTensor<A>& a, const LocalTensor<B>& b,
                          const LocalTensor<Bias>& bias, const AscendC::MmadParams& params,
                          Site site = {}) {
  check_product_types<C, A, B>();
  if (!on_cube_core()) return;
  mmad<A>(local_of(c), local_of(a), local_of(b), local_of(bias),
          local_of(bias).memory == Hardware::BIAS, params, false, site);
}

template <class C = int32_t, class A = int8_t>
ASCENDRT_INLINE void MmadWithSparse(const LocalTensor<C>& c, const LocalTensor<A>& a,
                                    const LocalTensor<A>& b, const AscendC::MmadParams& params,
                                    Site site = {}) {
  ASCENDRT_TAKES(MmadWithSparse, A, int8_t);
  check_product_types<C, A, A>();
  if (!on_cube_core()) return;
  mmad<A>(local_of(c), local_of(a), local_of(b), {0, Hardware::BIAS}, params.cmatrixSource, params,
          true, site);
}

}  // namespace ascendrt::device

namespace AscendC {

using ascendrt::device::Mmad;
using ascendrt::device::MmadWithSparse;

ASCENDRT_UNSEEN void SetHF32Mode(bool on) { ascendrt::device::cube_registers().hf32 = on; }
ASCENDRT_INLINE void SetHF32Mode(HF32Mode mode) { SetHF32Mode(mode == HF32Mode::ENABLE); }
ASCENDRT_UNSEEN void SetHF32TransMode(bool ties_away) {
  ascendrt::device::cube_registers().hf32_ties_away = ties_away;
}
ASCENDRT_INLINE void SetHF32TransMode(HF32TransMode mode) {
  SetHF32TransMode(mode != HF32TransMode::NEAREST_EVEN);
}

// These only order the work.
inline void SetMMRowMajor() {}
inline void SetMMColumnMajor() {}
inline void SetMMLayoutTransform(bool /*column_major*/) {}

}  // namespace AscendC
