// The 3D form of LoadData (im2col). An image in L1 defines a matrix with a row for each output
// pixel, and a column for each filter tap and channel; a window of that matrix is loaded.
// Included on demand for: SetFmatrix SetLoadData\w+ Load3DSet\w+ IsResetLoad3dConfig FmatrixMode
#pragma once

#include "ascendrt/cube/fractal.h"

namespace ascendrt::device {

ASCENDRT_INLINE void check_l0(const Call& call, Local dst) {
  if (dst.memory != Hardware::L0A && dst.memory != Hardware::L0B) {
    fault(call.site, "%s cannot write to the %s", call.name, kMemoryNames[index_of(dst.memory)]);
  }
  check_aligned(call, "destination", dst, kFractalBytes);
}

ASCENDRT_INLINE void check_load(const Call& call, Local dst, Local src) {
  check_l0(call, dst);
  check_operand(call, "source", src, Hardware::L1, kBlockBytes);
}

// The parameters of either form of the call. Each pair is the width's, then the height's.
struct Window {
  uint64_t channels, columns, rows, first_column, first_row;
  int64_t stride[2], filter[2], dilation[2];
  bool transposed;
  bool right_image;
};

// The line of the matrix at `pixel` and line `tap`, or null where that is padding.
ASCENDRT_OUTLINED const uint8_t* image_line(const Call& call, Local src, const Window& w,
                                            const CubeRegisters& registers, int64_t pixel,
                                            int64_t tap) {
  const CubeRegisters::Image& image = registers.images[w.right_image];
  const int64_t span =
      image.width + image.pads[0] + image.pads[1] - w.dilation[0] * (w.filter[0] - 1);
  if (span < 1) fault(call.site, "LoadData has a filter that is wider than its padded image");
  const int64_t across = (span - 1) / w.stride[0] + 1;
  const int64_t x =
      pixel % across * w.stride[0] - image.pads[0] + tap % w.filter[0] * w.dilation[0];
  const int64_t y = pixel / across * w.stride[1] - image.pads[2] +
                    tap / w.filter[0] % w.filter[1] * w.dilation[1];
  if (x < 0 || x >= image.width || y < 0 || y >= image.height) return nullptr;
  const int64_t plane = tap / (w.filter[0] * w.filter[1]);
  Local at = src + ((plane * image.height + y) * image.width + x) * kBlockBytes;
  if (registers.boundary != 0 && at.offset >= registers.boundary) {
    at = {at.offset - registers.boundary, Hardware::L1};
  }
  return read_local(call, at, kBlockBytes);
}

template <uint32_t kSize>
ASCENDRT_OUTLINED void load_window(Local dst, Local src, const Window& w, Site site) {
  constexpr uint64_t kLine = 8 * kBlockBytes / kSize;
  const CubeRegisters& registers = cube_registers();
  const AscendC::LoadDataRepeatParam repeat = registers.repeat;
  if (w.rows == 0 || w.columns == 0 || w.channels == 0 || repeat.repeatTime == 0) return;
  const Call call{"LoadData", site, PIPE_MTE1};
  check_load(call, dst, src);
  const bool is_left = dst.memory == Hardware::L0A;
  const bool transposes = w.transposed || !is_left;
  if (transposes && kSize < 16) fault(site, "LoadData in 3D transposes only 16- and 32-bit types");
  if (w.first_column % kLine != 0) fault(site, "LoadData needs a kStartPt of whole lines");
  if (w.stride[0] * w.stride[1] * w.filter[0] * w.filter[1] == 0) {
    fault(site, "LoadData needs strides and filter sizes of at least 1");
  }
  if (w.channels % kLine != 0 && w.filter[0] * w.filter[1] != 1) {
    fault(site, "a channelSize that is not whole lines of %lu is unsupported on the host device",
          kLine);
  }
  // Repeats join their windows below each other in mode 0, and side by side in mode 1.
  const bool joins_rows = repeat.repeatMode == 0;
  const uint64_t window_rows = whole_lines(w.rows);
  const uint64_t window_lines = parts_of(w.columns, kLine);
  const uint64_t rows = window_rows * (joins_rows ? repeat.repeatTime : 1);
  const uint64_t lines = window_lines * (joins_rows ? 1 : repeat.repeatTime);
  const uint64_t column_fractals = parts_of(lines * kLine, kLines);
  const uint64_t bytes =
      (transposes ? column_fractals * rows / kLine : lines * rows / kLines) * kFractalBytes;
  count_moved(src.memory, dst.memory, bytes);
  uint8_t* to = write_local(call, dst, bytes);
  fill_bytes(to, bytes, 0, 1);
  uint8_t padding[kBlockBytes];
  fill_bytes(padding, kBlockBytes, kSize == 4 ? registers.pad_bits * 0x11 : registers.pad_bits,
             (kSize + 7) / 8);
  for (uint64_t row = 0; row < rows; ++row) {
    if (row % window_rows >= w.rows) continue;
    const uint64_t pixel =
        w.first_row + row / window_rows * repeat.repeatStride * kLines + row % window_rows;
    for (uint64_t line = 0; line < lines; ++line) {
      const uint64_t tap =
          w.first_column / kLine + line / window_lines * repeat.repeatStride + line % window_lines;
      const uint8_t* from = image_line(call, src, w, registers, static_cast<int64_t>(pixel),
                                       static_cast<int64_t>(tap));
      if (from == nullptr) from = padding;
      if (!transposes) {
        move_block(to + (row / kLines * lines + line) * kFractalBytes + row % kLines * kBlockBytes,
                   from);
        continue;
      }
      for (uint64_t column = line * kLine; column < (line + 1) * kLine; ++column) {
        const uint64_t fractal = is_left ? column / kLines * (rows / kLine) + row / kLine
                                         : row / kLine * column_fractals + column / kLines;
        set_bits_at<kSize>(to + fractal * kFractalBytes, column % kLines * kLine + row % kLine,
                           bits_at<kSize>(from, column % kLine));
      }
    }
  }
}

ASCENDRT_OUTLINED void SetFmatrix(uint16_t height, uint16_t width, const uint8_t* pads,
                                  AscendC::FmatrixMode which) {
  cube_registers().images[which == AscendC::FmatrixMode::FMATRIX_RIGHT] = {
      height, width, {pads[0], pads[1], pads[2], pads[3]}};
}

ASCENDRT_INLINE void Load3DSetFMatrixCal(uint16_t height, uint16_t width, const uint8_t* pads) {
  SetFmatrix(height, width, pads, AscendC::FmatrixMode::FMATRIX_LEFT);
}

template <class T>
ASCENDRT_UNSEEN void SetLoadDataPaddingValue(T value) {
  cube_registers().pad_bits = bits_of(value);
}

ASCENDRT_UNSEEN void SetLoadDataBoundary(uint32_t bytes) { cube_registers().boundary = bytes; }

ASCENDRT_UNSEEN void SetLoadDataRepeat(const AscendC::LoadDataRepeatParam& repeat) {
  cube_registers().repeat = repeat;
}

template <class T,
          const AscendC::IsResetLoad3dConfig& kReset = AscendC::IS_RESER_LOAD3D_DEFAULT_CONFIG,
          class U = T>
ASCENDRT_INLINE void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                              const AscendC::LoadData3DParamsV2<U>& p, Site site = {}) {
  if (!on_cube_core()) return;
  if constexpr (kReset.isSetFMatrix) {
    SetFmatrix(p.l1H, p.l1W, p.padList, AscendC::FmatrixMode{p.fMatrixCtrl});
  }
  if constexpr (kReset.isSetPadding) SetLoadDataPaddingValue(p.padValue);
  const Window window{p.channelSize,
                      p.kExtension,
                      p.mExtension,
                      p.kStartPt,
                      p.mStartPt,
                      {p.strideW, p.strideH},
                      {p.filterW + 256 * p.filterSizeW, p.filterH + 256 * p.filterSizeH},
                      {p.dilationFilterW, p.dilationFilterH},
                      p.enTranspose,
                      p.fMatrixCtrl};
  load_window<kBits<T>>(local_of(dst), local_of(src), window, site);
}

