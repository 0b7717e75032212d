// Copies that turn rows (ND) into groups of columns (NZ), and back.
// Included on demand for: Nd2NzParams Nz2NdParamsFull
#pragma once

#include "ascendrt/cube/fractal.h"
#include "ascendrt/memory/data_copy.h"

namespace AscendC {

struct Nd2NzParams {
  constexpr Nd2NzParams() = default;
  constexpr Nd2NzParams(uint16_t matrices, uint16_t rows, uint16_t columns, uint16_t src_step,
                        uint16_t src_row, uint16_t dst_group, uint16_t dst_row, uint16_t dst_step)
      : ndNum(matrices),
        nValue(rows),
        dValue(columns),
        srcNdMatrixStride(src_step),
        srcDValue(src_row),
        dstNzC0Stride(dst_group),
        dstNzNStride(dst_row),
        dstNzMatrixStride(dst_step) {}

  uint16_t ndNum = 0, nValue = 0, dValue = 0;
  uint16_t srcNdMatrixStride = 0, srcDValue = 0;  // in elements
  uint16_t dstNzC0Stride = 0, dstNzNStride = 0;   // in blocks
  uint16_t dstNzMatrixStride = 0;                 // in elements
};

struct Nz2NdParamsFull {
  constexpr Nz2NdParamsFull() = default;
  constexpr Nz2NdParamsFull(uint16_t matrices, uint16_t rows, uint16_t columns, uint16_t src_step,
                            uint16_t src_group, uint16_t dst_row, uint16_t dst_step)
      : ndNum(matrices),
        nValue(rows),
        dValue(columns),
        srcNdMatrixStride(src_step),
        srcNStride(src_group),
        dstDStride(dst_row),
        dstNdMatrixStride(dst_step) {}

  uint16_t ndNum = 1, nValue = 0, dValue = 0;
  uint16_t srcNdMatrixStride = 1;                  // in units of 256 elements
  uint16_t srcNStride = 0;                         // in units of 16 elements
  uint16_t dstDStride = 0, dstNdMatrixStride = 1;  // in elements
};

}  // namespace AscendC

namespace ascendrt::device {

// `size` is the bytes of an element. The rest of each row's last line becomes zero.
ASCENDRT_OUTLINED void rows_to_groups(Local dst, const uint8_t* src, const AscendC::Nd2NzParams& p,
                                      uint64_t size, Site site) {
  if (p.ndNum == 0 || p.nValue == 0 || p.dValue == 0) return;
  const Call call{"DataCopy", site, PIPE_MTE2};
  const Hardware wanted = dst.memory == Hardware::UB ? Hardware::UB : Hardware::L1;
  check_operand(call, "destination", dst, wanted, kBlockBytes);
  check_range(call, "ndNum", p.ndNum, 4095);
  check_range(call, "nValue", p.nValue, 16384);
  check_range(call, "dstNzC0Stride", p.dstNzC0Stride, 16384);
  check_range(call, "dstNzNStride", p.dstNzNStride, 16384);
  const uint64_t row_bytes = p.dValue * size;
  const uint64_t lines = parts_of(row_bytes, kBlockBytes);
  const uint64_t group_step = uint64_t{p.dstNzC0Stride} * kBlockBytes;
  count_moved(Hardware::GM, dst.memory, row_bytes * p.nValue * p.ndNum);
  for (uint64_t matrix = 0; matrix < p.ndNum; ++matrix) {
    for (uint64_t row = 0; row < p.nValue; ++row) {
      const uint8_t* from = src + (matrix * p.srcNdMatrixStride + row * p.srcDValue) * size;
      const Local first =
          dst + (matrix * p.dstNzMatrixStride * size + row * p.dstNzNStride * kBlockBytes);
      uint8_t* to = locate(call, first, (lines - 1) * group_step + kBlockBytes);
      report(call, from, row_bytes, ASCENDRT_ACCESS_READ);
      for (uint64_t line = 0; line < lines; ++line, to += group_step, from += kBlockBytes) {
        if constexpr (kChecked) write_local(call, first + line * group_step, kBlockBytes);
        if (line < row_bytes / kBlockBytes) {
          move_block(to, from);
        } else {
          fill_bytes(to, kBlockBytes, 0, 1);
          move_bytes(to, from, row_bytes % kBlockBytes);
        }
      }
    }
  }
}

ASCENDRT_OUTLINED void groups_to_rows(uint8_t* dst, Local src, const AscendC::Nz2NdParamsFull& p,
                                      uint64_t size, Site site) {
  const Call call{"DataCopy", site, PIPE_MTE3};
  check_operand(call, "source", src, Hardware::UB, kBlockBytes);
  count_moved(src.memory, Hardware::GM, size * p.dValue * p.nValue * p.ndNum);
  for (uint64_t matrix = 0; matrix < p.ndNum; ++matrix) {
    for (uint64_t row = 0; row < p.nValue; ++row) {
      for (uint64_t column = 0; column < p.dValue; column += kLines) {
        const uint64_t from =
            matrix * p.srcNdMatrixStride * 256 + column * p.srcNStride + row * kLines;
        const uint64_t to = matrix * p.dstNdMatrixStride + row * p.dstDStride + column;
        store_global(call, dst + to * size, src + from * size,
                     lesser(kLines, p.dValue - column) * size);
      }
    }
  }
}

// int4b_t is moved as int8_t, and its parameters count bytes.
template <class T, bool kSmallLines = false>
ASCENDRT_INLINE void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                              const AscendC::Nd2NzParams& params, Site site = {}) {
  static_assert(!kSmallLines, "enableSmallC0 is unsupported on the host device");
  if (!on_core_with(dst)) return;
  rows_to_groups(local_of(dst), bytes_of(src), params, sizeof(T), site);
}

template <class T>
ASCENDRT_INLINE void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                              const AscendC::Nz2NdParamsFull& params, Site site = {}) {
  if (on_vector_core()) groups_to_rows(bytes_of(dst), local_of(src), params, sizeof(T), site);
}

}  // namespace ascendrt::device

namespace AscendC {
using ascendrt::device::DataCopy;
}  // namespace AscendC
