// Loads of whole fractals into L1, L0A and L0B, and fills of those memories.
// Included on demand for: LoadData\w* InitConstValue\w* Fill PAD_SIZE TOTAL_L[01]\w*_SIZE
#pragma once

#include "ascendrt/cube/image_load.h"

namespace ascendrt::device {

ASCENDRT_OUTLINED void load_fractals(Local dst, Local src, const AscendC::LoadData2DParams& p,
                                     uint32_t bits, Site site) {
  if (p.repeatTimes == 0) return;
  const Call call{"LoadData", site, PIPE_MTE1};
  check_load(call, dst, src);
  if (p.ifTranspose && bits != 16) {
    fault(site, "LoadData transposes only 16-bit elements; use LoadDataWithTranspose");
  }
  count_moved(src.memory, dst.memory, p.repeatTimes * kFractalBytes);
  for (uint64_t t = 0; t < p.repeatTimes; ++t) {
    const Local from = src + (p.startIndex + t * p.srcStride) * kFractalBytes;
    const Local to = dst + t * (p.dstGap + 1) * kFractalBytes;
    if (p.ifTranspose) {
      const uint8_t* source = read_local(call, from, kFractalBytes);
      transpose_fractal(write_local(call, to, kFractalBytes), source);
    } else {
      copy_local(call, to, from, kFractalBytes);
    }
  }
}

ASCENDRT_OUTLINED void load_global_fractals(Local dst, const uint8_t* src,
                                            const AscendC::LoadData2DParams& p, Site site) {
  if (p.repeatTimes == 0) return;
  const Call call{"LoadData", site, PIPE_MTE2};
  const bool is_to_l1 = dst.memory == Hardware::L1;
  if (is_to_l1) check_aligned(call, "destination", dst);
  if (!is_to_l1) check_l0(call, dst);
  if (p.ifTranspose) fault(site, "LoadData cannot transpose on the way from global memory");
  count_moved(Hardware::GM, dst.memory, p.repeatTimes * kFractalBytes);
  const int64_t step = is_to_l1 && p.addrMode != 0 ? -p.srcStride : p.srcStride;
  for (int64_t t = 0; t < p.repeatTimes; ++t) {
    load_global(call, dst + t * (p.dstGap + 1) * kFractalBytes,
                src + (p.startIndex + t * step) * int64_t{kFractalBytes}, kFractalBytes,
                ASCENDRT_ACCESS_WHOLE_BLOCKS);
  }
}

// Each repeat transposes a square whose side is a line, or 16 if that is more. Its fractals are
// stacked, or for 32 bits side by side.
template <uint32_t kSize>
ASCENDRT_OUTLINED void load_squares(Local dst, Local src,
                                    const AscendC::LoadData2dTransposeParams& p, Site site) {
  constexpr uint64_t kLine = 8 * kBlockBytes / kSize;
  constexpr uint64_t kSide = kLine > kLines ? kLine : kLines;
  constexpr uint64_t kSquareBytes = kSide * kSide * kSize / 8;
  constexpr uint64_t kFractals = kSquareBytes / kFractalBytes;
  if (p.repeatTimes == 0) return;
  const Call call{"LoadDataWithTranspose", site, PIPE_MTE1};
  check_load(call, dst, src);
  if (kSize == 4) check_memory(call, "destination", dst, Hardware::L0B);
  count_moved(src.memory, dst.memory, p.repeatTimes * kSquareBytes);
  for (uint64_t t = 0; t < p.repeatTimes; ++t) {
    const uint8_t* from =
        read_local(call, src + (p.startIndex + t * p.srcStride) * kSquareBytes, kSquareBytes);
    uint8_t* to[kFractals];
    for (uint64_t f = 0; f < kFractals; ++f) {
      const uint64_t fractal = t * (p.dstGap + 1) + f * (p.dstFracGap + 1);
      to[f] = write_local(call, dst + fractal * kFractalBytes, kFractalBytes);
    }
    if constexpr (kSize == 16) {
      transpose_fractal(to[0], from);
      continue;
    }
    for (uint64_t r = 0; r < kSide; ++r) {
      for (uint64_t c = 0; c < kSide; ++c) {
        const uint8_t* source = from + (c / kLines + r / kLine) * kFractalBytes;
        set_bits_at<kSize>(to[r / kLines + c / kLine], r % kLines * kLine + c % kLine,
                           bits_at<kSize>(source, c % kLines * kLine + r % kLine));
      }
    }
  }
}

ASCENDRT_OUTLINED void load_sparse(Local dst, Local src, Local indices,
                                   const AscendC::LoadData2DParams& p, Site site) {
  constexpr uint64_t kIndexBytes = kFractalBytes / 4;
  if (p.repeatTimes == 0) return;
  const Call call{"LoadDataWithSparse", site, PIPE_MTE1};
  check_load(call, dst, src);
  check_memory(call, "destination", dst, Hardware::L0B);
  check_operand(call, "indices", indices, Hardware::L1, kBlockBytes);
  const uint64_t count = p.repeatTimes;
  count_moved(src.memory, dst.memory, count * (kFractalBytes + kIndexBytes));
  copy_local(call, dst, src + p.startIndex * kFractalBytes, count * kFractalBytes);
  move_bytes(sparse_indices(dst.offset),
             read_local(call, indices + p.startIndex * kIndexBytes, count * kIndexBytes),
             count * kIndexBytes);
}

template <class T>
ASCENDRT_OUTLINED void fill_units(Local dst, const AscendC::InitConstValueParams<T>& p, Site site) {
  static_assert(sizeof(T) == 2 || sizeof(T) == 4, "Fill takes 16- and 32-bit types on the chip");
  const bool is_l1 = dst.memory == Hardware::L1;
  const Call call{"Fill", site, is_l1 ? PIPE_MTE2 : PIPE_MTE1};
  if (is_l1) check_aligned(call, "destination", dst);
  if (!is_l1) check_l0(call, dst);
  const uint64_t unit = is_l1 ? kBlockBytes : kFractalBytes;
  const uint64_t bytes = p.blockNum * unit;
  for (uint64_t t = 0; bytes != 0 && t < p.repeatTimes; ++t) {
    fill_bytes(write_local(call, dst + t * (bytes + p.dstGap * unit), bytes), bytes,
               bits_of(p.initValue), sizeof(T));
  }
}

template <class T>
ASCENDRT_INLINE void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                              const AscendC::LoadData2DParams& params, Site site = {}) {
  if (on_cube_core()) load_fractals(local_of(dst), local_of(src), params, kBits<T>, site);
}

