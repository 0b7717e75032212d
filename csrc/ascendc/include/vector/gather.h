// Gather and Gatherb, which pick by offsets, and GatherMask, which packs what a pattern keeps.
#pragma once

#include "ascendrt/vector/fill.h"

namespace AscendC {

struct GatherRepeatParams {
  GatherRepeatParams() = default;
  constexpr GatherRepeatParams(uint8_t dst_block, uint8_t dst_repeat)
      : dstBlkStride(dst_block), dstRepStride(dst_repeat) {}

  uint8_t dstBlkStride = DEFAULT_BLK_STRIDE;
  uint8_t dstRepStride = DEFAULT_REPEAT_STRIDE;
};

struct GatherMaskParams {
  GatherMaskParams() = default;
  constexpr GatherMaskParams(uint8_t block_stride, uint16_t repeats, uint16_t repeat_stride,
                             uint8_t pattern_stride)
      : src0BlockStride(block_stride),
        repeatTimes(repeats),
        src0RepeatStride(repeat_stride),
        src1RepeatStride(pattern_stride) {}

  uint8_t src0BlockStride = DEFAULT_BLK_STRIDE;
  uint16_t repeatTimes = 0;
  uint16_t src0RepeatStride = DEFAULT_REPEAT_STRIDE;
  uint8_t src1RepeatStride = DEFAULT_REPEAT_STRIDE;
};

}  // namespace AscendC

namespace ascendrt::device {

// `offsets` holds one byte offset from `src` for each element.
template <class Element>
ASCENDRT_OUTLINED void gather(const Operand& dst, Local src, Local offsets, const Repeats& repeats,
                              Site site) {
  if (!on_vector_core()) return;
  const Call call{"Gather", site};
  check_aligned(call, "offsets", offsets);
  Staged staged;
  for (uint64_t repeat = 0; repeat < repeats.count; ++repeat) {
    Bits mask = repeats.mask_of(repeat);
    Bits undefined = 0;
    for (uint64_t i = 0; mask != 0; ++i, mask >>= 1) {
      if ((mask & 1) == 0) continue;
      const Local entry = offsets + (repeat * repeats.width + i) * sizeof(uint32_t);
      Local from = src + peek<uint32_t>(read_local(call, entry, sizeof(uint32_t)));
      from.offset = static_cast<uint32_t>(from.offset);
      check_aligned(call, "element", from, sizeof(Element));
      poke(staged.bytes + i * sizeof(Element), peek<Element>(locate(call, from, sizeof(Element))));
      undefined |= Bits{ASCENDRT_NOTE(Lanes, call, from, kBits<Element>, 1, ASCENDRT_LOCAL_READ, 0)}
                   << i;
    }
    write_repeat(call, dst, repeat, repeats.mask_of(repeat), staged, undefined);
  }
}

template <class T>
ASCENDRT_INLINE void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                            const LocalTensor<uint32_t>& offsets, uint32_t base, uint32_t count,
                            Site site = {}) {
  ASCENDRT_MOVES(Gather, T);
  gather<Raw<T>>(operand(dst), local_of(src) + base, local_of(offsets),
                 counted_repeats({"Gather", site}, count, kWidth<T>), site);
}

template <class T>
ASCENDRT_INLINE void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                            const LocalTensor<uint32_t>& offsets, uint32_t base, Mask mask,
                            RepeatCount repeats, uint16_t repeat_stride, Site site = {}) {
  ASCENDRT_MOVES(Gather, T);
  gather<Raw<T>>(operand(dst, 1, repeat_stride), local_of(src) + base, local_of(offsets),
                 masked_repeats(mask, true, checked(repeats, site), kWidth<T>), site);
}

