// Functions that make or move elements without arithmetic on them.
// Included on demand for: Broad[Cc]ast Arange ArithProgression (Un)?Pad(Params)? Fill
// Included on demand for: SelectWithBytesMask\w* DropOut(ShapeInfo)?
#pragma once

#include "ascendrt/lib/operation.h"
#include "ascendrt/lib/tiling_data.h"
#include "ascendrt/memory/data_copy.h"

namespace AscendC {

struct PadParams {
  uint16_t leftPad = 0;
  uint16_t rightPad = 0;
  int32_t padValue = 0;
};

struct UnPadParams {
  uint16_t leftPad = 0;
  uint16_t rightPad = 0;
};

struct DropOutShapeInfo {
  uint32_t firstAxis = 0;
  uint32_t srcLastAxis = 0;
  uint32_t maskLastAxis = 0;
};
using SelectWithBytesMaskShapeInfo = DropOutShapeInfo;

}  // namespace AscendC

namespace ascendrt::lib {

template <class T>
ASCENDRT_INLINE void copy(Operation& op, const LocalTensor<T>& dst, uint64_t to,
                          const LocalTensor<T>& src, uint64_t from, uint64_t count) {
  copy_local(op.call, op.operand(dst, to, count), op.operand(src, from, count), count * sizeof(T));
}

// It goes from the last row to the first, so that the result may lie over the source.
template <int32_t kRank, class T>
ASCENDRT_OUTLINED void broadcast(const Request& request, const LocalTensor<T>& dst,
                                 const LocalTensor<T>& src, const uint32_t* to,
                                 const uint32_t* from) {
  static_assert(kRank == 1 || kRank == 2, "Broadcast takes one or two dimensions on the chip");
  Operation op(request);
  const uint32_t rows = kRank == 2 ? to[0] : 1;
  const uint32_t source_rows = kRank == 2 ? from[0] : 1;
  const uint32_t width = to[kRank - 1];
  const uint32_t source_width = from[kRank - 1];
  op.require(
      (source_rows == 1 || source_rows == rows) && (source_width == 1 || source_width == width),
      "each axis of the source must be 1 or as long as the destination's");
  for (uint64_t row = rows; row-- > 0;) {
    const uint64_t first = source_rows == 1 ? 0 : row * source_width;
    if (source_width == width) {
      copy(op, dst, row * width, src, first, width);
    } else {
      const Line<T> x = op.read(src, first, 1);
      op.put(dst, row, x[0], x, width);
    }
  }
}

template <class T>
ASCENDRT_OUTLINED void arange(const Request& request, const LocalTensor<T>& dst, Computed<T> first,
                              Computed<T> step, int32_t count) {
  Operation op(request);
  op.require(count >= 0, "the count must not be negative");
  const Line<T> y = op.write(dst, 0, count);
  for (int32_t i = 0; i < count; ++i) y.set(i, first + static_cast<Computed<T>>(i) * step);
}

// Rows that end within a block grow to its end. Others keep their length.
template <class T>
ASCENDRT_OUTLINED void pad(const Request& request, const LocalTensor<T>& dst,
                           const LocalTensor<T>& src, const AscendC::PadParams& params,
                           const PadTiling& tiling) {
  Operation op(request);
  const uint32_t padded = whole_blocks(tiling.srcWidth * sizeof(T)) / sizeof(T);
  const uint32_t left = padded == tiling.srcWidth ? 0 : params.leftPad;
  const uint32_t width = tiling.srcOriWidth;
  op.require(left + width + params.rightPad <= padded,
             "the padding goes past the row's last block");
  for (uint64_t row = tiling.srcHeight; row-- > 0;) {
    copy(op, dst, row * padded + left, src, row * tiling.srcWidth, width);
    const Line<T> start = op.write(dst, row * padded, left);
    const Line<T> end = op.write(dst, row * padded + left + width, padded - left - width);
    for (uint32_t i = 0; i < start.size; ++i) start.set(i, params.padValue);
    for (uint32_t i = 0; i < end.size; ++i) end.set(i, params.padValue);
  }
}

template <class T>
ASCENDRT_OUTLINED void unpad(const Request& request, const LocalTensor<T>& dst,
                             const LocalTensor<T>& src, const AscendC::UnPadParams& params,
                             const UnPadTiling& tiling) {
  Operation op(request);
  op.require_whole_blocks<T>(tiling.srcWidth);
  op.require(params.rightPad < tiling.srcWidth, "rightPad must be less than the width");
  const uint32_t width = tiling.srcWidth - params.rightPad;
  for (uint64_t row = 0; row < tiling.srcHeight; ++row) {
    copy(op, dst, row * width, src, row * tiling.srcWidth, width);
  }
}

// An element keeps its value where its mask is set, or is clear, as `kept_if` says.
template <class T, class M>
ASCENDRT_OUTLINED void select_by_bytes(const Request& request, const LocalTensor<T>& dst,
                                       const LocalTensor<T>& src, T other,
                                       const LocalTensor<M>& mask,
                                       const AscendC::DropOutShapeInfo& shape, bool kept_if) {
  Operation op(request, kBlockBytes);
  const uint32_t width = shape.srcLastAxis;
  op.require(shape.maskLastAxis >= width, "the mask's rows are shorter than the source's");
  for (uint64_t row = 0; row < shape.firstAxis; ++row) {
    const Line<Raw<M>> flags =
        op.read(mask.template ReinterpretCast<Raw<M>>(), row * shape.maskLastAxis, width);
    const Line<T> x = op.read(src, row * width, width);
    const Line<T> y = op.write(dst, row * width, width, flags, width);
    for (uint32_t i = 0; i < width; ++i) y.set(i, (flags[i] != 0) == kept_if ? x[i] : other);
  }
}

// Modes 1 and 2 have a byte for each element, and 3 and 4 a bit. In 1 and 4 the mask's rows are
// padded.
template <class T>
ASCENDRT_OUTLINED void drop_out(const Request& request, const LocalTensor<T>& dst,
                                const LocalTensor<T>& src, const LocalTensor<uint8_t>& mask,
                                float kept, const AscendC::DropOutShapeInfo& shape, uint32_t mode) {
  Operation op(request);
  const uint32_t width = shape.srcLastAxis;
  const bool has_bits = mode == 0 ? shape.maskLastAxis < width : mode >= 3;
  const uint64_t stride = mode == 2 || mode == 3 ? width : shape.maskLastAxis * (has_bits ? 8 : 1);
  op.require(stride >= width, "the mask's rows are shorter than the source's");
  const Computed<T> scale = T(1 / kept);
  for (uint64_t row = 0; row < shape.firstAxis; ++row) {
    const uint64_t first = row * stride;
    const uint32_t skipped = first % 8;
    const Line<uint8_t> flags = has_bits ? op.read(mask, first / 8, (skipped + width + 7) / 8)
                                         : op.read(mask, first, width);
    const Line<T> x = op.read(src, row * width, width);
    const Line<T> y = op.write(dst, row * width, width, x, width);
    for (uint32_t i = 0; i < width; ++i) {
      const bool keeps = has_bits ? flags[(skipped + i) / 8] >> (skipped + i) % 8 & 1 : flags[i];
      y.set(i, keeps ? x[i] * scale : 0);
    }
  }
}

}  // namespace ascendrt::lib