template <class T>
ASCENDRT_INLINE void LoadData(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                              const AscendC::LoadData2DParams& params, Site site = {}) {
  if (on_cube_core()) load_global_fractals(local_of(dst), bytes_of(src), params, site);
}

// The chip does nothing for this form, which no kernel can mean. It is a template, so that a list
// in braces picks the form above.
template <class T, class Params,
          class = std::enable_if_t<
              kOneOf<Params, AscendC::LoadData2DParamsV2, AscendC::LoadData3DParamsV1<T>>>>
ASCENDRT_INLINE void LoadData(const LocalTensor<T>& /*dst*/, const LocalTensor<T>& /*src*/,
                              const Params& /*params*/, Site site = {}) {
  if (on_cube_core()) {
    fault(site, "LoadData2DParamsV2 and LoadData3DParamsV1 are for other chips than the 910B");
  }
}

template <class T>
ASCENDRT_INLINE void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                           const AscendC::LoadData2dTransposeParams& params,
                                           Site site = {}) {
  if (on_cube_core()) load_squares<kBits<T>>(local_of(dst), local_of(src), params, site);
}

template <class T = int8_t, class Index = uint8_t>
ASCENDRT_INLINE void LoadDataWithSparse(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                        const LocalTensor<Index>& indices,
                                        const AscendC::LoadData2DParams& params, Site site = {}) {
  ASCENDRT_TAKES(LoadDataWithSparse, T, int8_t);
  if (on_cube_core()) load_sparse(local_of(dst), local_of(src), local_of(indices), params, site);
}

template <class T, class U = T>
ASCENDRT_INLINE void Fill(const LocalTensor<T>& dst, const AscendC::InitConstValueParams<U>& params,
                          Site site = {}) {
  if (on_cube_core()) fill_units(local_of(dst), params, site);
}

template <class T, class U = T>
ASCENDRT_INLINE void InitConstValue(const LocalTensor<T>& dst,
                                    const AscendC::InitConstValueParams<U>& params,
                                    Site site = {}) {
  Fill(dst, params, site);
}

}  // namespace ascendrt::device

namespace AscendC {
using ascendrt::device::Fill;
using ascendrt::device::InitConstValue;
using ascendrt::device::LoadData;
using ascendrt::device::LoadDataWithSparse;
using ascendrt::device::LoadDataWithTranspose;
}  // namespace AscendC
