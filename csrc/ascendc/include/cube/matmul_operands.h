// The matrices of a Matmul object, read straight from where they lie.
#pragma once

#include "ascendrt/cube/fixpipe.h"
#include "ascendrt/cube/matmul_config.h"
#include "ascendrt/cube/product.h"

namespace ascendrt::device {

ASCENDRT_UNSEEN const uint8_t* read_place(const Call& call, const Place& place, uint64_t bytes) {
  if (!place.is_global()) return read_local(call, place.local, bytes);
  report(call, place.global, bytes, ASCENDRT_ACCESS_READ);
  return place.global;
}

// A matrix as it is stored, so a transposed one has the product's columns for rows.
template <class T>
struct Stored {
  // Widens a part of it. Neighbours in a column go `row_step` floats apart, and those in a row
  // `column_step`.
  ASCENDRT_OUTLINED void widen(const Call& call, float* to, Extent rows, Extent columns,
                               uint64_t row_step, uint64_t column_step) const {
    constexpr uint64_t kLine = kPerLine<T>;
    for (uint64_t r = 0; r < rows.count; ++r) {
      for (uint64_t done = 0, run = 0; done < columns.count; done += run) {
        const uint64_t row = rows.first + r;
        const uint64_t column = columns.first + done;
        run = lesser(columns.count - done, is_grouped ? kLine - column % kLine : columns.count);
        const uint64_t at = is_grouped ? (column / kLine * stride + row) * kLine + column % kLine
                                       : row * stride + column;
        const uint64_t odd = kBits<T> == 4 ? at % 2 : 0;
        const uint8_t* from =
            read_place(call, place + at * kBits<T> / 8, parts_of((odd + run) * kBits<T>, 8));
        widen_run<T>(to + r * row_step + done * column_step, column_step, from, odd, run);
      }
    }
  }

  // The same, with rows and columns as the product sees them.
  ASCENDRT_INLINE void widen_part(const Call& call, float* to, Extent rows, Extent columns,
                                  uint64_t row_step) const {
    if (is_transposed) return widen(call, to, columns, rows, 1, row_step);
    widen(call, to, rows, columns, row_step, 1);
  }

  Place place;
  uint64_t stride = 0;  // in elements between rows, or in rows between groups of columns
  bool is_grouped = false;
  bool is_transposed = false;
};

// The parts of A and B that make one tile of C.
template <class T>
struct TileOperands {
  ASCENDRT_INLINE void left(LeftPanel& panel, Extent rows, Extent depth) const {
    a.widen_part(call, panel[0], {row + rows.first, rows.count}, {k + depth.first, depth.count},
                 kPanelStride);
  }
  ASCENDRT_INLINE void right(RightPanel& panel, Extent depth, Extent columns) const {
    b.widen_part(call, panel[0], {k + depth.first, depth.count},
                 {column + columns.first, columns.count}, kLines);
  }

  const Call& call;
  Stored<T> a;
  Stored<T> b;
  uint64_t row;
  uint64_t column;
  uint64_t k;
};

// Starts a tile of sums from zero, or from a bias for each column.
template <class Result, class Bias>
ASCENDRT_OUTLINED void start_tile(const Call& call, uint8_t* sums, uint64_t rows, uint64_t columns,
                                  const Place* bias) {
  for (uint64_t j = 0; j < columns; j += kLines) {
    uint8_t line[kResultLineBytes];
    fill_bytes(line, sizeof line, 0, 1);
    const uint64_t count = bias != nullptr ? lesser(kLines, columns - j) : 0;
    const uint8_t* from =
        count != 0 ? read_place(call, *bias + j * sizeof(Bias), count * sizeof(Bias)) : nullptr;
    for (uint64_t i = 0; i < count; ++i) {
      poke(line + i * sizeof(Result), static_cast<Result>(peek<Bias>(from + i * sizeof(Bias))));
    }
    repeat_line(sums + j / kLines * whole_lines(rows) * kResultLineBytes, rows, line);
  }
}

// Where the matrices of a batch lie, in elements. The sizes are those of the tiling's layout.
struct BatchLayout {
  ASCENDRT_INLINE bool is_interleaved() const {
    return mode == LayoutMode::BSNGD || mode == LayoutMode::SBNGD;
  }
  ASCENDRT_INLINE uint64_t row_stride() const {
    return (mode == LayoutMode::SBNGD ? batches : 1) * heads * width;
  }
  // `size` is that of a dense matrix.
  ASCENDRT_INLINE uint64_t offset(uint64_t matrix, uint64_t size) const {
    if (!is_interleaved()) return matrix * size;
    if (mode == LayoutMode::SBNGD) return matrix * width;
    return (matrix / heads * height * heads + matrix % heads) * width;
  }

  LayoutMode mode;
  int64_t batches;
  int64_t height;
  int64_t heads;
  int64_t width;
};

}  // namespace ascendrt::device