// One byte offset for each block.
template <class T>
ASCENDRT_OUTLINED void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                               const LocalTensor<uint32_t>& offsets, RepeatCount given,
                               const AscendC::GatherRepeatParams& params, Site site = {}) {
  if (!on_vector_core()) return;
  ASCENDRT_MOVES(Gatherb, T);
  const uint8_t repeats = checked(given, site);
  const Call call{"Gatherb", site};
  constexpr uint32_t kInBlock = kBlockBytes / sizeof(T);
  check_aligned(call, "offsets", local_of(offsets));
  const uint8_t* entry = read_local(call, local_of(offsets), uint64_t{repeats} * kBlockBytes);
  Staged staged;
  for (uint32_t repeat = 0; repeat < repeats; ++repeat) {
    Bits undefined = 0;
    for (size_t block = 0; block < kRepeatBytes / kBlockBytes; ++block, entry += sizeof(uint32_t)) {
      const Local from = local_of(src) + peek<uint32_t>(entry);
      check_aligned(call, "source", from);
      undefined |= Bits{read_lanes(call, from, kBits<T>, (1U << kInBlock) - 1,
                                   staged.bytes + block * kBlockBytes)}
                   << block * kInBlock;
    }
    write_repeat(call, operand(dst, params.dstBlkStride, params.dstRepStride), repeat,
                 first_bits(kWidth<T>), staged, undefined);
  }
}

// Each repeat looks at `length` elements. Their bits are at `pattern` where `fixed` is 0, and
// otherwise that byte over and over.
template <class Element>
ASCENDRT_OUTLINED uint64_t gather_kept(Local dst, const Operand& src, const Operand& pattern,
                                       uint8_t fixed, uint64_t length, uint32_t repeats,
                                       Site site) {
  if (!on_vector_core()) return {};
  constexpr uint64_t kSize = sizeof(Element);
  constexpr uint64_t kInBlock = kBlockBytes / kSize;
  const Call call{"GatherMask", site};
  check_aligned(call, "destination", dst);
  check_aligned(call, "source", src.at);
  check_aligned(call, "pattern", pattern.at);
  uint64_t kept = 0;
  for (uint32_t repeat = 0; repeat < repeats; ++repeat) {
    for (uint64_t i = 0; i < length; ++i) {
      const uint8_t bits =
          fixed != 0 ? fixed : *read_local(call, pattern.block_at(repeat, 0) + i / 8, 1);
      if ((bits >> i % 8 & 1) == 0) continue;
      const Local from = src.block_at(repeat, i / kInBlock) + i % kInBlock * kSize;
      const auto value = peek<Element>(read_local(call, from, kSize));
      poke(write_local(call, dst + kept++ * kSize, kSize, 1, {from, kSize}), value);
    }
  }
  core().reset_mask();
  return core().kept_count = kept;
}

template <class T, class U>
ASCENDRT_INLINE void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                const LocalTensor<U>& pattern, bool counting, uint32_t count,
                                const AscendC::GatherMaskParams& params, uint64_t& kept,
                                Site site = {}) {
  ASCENDRT_MOVES(GatherMask, T);
  static_assert(std::is_same_v<U, Raw<T>>,
                "GatherMask does not take this pattern type on the chip; it takes uint16_t for "
                "16-bit elements and uint32_t for 32-bit ones");
  kept = gather_kept<Raw<T>>(local_of(dst),
                             operand(src, params.src0BlockStride, params.src0RepeatStride),
                             operand(pattern, 1, params.src1RepeatStride), 0,
                             counting ? count : kWidth<T>, params.repeatTimes, site);
}

// Patterns 1 and 2 keep one element of each two, 3 to 6 one of each four, and 7 all.
template <class T>
ASCENDRT_INLINE void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                uint8_t pattern, bool counting, uint32_t count,
                                const AscendC::GatherMaskParams& params, uint64_t& kept,
                                Site site = {}) {
  ASCENDRT_MOVES(GatherMask, T);
  if (pattern < 1 || pattern > 7) fault(site, "GatherMask has patterns 1 to 7, not %d", pattern);
  const uint8_t fixed = pattern <= 2   ? 0x55 << (pattern - 1)
                        : pattern <= 6 ? 0x11 << (pattern - 3)
                                       : 0xFF;
  kept = gather_kept<Raw<T>>(local_of(dst),
                             operand(src, params.src0BlockStride, params.src0RepeatStride), {},
                             fixed, counting ? count : kWidth<T>, params.repeatTimes, site);
}

ASCENDRT_UNSEEN int64_t GetGatherMaskRemainCount() {
  return static_cast<int64_t>(core().kept_count);
}

}  // namespace ascendrt::device

namespace AscendC {
using ascendrt::device::Gather;
using ascendrt::device::Gatherb;
using ascendrt::device::GatherMask;
using ascendrt::device::GetGatherMaskRemainCount;
}  // namespace AscendC
