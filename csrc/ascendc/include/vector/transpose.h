// Transpose and TransDataTo5HD.
#pragma once

#include "ascendrt/memory/tensor.h"

namespace AscendC {

enum class TransposeType : uint8_t {
  TRANSPOSE_TYPE_NONE,
  TRANSPOSE_NZ2ND_0213,
  TRANSPOSE_NZ2NZ_0213,
  TRANSPOSE_NZ2NZ_012_WITH_N,
  TRANSPOSE_NZ2ND_012_WITH_N,
  TRANSPOSE_NZ2ND_012_WITHOUT_N,
  TRANSPOSE_NZ2NZ_012_WITHOUT_N,
  TRANSPOSE_ND2ND_ONLY,
  TRANSPOSE_ND2ND_B16 = 10,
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

// Which of the next `count` elements, or of the next 64, the checker knows to be undefined.
template <class Element>
ASCENDRT_INLINE uint64_t undefined_among(const Call& call, Local at, size_t count) {
  const uint64_t chosen = count < 64 ? (uint64_t{1} << count) - 1 : ~uint64_t{0};
  return ASCENDRT_NOTE(Lanes, call, at, kBits<Element>, chosen, ASCENDRT_LOCAL_READ, 0);
}

// Transposes from one place in local memory to another, which may be the same for a 16 by 16
// matrix.
template <class Element>
ASCENDRT_OUTLINED void transpose_local(const Call& call, Local to, Local from, size_t rows,
                                       size_t columns) {
  const size_t bytes = rows * columns * sizeof(Element);
  const uint8_t* source = read_local(call, from, bytes);
  uint8_t copy[kSide * kSide * sizeof(Element)];
  if (bytes <= sizeof copy) {
    move_bytes(copy, source, bytes);
    source = copy;
  }
  // One bit for each element that the largest unified buffer can hold.
  uint64_t undefined[kChecked ? 256 * 1024 / 64 : 1];
  const size_t count = rows * columns;
  for (size_t at = 0; kChecked && at < count; at += 64) {
    undefined[at / 64] = undefined_among<Element>(call, from + at * sizeof(Element), count - at);
  }
  transpose_matrix<Element>(write_local(call, to, bytes), source, rows, columns);
  for (size_t at = 0; kChecked && at < count; ++at) {
    if ((undefined[at / 64] >> at % 64 & 1) == 0) continue;
    spoil_local(call, to + (at % columns * rows + at / columns) * sizeof(Element), sizeof(Element));
  }
}

// A 16 by 16 matrix, which may be transposed in place.
template <class T>
ASCENDRT_OUTLINED void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                 Site site = {}) {
  if (!on_vector_core()) return;
  ASCENDRT_TAKES(Transpose, T, half, int16_t, uint16_t);
  const Call call{"Transpose", site};
  check_aligned(call, "source", local_of(src));
  check_aligned(call, "destination", local_of(dst));
  transpose_local<uint16_t>(call, local_of(dst), local_of(src), kSide, kSide);
}

template <class T>
ASCENDRT_OUTLINED void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                 const LocalTensor<uint8_t>& /*scratch*/,
                                 const AscendC::TransposeParamsExt& params, Site site = {}) {
  if (!on_vector_core()) return;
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
  check_aligned(call, "source", local_of(src));
  check_aligned(call, "destination", local_of(dst));
  // The chip has barriers between the steps of this form.
  order_pipes(PIPE_V, PIPE_V);
  for (size_t at = 0; at < image * params.nSize; at += image) {
    transpose_local<Raw<T>>(call, local_of(dst) + at, local_of(src) + at, rows,
                            plane * params.cSize / rows);
  }
}

// Sixteen source blocks are the rows of a matrix whose columns go to sixteen other blocks. With
// one repeat, the chip adds the strides to the addresses.
template <class T>
ASCENDRT_OUTLINED void TransDataTo5HD(const uint64_t* dst, const uint64_t* src,
                                      const AscendC::TransDataTo5HDParams& params, Site site = {}) {
  if (!on_vector_core()) return;
  ASCENDRT_TAKES(TransDataTo5HD, T, half, float, int8_t, uint8_t, int16_t, uint16_t, int32_t,
                 uint32_t);
  constexpr size_t kRowBytes = sizeof(T) == 1 ? kBlockBytes / 2 : kBlockBytes;
  const Call call{"TransDataTo5HD", site};
  uint8_t rows[kSide * kRowBytes];
  uint8_t columns[sizeof rows];
  constexpr size_t kInRow = kRowBytes / sizeof(T);
  uint64_t undefined[kSide];
  for (uint64_t repeat = 0; repeat < params.repeatTimes; ++repeat) {
    const uint64_t step = (params.repeatTimes == 1 ? 1 : repeat) * kBlockBytes;
    for (size_t i = 0; i < kSide; ++i) {
      const Local block = local_at(src[i]) + step * params.srcRepStride;
      check_aligned(call, "source", block);
      const Local row = block + (params.srcHighHalf ? kBlockBytes - kRowBytes : 0);
      move_bytes(rows + i * kRowBytes, read_local(call, row, kRowBytes), kRowBytes);
      undefined[i] = undefined_among<T>(call, row, kInRow);
    }
    transpose_matrix<Raw<T>>(columns, rows, kSide, kInRow);
    for (size_t i = 0; i < kSide; ++i) {
      const Local block = local_at(dst[i]) + step * params.dstRepStride;
      check_aligned(call, "destination", block);
      const Local row = block + (params.dstHighHalf ? kBlockBytes - kRowBytes : 0);
      move_bytes(write_local(call, row, kRowBytes), columns + i * kRowBytes, kRowBytes);
      for (size_t at = i * kInRow; kChecked && at < (i + 1) * kInRow; ++at) {
        if ((undefined[at % kSide] >> at / kSide & 1) == 0) continue;
        spoil_local(call, row + at % kInRow * sizeof(T), sizeof(T));
      }
    }
  }
}

template <class T>
ASCENDRT_INLINE void TransDataTo5HD(const LocalTensor<T> (&dst)[kSide],
                                    const LocalTensor<T> (&src)[kSide],
                                    const AscendC::TransDataTo5HDParams& params, Site site = {}) {
  uint64_t offsets[2][kSide];
  for (size_t i = 0; i < kSide; ++i) {
    offsets[0][i] = local_of(dst[i]).offset;
    offsets[1][i] = local_of(src[i]).offset;
  }
  TransDataTo5HD<T>(offsets[0], offsets[1], params, site);
}

}  // namespace ascendrt::device

namespace AscendC {
using ascendrt::device::TransDataTo5HD;
using ascendrt::device::Transpose;
}  // namespace AscendC
