// The mask register, and the way an instruction walks its operands: in repeats of up to eight
// blocks, with a stride between the blocks of a repeat and another between repeats.
#pragma once

#include "ascendrt/memory/tensor.h"

namespace AscendC {

enum class MaskMode : uint8_t { NORMAL, COUNTER };

// Strides are in blocks, from start to start.
struct UnaryRepeatParams : ascendrt::device::Strides {
  UnaryRepeatParams() = default;
  constexpr UnaryRepeatParams(ascendrt::device::Field<uint16_t> dst_block,
                              ascendrt::device::Field<uint16_t> src_block,
                              ascendrt::device::Field<uint8_t> dst_repeat,
                              ascendrt::device::Field<uint8_t> src_repeat, bool half_block = false)
      : ascendrt::device::Strides(dst_block, src_block, dst_repeat, src_repeat),
        dstBlkStride(dst_block),
        srcBlkStride(src_block),
        dstRepStride(dst_repeat),
        srcRepStride(src_repeat),
        halfBlock(half_block) {}

  ASCENDRT_INLINE void check_fields(uint32_t repeats, ascendrt::device::Site site) const {
    if (repeats > 1)
      ascendrt::device::Strides::check_excess("a stride", site, dstBlkStride, srcBlkStride,
                                              dstRepStride, srcRepStride);
  }

  uint32_t blockNumber = DEFAULT_BLK_NUM;
  uint16_t dstBlkStride = DEFAULT_BLK_STRIDE;
  uint16_t srcBlkStride = DEFAULT_BLK_STRIDE;
  uint8_t dstRepStride = DEFAULT_REPEAT_STRIDE;
  uint8_t srcRepStride = DEFAULT_REPEAT_STRIDE;
  bool repeatStrideMode = false;
  bool strideSizeMode = false;
  bool halfBlock = false;
};

struct BinaryRepeatParams : ascendrt::device::Strides {
  BinaryRepeatParams() = default;
  constexpr BinaryRepeatParams(ascendrt::device::Field<uint8_t> dst_block,
                               ascendrt::device::Field<uint8_t> src0_block,
                               ascendrt::device::Field<uint8_t> src1_block,
                               ascendrt::device::Field<uint8_t> dst_repeat,
                               ascendrt::device::Field<uint8_t> src0_repeat,
                               ascendrt::device::Field<uint8_t> src1_repeat)
      : ascendrt::device::Strides(dst_block, src0_block, src1_block, dst_repeat, src0_repeat,
                                  src1_repeat),
        dstBlkStride(dst_block),
        src0BlkStride(src0_block),
        src1BlkStride(src1_block),
        dstRepStride(dst_repeat),
        src0RepStride(src0_repeat),
        src1RepStride(src1_repeat) {}

  ASCENDRT_INLINE void check_fields(uint32_t repeats, ascendrt::device::Site site) const {
    if (repeats > 1)
      ascendrt::device::Strides::check_excess("a stride", site, dstBlkStride, src0BlkStride,
                                              src1BlkStride, dstRepStride, src0RepStride,
                                              src1RepStride);
  }

  uint32_t blockNumber = DEFAULT_BLK_NUM;
  uint8_t dstBlkStride = DEFAULT_BLK_STRIDE;
  uint8_t src0BlkStride = DEFAULT_BLK_STRIDE;
  uint8_t src1BlkStride = DEFAULT_BLK_STRIDE;
  uint8_t dstRepStride = DEFAULT_REPEAT_STRIDE;
  uint8_t src0RepStride = DEFAULT_REPEAT_STRIDE;
  uint8_t src1RepStride = DEFAULT_REPEAT_STRIDE;
  bool repeatStrideMode = false;
  bool strideSizeMode = false;
};

}  // namespace AscendC

