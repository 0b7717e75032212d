// Conversions between the chip's data formats.
// Included on demand for: ConfusionTranspose\w* TransData(Params|Config)?
#pragma once

#include "ascendrt/lib/layout.h"
#include "ascendrt/lib/operation.h"
#include "ascendrt/lib/tiling_data.h"
#include "ascendrt/vector/transpose.h"

namespace AscendC {

struct TransDataConfig {
  DataFormat srcFormat;
  DataFormat dstFormat;
};

template <class From, class To>
struct TransDataParams {
  From srcLayout;
  To dstLayout;
};

}  // namespace AscendC

namespace ascendrt::lib {

// Element i goes from `from(i)` to `to(i)`. The padding becomes zeros.
template <class T, class To, class From>
ASCENDRT_INLINE void rearrange(Operation& op, const LocalTensor<T>& dst, uint32_t dst_size,
                               const LocalTensor<T>& src, uint32_t src_size, uint32_t count, To to,
                               From from) {
  const Line<T> x = op.read(src, 0, src_size);
  const Line<T> y = op.write(dst, 0, dst_size);
  fill_bytes(y.bytes, dst_size * sizeof(T), 0, 1);
  for (uint32_t i = 0; i < count; ++i) y.set(to(i), x[from(i)]);
}

// Matrices one after another, each by rows or in the NZ format's strips of 16 columns.
struct Matrices {
  uint32_t count;
  uint32_t rows;
  uint32_t columns;
  bool nz;

  ASCENDRT_INLINE uint32_t height() const { return nz ? round_up(rows, 16) : rows; }
  ASCENDRT_INLINE uint32_t width() const { return round_up(columns, 16); }
  ASCENDRT_INLINE uint32_t size() const { return count * height() * width(); }
  ASCENDRT_INLINE uint32_t at(uint32_t matrix, uint32_t row, uint32_t column) const {
    const uint32_t inside =
        nz ? (column / 16 * height() + row) * 16 + column % 16 : row * width() + column;
    return matrix * height() * width() + inside;
  }
};

// The three ways to hold attention heads of the shape [batch, head, position, channel].
struct Heads {
  enum Kind { kHeadFirst, kPositionFirst, kJoined };

  ASCENDRT_INLINE Heads(const ConfusionTransposeTiling& tiling, Kind how, bool nz)
      : kind(how), heads(tiling.param1), positions(tiling.param2), channels(tiling.param3) {
    const uint32_t batch = tiling.param0;
    matrices = kind == kHeadFirst       ? Matrices{batch * heads, positions, channels, nz}
               : kind == kPositionFirst ? Matrices{batch * positions, heads, channels, nz}
                                        : Matrices{batch, positions, heads * channels, nz};
  }

  ASCENDRT_INLINE uint32_t operator()(uint32_t i) const {
    const uint32_t channel = i % channels;
    const uint32_t position = i / channels % positions;
    const uint32_t head = i / channels / positions % heads;
    const uint32_t batch = i / channels / positions / heads;
    if (kind == kHeadFirst) return matrices.at(batch * heads + head, position, channel);
    if (kind == kJoined) return matrices.at(batch, position, head * channels + channel);
    return matrices.at(batch * positions + position, head, channel);
  }

