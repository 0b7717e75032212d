// The matrices of a Matmul object, read straight from where they lie.
#pragma once

#include "ascendrt/cube/fixpipe.h"
#include "ascendrt/cube/matmul_config.h"
#include "ascendrt/cube/product.h"
#include "ascendrt/memory/pipe.h"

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

  // The same, with rows and columns as the product sees them, and counted from the corner.
  ASCENDRT_INLINE void widen_part(const Call& call, float* to, Extent rows, Extent columns,
                                  uint64_t row_step) const {
    rows.first += corner_row, columns.first += corner_column;
    if (is_transposed) return widen(call, to, columns, rows, 1, row_step);
    widen(call, to, rows, columns, row_step, 1);
  }

  // The part from a corner on, of a matrix that is `rows` by `columns` in the product.
  ASCENDRT_INLINE Stored part(uint64_t rows, uint64_t columns, uint64_t row,
                              uint64_t column) const {
    uint64_t step = stride != 0 ? stride : (is_grouped != is_transposed ? rows : columns);
    if (is_grouped) step = whole_lines(step);
    return {place, step, is_grouped, is_transposed, row, column};
  }

  Place place;
  uint64_t stride = 0;  // in elements between rows, or in rows between groups of columns
  bool is_grouped = false;
  bool is_transposed = false;
  uint64_t corner_row = 0;
  uint64_t corner_column = 0;
};

// The parts of A and B that make one tile of C.
template <class T>
struct TileOperands {
  ASCENDRT_INLINE void left(LeftPanel& panel, Extent rows, Extent depth) const {
    a.widen_part(call, panel[0], rows, depth, kPanelStride);
  }
  ASCENDRT_INLINE void right(RightPanel& panel, Extent depth, Extent columns) const {
    b.widen_part(call, panel[0], depth, columns, kLines);
  }

  const Call& call;
  Stored<T> a;
  Stored<T> b;
};

// B keeps two of each four rows, and an index of 2 bits says which one each element stands for.
// The indices lie as B's transpose would in NZ, so a line of 32 of them has 8 bytes.
struct SparseOperands : TileOperands<int8_t> {
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): multiply is given this type.
  ASCENDRT_OUTLINED void right(RightPanel& panel, Extent depth, Extent columns) const {
    constexpr uint64_t kLine = kPerLine<int8_t>;
    const Extent kept{depth.first / 2, parts_of(depth.count, 2)};
    RightPanel values;
    b.widen_part(call, values[0], kept, columns, kLines);
    fill_bytes(reinterpret_cast<uint8_t*>(panel), sizeof panel, 0, 1);
    for (uint64_t j = 0; j < columns.count; ++j) {
      const uint64_t column = b.corner_column + columns.first + j;
      const uint8_t* line = nullptr;
      for (uint64_t q = 0; q < kept.count; ++q) {
        const uint64_t row = b.corner_row + kept.first + q;
        if (q == 0 || row % kLine == 0) {
          line = read_place(call, indices + (row / kLine * group_lines + column) * 8, 8);
        }
        const uint64_t p = q / 2 * 4 + q % 2 + (line[row % kLine / 4] >> row % 4 * 2 & 3);
        if (p < depth.count) panel[p][j] += values[q][j];
      }
    }
  }

  Place indices;
  uint64_t group_lines;
};

// The place in L1 to which a callback of the kernel's copies each block of an operand, as NZ.
class Staging {
 public:
  using Copy = std::remove_const_t<decltype(AscendC::MatmulCallBackFunc<>::CopyA1)>;
  static constexpr uint32_t kBytes = AscendC::TOTAL_L0A_SIZE;  // no block is larger

  // A second Init keeps the place, unless the pipe has been reset since.
  ASCENDRT_OUTLINED void reserve(Site site) {
    if (core().pipe == nullptr) fault(site, "a Matmul with a copy callback needs a TPipe");
    Region& region = core().pipe->region(Hardware::L1);
    if (end_ == 0 || region.next < end_) {
      end_ = carve(region, Hardware::L1, kBytes, {"Init", site}) + kBytes;
    }
  }

  // `row` and `column` count blocks, and `rows` and `columns` the elements of this one.
  template <class T>
  ASCENDRT_OUTLINED Stored<T> fetch(Copy copy, const Stored<T>& whole, uint64_t row,
                                    uint64_t column, uint64_t rows, uint64_t columns,
                                    const uint64_t (&words)[2], Site site) const {
    if (whole.is_transposed) {
      fault(site, "a copy callback for a transposed matrix is unsupported on the host device");
    }
    const LocalTensor<int8_t> block(TPosition::A1, end_ - kBytes, kBytes);
    copy(block, whole.place.global, static_cast<int>(row), static_cast<int>(column),
         static_cast<int>(rows), static_cast<int>(columns), words[0], words[1]);
    order_pipes(PIPE_ALL, PIPE_ALL);
    return {place_of(block), whole_lines(rows), true};
  }

 private:
  uint32_t end_ = 0;
};

ASCENDRT_OUTLINED void check_tiles(const TCubeTiling& t, uint64_t bits, Site site) {
  const uint64_t m = whole_lines(t.baseM), n = whole_lines(t.baseN);
  const uint64_t line_bytes = bits * t.baseK / 8;
  if (t.baseM <= 0 || t.baseN <= 0 || t.baseK <= 0 || m * n * 4 > AscendC::TOTAL_L0C_SIZE ||
      m * line_bytes > AscendC::TOTAL_L0A_SIZE || n * line_bytes > AscendC::TOTAL_L0B_SIZE) {
    fault(site,
          "Matmul needs a tiling whose tiles fit L0A, L0B and L0C, but baseM, baseN and baseK "
          "are %d, %d and %d",
          t.baseM, t.baseN, t.baseK);
  }
}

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

  // One matrix of an operand, `rows` by `columns` in the product. A `step` of 0 is the layout's.
  template <class T>
  ASCENDRT_INLINE Stored<T> member(Stored<T> all, uint64_t matrix, uint64_t step, uint64_t rows,
                                   uint64_t columns) const {
    const uint64_t down = all.is_transposed ? columns : rows;
    const uint64_t across = all.is_transposed ? rows : columns;
    const uint64_t size = all.is_grouped
                              ? whole_lines(down) * parts_of(across, kPerLine<T>) * kPerLine<T>
                              : down * across;
    all.place = all.place + (step != 0 ? matrix * step : offset(matrix, size)) * kBits<T> / 8;
    all.stride = is_interleaved() ? row_stride() : (all.is_grouped ? down : across);
    return all;
  }

  LayoutMode mode;
  int64_t batches;
  int64_t height;
  int64_t heads;
  int64_t width;
};

}  // namespace ascendrt::device
