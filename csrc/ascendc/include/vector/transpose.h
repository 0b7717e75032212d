// Transpose and TransDataTo5HD.
#pragma once

#include "ascendrt/memory/tensor.h"

namespace AscendC {

enum class TransposeType : uint8_t {
  TRANSPOSE_TYPE_NONE,
  TRANSPOSE_ND2ND_B16,
  TRANSPOSE_NCHW2NHWC,
  TRANSPOSE_NHWC2NCHW,
};

struct TransposeParamsExt {
  uint16_t nSize = 0;
  uint16_t cSize = 0;
  uint16_t hSize = 0;
  uint16_t wSize = 0;
  TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
};

struct TransDataTo5HDParams {
  TransDataTo5HDParams() = default;
  constexpr TransDataTo5HDParams(bool dst_high, bool src_high, uint8_t repeats, uint16_t dst_stride,
                                 uint16_t src_stride)
      : dstHighHalf(dst_high),
        srcHighHalf(src_high),
        repeatTimes(repeats),
        dstRepStride(dst_stride),
        srcRepStride(src_stride) {}

  bool dstHighHalf = false;  // for 8-bit elements, which fill half a block
  bool srcHighHalf = false;
  uint8_t repeatTimes = 1;
  uint16_t dstRepStride = 0;
  uint16_t srcRepStride = 0;
};

}  // namespace AscendC

namespace ascendrt::device {

constexpr size_t kSide = AscendC::NCHW_CONV_ADDR_LIST_SIZE;

template <class Element>
ASCENDRT_OUTLINED void transpose_matrix(uint8_t* to, const uint8_t* from, size_t rows,
                                        size_t columns) {
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column, from += sizeof(Element), compiler_fence()) {
      poke(to + (column * rows + row) * sizeof(Element), peek<Element>(from));
    }
  }
}

// A 16 by 16 matrix, which may be transposed in place.
template <class T>
ASCENDRT_OUTLINED void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                 Site site = {}) {
  ASCENDRT_TAKES(Transpose, T, half, int16_t, uint16_t);
  const Call call{"Transpose", site};
  uint8_t turned[kSide * kSide * sizeof(T)];
  transpose_matrix<uint16_t>(turned, reach_aligned(call, "source", offset_of(src), sizeof turned),
                             kSide, kSide);
  move_bytes(reach_aligned(call, "destination", offset_of(dst), sizeof turned), turned,
             sizeof turned);
}

template <class T>
ASCENDRT_OUTLINED void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                 const LocalTensor<uint8_t>& /*scratch*/,
                                 const AscendC::TransposeParamsExt& params, Site site = {}) {
  ASCENDRT_TAKES(Transpose, T, half, float, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t);
  using AscendC::TransposeType;
  const Call call{"Transpose", site};
  if (params.transposeType <= TransposeType::TRANSPOSE_ND2ND_B16) {
    if (sizeof(T) != 2) fault(site, "TRANSPOSE_ND2ND_B16 takes 16-bit elements only");
    return Transpose(dst.template ReinterpretCast<half>(), src.template ReinterpretCast<half>(),
                     site);
  }
  const size_t plane = size_t{params.hSize} * params.wSize;
  const size_t image = plane * params.cSize * sizeof(T);
  const size_t rows =
      params.transposeType == TransposeType::TRANSPOSE_NCHW2NHWC ? params.cSize : plane;
  const uint8_t* from = reach_aligned(call, "source", offset_of(src), image * params.nSize);
  uint8_t* to = reach_aligned(call, "destination", offset_of(dst), image * params.nSize);
  for (size_t at = 0; at < image * params.nSize; at += image) {
    transpose_matrix<Raw<T>>(to + at, from + at, rows, plane * params.cSize / rows);
  }
}

// Sixteen source blocks are the rows of a matrix whose columns go to sixteen other blocks. With
// one repeat, the chip adds the strides to the addresses.
template <class T>
ASCENDRT_OUTLINED void TransDataTo5HD(const uint64_t* dst, const uint64_t* src,
                                      const AscendC::TransDataTo5HDParams& params, Site site = {}) {
  ASCENDRT_TAKES(TransDataTo5HD, T, half, float, int8_t, uint8_t, int16_t, uint16_t, int32_t,
                 uint32_t);
  constexpr size_t kRowBytes = sizeof(T) == 1 ? kBlockBytes / 2 : kBlockBytes;
  const Call call{"TransDataTo5HD", site};
  uint8_t rows[kSide * kRowBytes];
  uint8_t columns[sizeof rows];
  for (uint64_t repeat = 0; repeat < params.repeatTimes; ++repeat) {
    const uint64_t step = (params.repeatTimes == 1 ? 1 : repeat) * kBlockBytes;
    for (size_t i = 0; i < kSide; ++i) {
      const uint8_t* block = reach_aligned(
          call, "source", unified_offset(src[i]) + step * params.srcRepStride, kBlockBytes);
      move_bytes(rows + i * kRowBytes, block + (params.srcHighHalf ? kBlockBytes - kRowBytes : 0),
                 kRowBytes);
    }
    transpose_matrix<Raw<T>>(columns, rows, kSide, kRowBytes / sizeof(T));
    for (size_t i = 0; i < kSide; ++i) {
      uint8_t* block = reach_aligned(
          call, "destination", unified_offset(dst[i]) + step * params.dstRepStride, kBlockBytes);
      move_bytes(block + (params.dstHighHalf ? kBlockBytes - kRowBytes : 0),
                 columns + i * kRowBytes, kRowBytes);
    }
  }
}

template <class T>
ASCENDRT_INLINE void TransDataTo5HD(const LocalTensor<T> (&dst)[kSide],
                                    const LocalTensor<T> (&src)[kSide],
                                    const AscendC::TransDataTo5HDParams& params, Site site = {}) {
  uint64_t offsets[2][kSide];
  for (size_t i = 0; i < kSide; ++i) {
    offsets[0][i] = offset_of(dst[i]);
    offsets[1][i] = offset_of(src[i]);
  }
  TransDataTo5HD<T>(offsets[0], offsets[1], params, site);
}

}  // namespace ascendrt::device

namespace AscendC {
using ascendrt::device::TransDataTo5HD;
using ascendrt::device::Transpose;
}  // namespace AscendC