namespace ascendrt::device {

using AscendC::BinaryRepeatParams;
using AscendC::UnaryRepeatParams;

// The elements in one repeat.
template <class T>
inline constexpr uint32_t kWidth = 8 * kRepeatBytes / kBits<T>;

ASCENDRT_INLINE Bits first_bits(uint64_t count) {
  return count >= 128 ? ~Bits{0} : (Bits{1} << count) - 1;
}

// An instruction's mask argument: a number of leading elements, or one bit for each element.
struct Mask {
  ASCENDRT_INLINE Mask(uint64_t leading) : length(leading) {}
  // A template, so that a literal 0 is a length.
  template <class = void>
  ASCENDRT_INLINE Mask(const uint64_t* words) : bits(words) {}

  const uint64_t* bits = nullptr;
  uint64_t length = 0;
};

struct Repeats {
  ASCENDRT_INLINE static Repeats over(uint64_t elements, uint32_t width) {
    const uint64_t count = elements / width + (elements % width != 0 ? 1 : 0);
    return {first_bits(width), first_bits(elements - (count - 1) * width), count, width};
  }
  ASCENDRT_INLINE Bits mask_of(uint64_t repeat) const { return repeat + 1 == count ? last : mask; }

  Bits mask;
  Bits last;
  uint64_t count;
  uint32_t width;
};

// What the mask register makes of an instruction; `mask` is put there first if `set_mask`.
ASCENDRT_PREBUILT Repeats masked_repeats(Mask mask, bool set_mask, uint64_t count, uint32_t width) {
  BlockScope& state = core();
  if (set_mask && mask.bits != nullptr) {
    state.mask = (width > 64 ? Bits{mask.bits[1]} << 64 : 0) | mask.bits[0];
  } else if (set_mask) {
    state.mask = state.counting ? mask.length : first_bits(mask.length) & first_bits(width);
  }
  if (state.counting) return Repeats::over(static_cast<uint32_t>(state.mask), width);
  const Bits used = state.mask & first_bits(width);
  return {used, used, used != 0 ? count : 0, width};
}

// A count form uses the mask register itself, and leaves it full.
ASCENDRT_OUTLINED Repeats counted_repeats(const Call& call, int64_t count, uint32_t width) {
  if (!on_vector_core()) return {};
  if (count < 0) fault(call.site, "%s was given a negative count, %ld", call.name, count);
  core().reset_mask();
  return Repeats::over(count, width);
}

template <class Params>
ASCENDRT_INLINE uint8_t checked(RepeatCount repeats, const Params& params, Site site) {
  params.check_fields(checked(repeats, site), site);
  return repeats;
}

struct Operand {
  ASCENDRT_INLINE Local block_at(uint64_t repeat, uint64_t block) const {
    return at + (repeat * repeat_stride + block * block_stride) * kBlockBytes;
  }

