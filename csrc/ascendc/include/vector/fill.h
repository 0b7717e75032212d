// Operations that fill or copy elements without looking at them: Duplicate, Copy, Brcb; and
// CreateVecIndex.
#pragma once

#include "ascendrt/vector/elementwise.h"

namespace AscendC {

struct CopyRepeatParams {
  CopyRepeatParams() = default;
  constexpr CopyRepeatParams(uint16_t dst_block, uint16_t src_block, uint16_t dst_repeat,
                             uint16_t src_repeat)
      : dstStride(dst_block),
        srcStride(src_block),
        dstRepeatSize(dst_repeat),
        srcRepeatSize(src_repeat) {}

  uint16_t dstStride = DEFAULT_DATA_COPY_STRIDE;
  uint16_t srcStride = DEFAULT_DATA_COPY_STRIDE;
  uint16_t dstRepeatSize = DEFAULT_REPEAT_STRIDE;
  uint16_t srcRepeatSize = DEFAULT_REPEAT_STRIDE;
};

struct BrcbRepeatParams {
  BrcbRepeatParams() = default;
  constexpr BrcbRepeatParams(uint16_t dst_block, uint16_t dst_repeat)
      : dstBlkStride(dst_block), dstRepStride(dst_repeat) {}

  uint16_t dstBlkStride = DEFAULT_BLK_STRIDE;
  uint16_t dstRepStride = DEFAULT_REPEAT_STRIDE;
};

}  // namespace AscendC

#define ASCENDRT_MOVES(name, T) \
  ASCENDRT_TAKES(name, T, half, bfloat16_t, float, int16_t, uint16_t, int32_t, uint32_t)

namespace ascendrt::device {

ASCENDRT_LANE_OPERATION(Duplicate, true, b)
ASCENDRT_LANE_OPERATION(Copy, false, a)

template <class T>
ASCENDRT_INLINE void Duplicate(const LocalTensor<T>& dst, Given<T> scalar, int32_t count,
                               Site site = {}) {
  ASCENDRT_MOVES(Duplicate, T);
  const Local to = local_of(dst);
  run_counted(kMap<DuplicateLanes, Raw<T>>, to, to, to, bits_of(scalar), count, site);
}

template <class T, bool kSetMask = true>
ASCENDRT_INLINE void Duplicate(const LocalTensor<T>& dst, Given<T> scalar, Mask mask,
                               RepeatCount repeats, uint16_t block_stride,
                               Field<uint8_t> repeat_stride, Site site = {}) {
  ASCENDRT_MOVES(Duplicate, T);
  const Operand to =
      operand(dst, block_stride, checked_stride<uint8_t>(repeat_stride, repeats, site));
  run_masked(kMap<DuplicateLanes, Raw<T>>, to, to, to, bits_of(scalar), mask, kSetMask,
             checked(repeats, site), site);
}

// In counter mode, unlike the others, Copy runs every repeat, each over the whole count.
template <class T, bool kSetMask = true>
ASCENDRT_UNSEEN void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, Mask mask,
                          RepeatCount given, const AscendC::CopyRepeatParams& params,
                          Site site = {}) {
  ASCENDRT_MOVES(Copy, T);
  const uint8_t repeats = checked(given, site);
  const Instruction& copy = kMap<CopyLanes, Raw<T>>;
  const Operand to = operand(dst, params.dstStride, params.dstRepeatSize);
  const Operand from = operand(src, params.srcStride, params.srcRepeatSize);
  if (!core().counting) return run_masked(copy, to, from, from, 0, mask, kSetMask, repeats, site);
  for (uint32_t repeat = 0; repeat < repeats; ++repeat) {
    const Operand row{from.block_at(repeat, 0), kBits<T>, from.block_stride, 8 * from.block_stride};
    run_masked(copy, {to.block_at(repeat, 0), kBits<T>, to.block_stride, 8 * to.block_stride}, row,
               row, 0, mask, kSetMask, 1, site);
  }
}

// Each repeat takes the next eight elements, and fills one block with each.
template <class T>
ASCENDRT_OUTLINED void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, RepeatCount given,
                            const AscendC::BrcbRepeatParams& params, Site site = {}) {
  if (!on_vector_core()) return;
  ASCENDRT_MOVES(Brcb, T);
  const uint8_t repeats = checked(given, site);
  constexpr size_t kTaken = AscendC::BRCB_BROADCAST_NUMBER;
  const Call call{"Brcb", site};
  if (repeats == 0) return;
  check_aligned(call, "source", local_of(src));
  const Operand to = operand(dst, params.dstBlkStride, params.dstRepStride);
  Staged staged;
  for (uint32_t repeat = 0; repeat < repeats; ++repeat) {
    const Local taken = local_of(src) + repeat * kTaken * sizeof(T);
    const uint8_t* from = locate(call, taken, kTaken * sizeof(T));
    const uint64_t junk = ASCENDRT_NOTE(Lanes, call, taken, kBits<T>, 0xFF, ASCENDRT_LOCAL_READ, 0);
    Bits undefined = 0;
    for (size_t i = 0; i < kTaken; ++i, from += sizeof(T), compiler_fence()) {
      if ((junk >> i & 1) != 0) undefined |= first_bits(kWidth<T> / 8) << i * kWidth<T> / 8;
      const auto same = splat(peek<Raw<T>>(from));
      for (size_t at = 0; at < kBlockBytes; at += sizeof same) {
        poke(staged.bytes + i * kBlockBytes + at, same);
      }
    }
    write_repeat(call, to, repeat, first_bits(kWidth<T>), staged, undefined);
  }
}

template <class T>
ASCENDRT_OUTLINED void count_up(const Operand& dst, T first, const Repeats& repeats, Site site) {
  if (!on_vector_core()) return;
  ASCENDRT_TAKES(CreateVecIndex, T, half, float, int16_t, int32_t);
  using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  const Call call{"CreateVecIndex", site};
  // The chip stores the first block from the scalar unit, and has barriers between its steps.
  order_pipes(PIPE_S, PIPE_V);
  order_pipes(PIPE_V, PIPE_V);
  Staged staged;
  Wide value = static_cast<Computed<T>>(first);
  for (uint64_t repeat = 0; repeat < repeats.count; ++repeat) {
    for (size_t i = 0; i < kWidth<T>; ++i, ++value, compiler_fence()) {
      poke(staged.bytes + i * sizeof(T), static_cast<T>(value));
    }
    write_repeat(call, dst, repeat, repeats.mask_of(repeat), staged);
  }
  order_pipes(PIPE_V, PIPE_V);
}

template <class T>
ASCENDRT_INLINE void CreateVecIndex(const LocalTensor<T>& dst, Given<T> first, uint32_t count,
                                    Site site = {}) {
  count_up<T>(operand(dst), first, counted_repeats({"CreateVecIndex", site}, count, kWidth<T>),
              site);
}

template <class T>
ASCENDRT_INLINE void CreateVecIndex(const LocalTensor<T>& dst, Given<T> first, Mask mask,
                                    RepeatCount repeats, uint16_t block_stride,
                                    Field<uint8_t> repeat_stride, Site site = {}) {
  count_up<T>(operand(dst, block_stride, checked_stride<uint8_t>(repeat_stride, repeats, site)),
              first, masked_repeats(mask, true, checked(repeats, site), kWidth<T>), site);
}

}  // namespace ascendrt::device

namespace AscendC {
using ascendrt::device::Brcb;
using ascendrt::device::Copy;
using ascendrt::device::CreateVecIndex;
using ascendrt::device::Duplicate;
}  // namespace AscendC