// It is a template in its parameters, so that a list in braces picks another form.
template <class T, class Params,
          std::enable_if_t<std::is_same_v<Params, AscendC::LoadData3DParamsV2Pro>, int> = 0>
ASCENDRT_INLINE void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Params& p,
                              Site site = {}) {
  if (!on_cube_core()) return;
  const auto extent = [&p](int index) { return p.extConfig >> 16 * index & 0xFFFF; };
  const auto field = [&p](int index) -> int64_t { return p.filterConfig >> 8 * index & 0xFF; };
  const Window window{p.channelSize,
                      extent(0),
                      extent(1),
                      extent(2),
                      extent(3),
                      {field(0), field(1)},
                      {field(2) + 256 * p.filterSizeW, field(3) + 256 * p.filterSizeH},
                      {field(4), field(5)},
                      p.enTranspose,
                      p.fMatrixCtrl};
  load_window<kBits<T>>(local_of(dst), local_of(src), window, site);
}

}  // namespace ascendrt::device

namespace AscendC {
using ascendrt::device::Load3DSetFMatrixCal;
using ascendrt::device::LoadData;
using ascendrt::device::SetFmatrix;
using ascendrt::device::SetLoadDataBoundary;
using ascendrt::device::SetLoadDataPaddingValue;
using ascendrt::device::SetLoadDataRepeat;
}  // namespace AscendC