  Local at;
  uint32_t bits;  // of an element
  uint32_t block_stride;
  uint32_t repeat_stride;
};

template <class T>
ASCENDRT_INLINE Operand operand(const LocalTensor<T>& tensor, uint32_t block_stride = 1,
                                uint32_t repeat_stride = AscendC::DEFAULT_REPEAT_STRIDE) {
  return {local_of(tensor), kBits<T>, block_stride, repeat_stride};
}

// One repeat's elements, side by side.
struct alignas(kBlockBytes) Staged {
  uint8_t bytes[kRepeatBytes];
};

// The gate for a block of which only the `chosen` elements count. Gives the undefined ones.
ASCENDRT_INLINE uint64_t read_lanes(const Call& call, Local from, uint32_t bits, uint64_t chosen,
                                    uint8_t* to) {
  move_block(to, locate(call, from, kBlockBytes));
  return ASCENDRT_NOTE(Lanes, call, from, bits, chosen, ASCENDRT_LOCAL_READ, 0);
}

// Reads the blocks in which `mask` has an element; the chip does not touch the others. Gives the
// elements that the checker knows to be undefined.
ASCENDRT_PREBUILT Bits read_repeat(const Call& call, const Operand& from, uint64_t repeat,
                                   Bits mask, Staged& to) {
  check_aligned(call, "source", from.at);
  const uint32_t in_block = 8 * kBlockBytes / from.bits;
  const uint64_t whole = ~uint64_t{0} >> (64 - in_block);
  Bits undefined = 0;
  for (uint64_t block = 0; mask != 0; ++block, mask >>= in_block) {
    const uint64_t chosen = static_cast<uint64_t>(mask) & whole;
    if (chosen == 0) continue;
    undefined |= Bits{read_lanes(call, from.block_at(repeat, block), from.bits, chosen,
                                 to.bytes + block * kBlockBytes)}
                 << block * in_block;
  }
  return undefined;
}

ASCENDRT_PREBUILT void write_repeat(const Call& call, const Operand& to, uint64_t repeat, Bits mask,
                                    const Staged& from, Bits undefined = 0) {
  check_aligned(call, "destination", to.at);
  const uint32_t in_block = 8 * kBlockBytes / to.bits;
  const uint64_t whole = ~uint64_t{0} >> (64 - in_block);
  for (uint64_t block = 0; mask != 0; ++block, mask >>= in_block, undefined >>= in_block) {
    uint64_t chosen = static_cast<uint64_t>(mask) & whole;
    if (chosen == 0) continue;
    const Local at = to.block_at(repeat, block);
    uint8_t* target = locate(call, at, kBlockBytes);
    ASCENDRT_NOTE(Lanes, call, at, to.bits, chosen, ASCENDRT_LOCAL_WRITE,
                  static_cast<uint64_t>(undefined) & chosen);
    const uint8_t* source = from.bytes + block * kBlockBytes;
    if (chosen == whole) {
      move_block(target, source);
      continue;
    }
    for (; chosen != 0; chosen &= chosen - 1) {
      const uint32_t first = __builtin_ctzll(chosen) * to.bits;
      for (uint32_t bit = first; bit < first + to.bits; bit += 8) target[bit / 8] = source[bit / 8];
    }
  }
}

}  // namespace ascendrt::device

ASCENDRT_UNSEEN void set_vector_mask(uint64_t high, uint64_t low) {
  ascendrt::device::core().mask = ascendrt::device::Bits{high} << 64 | low;
}
ASCENDRT_UNSEEN void set_mask_count(ascendrt::device::Site site = {}) {
  ascendrt::device::core().set_counting(true, site);
}
ASCENDRT_UNSEEN void set_mask_norm() { ascendrt::device::core().set_counting(false, {}); }

namespace AscendC {

ASCENDRT_INLINE void SetMaskCount(ascendrt::device::Site site = {}) { set_mask_count(site); }
ASCENDRT_INLINE void SetMaskNorm() { set_mask_norm(); }
ASCENDRT_INLINE void ResetMask() { set_vector_mask(FULL_MASK, FULL_MASK); }

template <class T, MaskMode kMode = MaskMode::NORMAL>
ASCENDRT_INLINE void SetVectorMask(uint64_t high, uint64_t low) {
  set_vector_mask(high, low);
}

template <class T, MaskMode kMode = MaskMode::NORMAL>
ASCENDRT_INLINE void SetVectorMask(int32_t length) {
  const ascendrt::device::Bits bits =
      kMode == MaskMode::COUNTER ? length : ascendrt::device::first_bits(length);
  set_vector_mask(static_cast<uint64_t>(bits >> 64), static_cast<uint64_t>(bits));
}

struct AscendCUtils {
  template <class T, class... Values>
  ASCENDRT_INLINE static void SetMask(Values... values) {
    SetVectorMask<T>(values...);
  }
  ASCENDRT_INLINE static void ResetMask() { AscendC::ResetMask(); }
  ASCENDRT_INLINE static void SetMaskCount() { AscendC::SetMaskCount(); }
  ASCENDRT_INLINE static void SetMaskNorm() { AscendC::SetMaskNorm(); }
  static constexpr int32_t GetBitSize(int32_t bytes) { return bytes * ONE_BYTE_BIT_SIZE; }
  static constexpr int32_t GetC0Size() { return ONE_BLK_SIZE; }
  static constexpr int32_t GetC0Count(int32_t element_bytes) {
    return ONE_BLK_SIZE / element_bytes;
  }
  // Only the device's own saturation mode counts here.
  static void SetOverflow(uint64_t /*mode*/) {}
};

}  // namespace AscendC