  Kind kind;
  uint32_t heads, positions, channels;
  Matrices matrices = {};
};

// The tiling's first parameters are the shape, as GetTransposeTilingInfo stores it.
template <class T>
ASCENDRT_OUTLINED void transpose_heads(const Request& request, const LocalTensor<T>& dst,
                                       const LocalTensor<T>& src, AscendC::TransposeType type,
                                       const ConfusionTransposeTiling& tiling) {
  Operation op(request);
  const auto number = static_cast<uint32_t>(type);
  op.require(number >= 1 && number <= 7,
             "this chip has only the types from NZ2ND_0213 to ND2ND_ONLY");
  if (type == AscendC::TransposeType::TRANSPOSE_ND2ND_ONLY) {
    const uint32_t height = tiling.param0;
    const uint32_t width = tiling.param1;
    const uint32_t size = height * width;
    return rearrange(op, dst, size, src, size, size, ASCENDRT_AT(i % width * height + i / width),
                     ASCENDRT_AT(i));
  }
  const bool splits = number == 3 || number == 4;
  const Heads from(tiling, splits ? Heads::kJoined : Heads::kHeadFirst, true);
  const Heads to(tiling,
                 number <= 2 ? Heads::kPositionFirst
                 : splits    ? Heads::kHeadFirst
                             : Heads::kJoined,
                 number == 2 || number == 3 || number == 6);
  rearrange(op, dst, to.matrices.size(), src, from.matrices.size(),
            tiling.param0 * tiling.param1 * tiling.param2 * tiling.param3, to, from);
}

// Between NCDHW, whose planes are padded to whole blocks, and a format with channels in sixteens.
template <class T>
ASCENDRT_OUTLINED void convert_volumes(const Request& request, const LocalTensor<T>& dst,
                                       const LocalTensor<T>& src, uint32_t n, uint32_t c,
                                       uint32_t d, uint32_t plane, bool is_fractal, bool to_plain) {
  static_assert(sizeof(T) == 2, "TransData takes 16-bit elements on the chip");
  Operation op(request);
  const uint32_t padded_plane = round_up(plane, 16);
  const uint32_t groups = round_up(c, 16) / 16;
  const uint32_t images = is_fractal ? round_up(n, 16) : n;
  const auto plain = ASCENDRT_AT(i / plane * padded_plane + i % plane);
  const auto blocked = [&](uint32_t i) __attribute__((always_inline)) {
    const uint32_t channel = i / plane / d % c;
    const uint32_t image = i / plane / d / c;
    const uint32_t point = (i / plane % d * groups + channel / 16) * plane + i % plane;
    return (is_fractal ? point * images + image : image * d * groups * plane + point) * 16 +
           channel % 16;
  };
  const uint32_t plain_size = n * c * d * padded_plane;
  const uint32_t blocked_size = images * d * groups * plane * 16;
  if (to_plain) {
    rearrange(op, dst, plain_size, src, blocked_size, n * c * d * plane, plain, blocked);
  } else {
    rearrange(op, dst, blocked_size, src, plain_size, n * c * d * plane, blocked, plain);
  }
}

template <const AscendC::TransDataConfig& kConfig, class T, class Params>
ASCENDRT_INLINE void trans_data(const Request& request, const LocalTensor<T>& dst,
                                const LocalTensor<T>& src, const Params& params) {
  using AscendC::DataFormat;
  constexpr bool kToPlain = kConfig.dstFormat == DataFormat::NCDHW;
  constexpr DataFormat kOther = kToPlain ? kConfig.srcFormat : kConfig.dstFormat;
  static_assert((kToPlain || kConfig.srcFormat == DataFormat::NCDHW) &&
                    (kOther == DataFormat::NDC1HWC0 || kOther == DataFormat::FRACTAL_Z_3D),
                "TransData converts between NCDHW and NDC1HWC0 or FRACTAL_Z_3D");
  const auto [n, c, d, h, w] =
      std::get<kToPlain>(std::tie(params.srcLayout, params.dstLayout)).shape;
  convert_volumes(request, dst, src, n, c, d, h * w, kOther == DataFormat::FRACTAL_Z_3D, kToPlain);
}

}  // namespace ascendrt::lib

#define ASCENDRT_TRANSPOSE(Name)                                                   \
  ASCENDRT_LIBRARY(Name, (class T), (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) src),      \
                   (TransposeType type, const ConfusionTransposeTiling& tiling, ), \
                   transpose_heads(request, dst, src, type, tiling))

namespace AscendC {

ASCENDRT_TRANSPOSE(Transpose)
ASCENDRT_TRANSPOSE(ConfusionTranspose)
ASCENDRT_LIBRARY(TransData, (const TransDataConfig& kConfig, class T, class From, class To),
                 (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) src),
                 (const TransDataParams<From, To>& params, ),
                 trans_data<kConfig>(request, dst, src, params))

}  // namespace AscendC