// Each of these has an older spelling too.
#define ASCENDRT_BROADCAST(Name)                                                                \
  ASCENDRT_LIBRARY(                                                                             \
      Name, (class T, int32_t kRank, int32_t kAxis, bool kReuseSource = false),                 \
      (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) src, const uint32_t to[], const uint32_t from[]), (), \
      broadcast<kRank>(request, dst, src, to, from))
#define ASCENDRT_ARANGE(Name)                                                                 \
  ASCENDRT_PLAIN(                                                                             \
      Name, (class T),                                                                        \
      (ASCENDRT_OF(T) dst, ASCENDRT_GIVEN(T) first, ASCENDRT_GIVEN(T) step, int32_t count, ), \
      arange(request, dst, first, step, count))
#define ASCENDRT_SELECT(Name, Sources, kept_if)                                                  \
  ASCENDRT_PLAIN(Name, (class T, class M, bool kReuseMask = true),                               \
                 (ASCENDRT_OF(T) dst, ASCENDRT_UNWRAP Sources, ASCENDRT_OF(M) mask,              \
                  ASCENDRT_OF(uint8_t) buffer, const SelectWithBytesMaskShapeInfo& shape, ),     \
                 select_by_bytes(with_buffer(request.name, site, buffer), dst, src, other, mask, \
                                 shape, kept_if))

namespace AscendC {

ASCENDRT_BROADCAST(Broadcast)
ASCENDRT_BROADCAST(BroadCast)
ASCENDRT_ARANGE(Arange)
ASCENDRT_ARANGE(ArithProgression)
ASCENDRT_SELECT(Select, (ASCENDRT_OF(T) src, ASCENDRT_GIVEN(T) other), false)
ASCENDRT_SELECT(Select, (ASCENDRT_GIVEN(T) other, ASCENDRT_OF(T) src), true)
ASCENDRT_SELECT(SelectWithBytesMask, (ASCENDRT_OF(T) src, ASCENDRT_GIVEN(T) other), false)
ASCENDRT_SELECT(SelectWithBytesMask, (ASCENDRT_GIVEN(T) other, ASCENDRT_OF(T) src), true)

ASCENDRT_LIBRARY(Pad, (class T), (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) src, const PadParams& params),
                 (const PadTiling& tiling, ), pad(request, dst, src, params, tiling))
ASCENDRT_LIBRARY(UnPad, (class T),
                 (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) src, const UnPadParams& params),
                 (const UnPadTiling& tiling, ), unpad(request, dst, src, params, tiling))
ASCENDRT_LIBRARY(DropOut, (class T, bool kInitBitMode = false, uint32_t kMode = 0),
                 (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) src, ASCENDRT_OF(uint8_t) mask),
                 (float kept, const DropOutShapeInfo& shape, ),
                 drop_out(request, dst, src, mask, kept, shape, kMode))

template <class T>
ASCENDRT_INLINE void Fill(const GlobalTensor<T>& dst, uint64_t count, ASCENDRT_GIVEN(T) value,
                          ascendrt::device::Site site = {}) {
  InitGlobalMemory(dst, count, value, site);
}

}  // namespace AscendC
