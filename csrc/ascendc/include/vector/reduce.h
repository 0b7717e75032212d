// Reductions: of pairs, of blocks, of repeats, and of a whole tensor. As on the chip, a repeat is
// summed as a tree of neighbours, and each partial sum is rounded to the element type.
#pragma once

#include "ascendrt/vector/elementwise.h"
#include "ascendrt/vector/lane_math.h"

namespace AscendC {

enum class ReduceType : uint8_t { SUM, MAX, MIN };
enum class ReduceOrder : uint8_t {
  ORDER_VALUE_INDEX,
  ORDER_INDEX_VALUE,
  ORDER_ONLY_VALUE,
  ORDER_ONLY_INDEX,
};

}  // namespace AscendC

namespace ascendrt::device {

using AscendC::ReduceOrder;
using AscendC::ReduceType;

template <ReduceType kType, class T>
class Reduction {
  ASCENDRT_TAKES(A reduction, T, half, float);
  static constexpr bool kSum = kType == ReduceType::SUM;
  static constexpr uint32_t kElements = kWidth<T>;

 public:
  // One result for each `group` elements; a group with none in the mask writes nothing.
  ASCENDRT_OUTLINED static void by_group(Local dst, uint32_t dst_stride, const Operand& src,
                                         const Repeats& repeats, uint32_t group, const Call& call) {
    if (!on_vector_core()) return;
    const uint32_t results = kElements / group;
    const uint32_t size = results * sizeof(T);
    check_aligned(call, "destination", dst, size < kBlockBytes ? size : kBlockBytes);
    for (uint64_t repeat = 0; repeat < repeats.count; ++repeat) {
      Tree tree;
      Bits mask = repeats.mask_of(repeat);
      tree.read(call, src, repeat, mask);
      tree.fold(kElements, results);
      for (uint64_t i = 0; mask != 0; ++i, mask >>= group) {
        if ((mask & first_bits(group)) == 0) continue;
        write(call, dst + repeat * dst_stride * size + i * sizeof(T), tree.at(i),
              tree.undefined >> i * group & first_bits(group));
      }
    }
  }

  ASCENDRT_OUTLINED static void by_repeat(Local dst, uint32_t dst_stride, const Operand& src,
                                          const Repeats& repeats, ReduceOrder order,
                                          const Call& call) {
    if (!on_vector_core()) return;
    if (kSum) order = ReduceOrder::ORDER_ONLY_VALUE;
    const uint32_t size = order == ReduceOrder::ORDER_ONLY_VALUE   ? sizeof(T)
                          : order == ReduceOrder::ORDER_ONLY_INDEX ? sizeof(uint32_t)
                                                                   : 2 * sizeof(T);
    check_aligned(call, "destination", dst, size);
    for (uint64_t repeat = 0; repeat < repeats.count; ++repeat) {
      const Bits mask = repeats.mask_of(repeat);
      Bits undefined = 0;
      const float value = of_repeat(call, src, repeat, mask, undefined);
      const Local at = dst + repeat * dst_stride * size;
      if (order == ReduceOrder::ORDER_ONLY_VALUE) {
        write(call, at, value, undefined);
        continue;
      }
      const uint32_t index = find(call, src, repeat, mask, value);
      if (order == ReduceOrder::ORDER_ONLY_INDEX) {
        poke(result_at(call, at, size, undefined), index);
      } else {
        const uint32_t value_at = order == ReduceOrder::ORDER_VALUE_INDEX ? 0 : sizeof(T);
        write(call, at + value_at, value, undefined);
        poke<Raw<T>>(result_at(call, at + (sizeof(T) - value_at), sizeof(T), undefined), index);
      }
    }
  }

  // The repeats' results are taken in order, or if `as_tree` summed as a repeat's elements are.
  // The index counts elements from the start of the source, gaps included.
  ASCENDRT_OUTLINED static void overall(Local dst, const Operand& src, Local scratch,
                                        const Repeats& repeats, bool with_index, bool as_tree,
                                        const Call& call) {
    if (!on_vector_core()) return;
    if (repeats.count == 0) return;
    check_aligned(call, "destination", dst, sizeof(T));
    check_aligned(call, "sharedTmpBuffer", scratch);
    if (kChecked && (!kSum || as_tree)) use_scratch(call, scratch, repeats);
    float result = kIdentity;
    uint64_t best = 0;
    Bits undefined = 0;
    if (kSum && as_tree) result = sum_of_repeats(call, src, repeats, 0, repeats.count, undefined);
    for (uint64_t repeat = 0; !(kSum && as_tree) && repeat < repeats.count; ++repeat) {
      const float value = of_repeat(call, src, repeat, repeats.mask_of(repeat), undefined);
      if constexpr (kSum) {
        result += value;
      } else if (!__builtin_isnan(result) &&
                 !(kType == ReduceType::MAX ? value <= result : value >= result)) {
        result = value;
        best = repeat;
      }
    }
    if (!kSum && with_index) {
      const uint64_t index = (src.block_at(best, 0).offset - src.at.offset) / sizeof(T) +
                             find(call, src, best, repeats.mask_of(best), result);
      poke<Raw<T>>(result_at(call, dst + sizeof(T), sizeof(T), undefined), index);
    }
    write(call, dst, result, undefined);
    if constexpr (kSum) {
      const T sum = peek<T>(locate(call, dst, sizeof(T)));
      core().accumulator = sum;
      core().accumulator_bits = bits_of(sum);
      if (kChecked)
        core().undefined_sum_at = undefined != 0 ? static_cast<int32_t>(dst.offset) : -1;
    }
    // The chip waits for the vector unit, and stores the result from the scalar unit.
    order_pipes(PIPE_V, PIPE_S);
    order_pipes(PIPE_S, PIPE_V);
    order_pipes(PIPE_S, PIPE_MTE3);
  }

 private:
  static constexpr float kIdentity = kSum ? 0 : kType == ReduceType::MAX ? -kInfinity : kInfinity;

  // The chip keeps a sum, or a value and its index, for each whole repeat. A sum by count needs
  // none.
  ASCENDRT_INLINE static void use_scratch(const Call& call, Local scratch, const Repeats& repeats) {
    const bool has_tail = repeats.mask_of(repeats.count - 1) != repeats.mask_of(0);
    update_local(call, scratch, (repeats.count - has_tail) * (kSum ? 1 : 2) * sizeof(T));
  }

  struct Tree {
    ASCENDRT_OUTLINED void read(const Call& call, const Operand& src, uint64_t repeat, Bits mask) {
      if (!kChecked && mask == first_bits(kElements) && src.block_stride == 1) {
        check_aligned(call, "source", src.at);
        const uint8_t* from = read_local(call, src.block_at(repeat, 0), kRepeatBytes);
        for (uint32_t i = 0; i < kElements / kLanes; ++i)
          lanes[i] = load_lanes<T>(from, i * kLanes);
        return;
      }
      Staged staged;
      undefined = read_repeat(call, src, repeat, mask, staged);
      for (uint32_t i = 0; i < kElements / kLanes; ++i, mask >>= kLanes, compiler_fence()) {
        lanes[i] = lanes_from_bits(static_cast<uint64_t>(mask))
                       ? load_lanes<T>(staged.bytes, i * kLanes)
                       : splat(kIdentity);
      }
    }

    // Combines neighbours until `results` values are left, at the front.
    ASCENDRT_OUTLINED void fold(uint32_t values, uint32_t results) {
      for (; values > results; values /= 2) {
        for (size_t i = 0; 2 * i * kLanes < values; ++i, compiler_fence()) {
          const Floats even = alternate_lanes<0>(lanes[2 * i], lanes[2 * i + 1]);
          const Floats odd = alternate_lanes<1>(lanes[2 * i], lanes[2 * i + 1]);
          if constexpr (!kSum) {
            lanes[i] = kType == ReduceType::MAX ? larger(even, odd) : smaller(even, odd);
          } else if constexpr (kShortFloat<T>) {
            lanes[i] = widen<T>(narrow<T>(even + odd));
          } else {
            lanes[i] = even + odd;
          }
        }
      }
    }

    ASCENDRT_INLINE float at(uint64_t index) const { return lanes[index / kLanes][index % kLanes]; }

    Floats lanes[kElements / kLanes];
    Bits undefined = 0;
  };

  ASCENDRT_OUTLINED static float of_repeat(const Call& call, const Operand& src, uint64_t repeat,
                                           Bits mask, Bits& undefined) {
    Tree tree;
    tree.read(call, src, repeat, mask);
    if (kChecked) undefined |= tree.undefined;
    tree.fold(kElements, 1);
    return tree.at(0);
  }

  ASCENDRT_OUTLINED static float sum_of_repeats(const Call& call, const Operand& src,
                                                const Repeats& repeats, uint64_t first,
                                                uint64_t count, Bits& undefined) {
    if (count == 1) return of_repeat(call, src, first, repeats.mask_of(first), undefined);
    const uint64_t left = uint64_t{1} << (63 - __builtin_clzll(count - 1));
    return T(sum_of_repeats(call, src, repeats, first, left, undefined) +
             sum_of_repeats(call, src, repeats, first + left, count - left, undefined));
  }

  // The first element of the repeat that is in the mask and holds `value`.
  ASCENDRT_OUTLINED static uint32_t find(const Call& call, const Operand& src, uint64_t repeat,
                                         Bits mask, float value) {
    Tree tree;
    tree.read(call, src, repeat, mask);
    uint32_t index = 0;
    for (; index + 1 < kElements; ++index, mask >>= 1) {
      if ((mask & 1) != 0 && (tree.at(index) == value || __builtin_isnan(tree.at(index)))) break;
    }
    return index;
  }

  // A result is undefined if any element that went into it is.
  ASCENDRT_INLINE static uint8_t* result_at(const Call& call, Local at, uint32_t bytes,
                                            Bits undefined) {
    uint8_t* result = write_local(call, at, bytes);
    if (undefined != 0) spoil_local(call, at, bytes);
    return result;
  }

  ASCENDRT_OUTLINED static void write(const Call& call, Local at, float value, Bits undefined) {
    uint8_t* element = result_at(call, at, sizeof(T), undefined);
    poke<T>(element, value);
    if (kSum && ascendrt_block->saturate != 0) saturate(kResult<T>, element);
  }
};

template <class T>
ASCENDRT_INLINE Repeats reduced_repeats(const Call& call, Mask mask, bool set_mask, int32_t count,
                                        int32_t most = AscendC::MAX_REPEAT_TIMES) {
  if (count < 0 || count > most) {
    fault(call.site, "%s takes 0 to %d repeats, not %d", call.name, most, count);
  }
  return masked_repeats(mask, set_mask, count, kWidth<T>);
}

// The vendor's older names take the repeats before the mask, and the newer ones after it.
#define ASCENDRT_REDUCE_GROUPS(Name, type, group, first, second)                                  \
  ASCENDRT_INLINE void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, first, second,  \
                            uint16_t dst_stride, uint16_t block_stride, uint16_t repeat_stride,   \
                            Site site = {}) {                                                     \
    const Call call{#Name, site};                                                                 \
    Reduction<type, T>::by_group(local_of(dst), dst_stride,                                       \
                                 operand(src, block_stride, repeat_stride),                       \
                                 reduced_repeats<T>(call, mask, kSetMask, repeats), group, call); \
  }

#define ASCENDRT_REDUCE_REPEATS(Name, type)                                                        \
  ASCENDRT_INLINE void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, Mask mask,       \
                            int32_t repeats, uint16_t dst_stride, uint16_t block_stride,           \
                            uint16_t repeat_stride,                                                \
                            ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, Site site = {}) {  \
    const Call call{#Name, site};                                                                  \
    Reduction<type, T>::by_repeat(local_of(dst), dst_stride,                                       \
                                  operand(src, block_stride, repeat_stride),                       \
                                  reduced_repeats<T>(call, mask, kSetMask, repeats), order, call); \
  }

#define ASCENDRT_REDUCE_FAMILY(Suffix, type)                                                      \
  template <class T, bool kSetMask = true>                                                        \
  ASCENDRT_REDUCE_GROUPS(BlockReduce##Suffix, type, kBlockBytes / sizeof(T), int32_t repeats,     \
                         Mask mask)                                                               \
  template <class T, bool kSetMask = true>                                                        \
  ASCENDRT_REDUCE_REPEATS(WholeReduce##Suffix, type)                                              \
  template <class T>                                                                              \
  ASCENDRT_INLINE void Reduce##Suffix(const LocalTensor<T>& dst, const LocalTensor<T>& src,       \
                                      const LocalTensor<T>& scratch, Mask mask, int32_t repeats,  \
                                      uint16_t repeat_stride, bool with_index = false,            \
                                      Site site = {}) {                                           \
    const Call call{"Reduce" #Suffix, site};                                                      \
    Reduction<type, T>::overall(local_of(dst), operand(src, 1, repeat_stride), local_of(scratch), \
                                reduced_repeats<T>(call, mask, true, repeats, INT32_MAX),         \
                                with_index, true, call);                                          \
  }                                                                                               \
  template <class T, bool kSetMask = true>                                                        \
  ASCENDRT_INLINE void Reduce##Suffix(const LocalTensor<T>& dst, const LocalTensor<T>& src,       \
                                      const LocalTensor<T>& scratch, int32_t count,               \
                                      bool with_index = false, Site site = {}) {                  \
    const Call call{"Reduce" #Suffix, site};                                                      \
    Reduction<type, T>::overall(local_of(dst), operand(src), local_of(scratch),                   \
                                kSetMask ? counted_repeats(call, count, kWidth<T>)                \
                                         : masked_repeats(0, false, 1, kWidth<T>),                \
                                with_index, false, call);                                         \
  }

ASCENDRT_REDUCE_FAMILY(Sum, ReduceType::SUM)
ASCENDRT_REDUCE_FAMILY(Max, ReduceType::MAX)
ASCENDRT_REDUCE_FAMILY(Min, ReduceType::MIN)

// clang-format off
template <class T, bool kSetMask = true>
ASCENDRT_REDUCE_GROUPS(PairReduceSum, ReduceType::SUM, 2, int32_t repeats, Mask mask)

template <ReduceType kType, class T, class U = T, bool kSetMask = true,
          class = std::enable_if_t<kType == ReduceType::SUM>>
ASCENDRT_REDUCE_GROUPS(ReducePairElem, kType, 2, Mask mask, int32_t repeats)

template <ReduceType kType, class T, class U = T, bool kSetMask = true>
ASCENDRT_REDUCE_GROUPS(ReduceDataBlock, kType, kBlockBytes / sizeof(T), Mask mask, int32_t repeats)

template <ReduceType kType, class T, class U = T, bool kSetMask = true>
ASCENDRT_REDUCE_REPEATS(ReduceRepeat, kType)

#undef ASCENDRT_REDUCE_GROUPS
#undef ASCENDRT_REDUCE_REPEATS
#undef ASCENDRT_REDUCE_FAMILY

template <class T, bool kSetMask = true>
ASCENDRT_INLINE void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                     int32_t repeats, int32_t mask, uint16_t /*dst_block_stride*/,
                                     uint16_t block_stride, uint16_t dst_stride,
                                     uint16_t repeat_stride, Site site = {}) {
  WholeReduceSum<T, kSetMask>(dst, src, mask, repeats, dst_stride, block_stride, repeat_stride, {},
                              site);
}
// clang-format on

// The checker knows only local memory, so it is shown the stored copy of an undefined sum.
ASCENDRT_INLINE void await_accumulator(Site site) {
  order_pipes(PIPE_V, PIPE_S);
  if (!kChecked || core().undefined_sum_at < 0) return;
  read_local({"GetAccVal", site, PIPE_S}, Local{} + core().undefined_sum_at, 1);
}

// The result of the last ReduceSum.
template <class T>
ASCENDRT_UNSEEN T GetAccVal(Site site = {}) {
  await_accumulator(site);
  return core().accumulator;
}

template <class T>
ASCENDRT_INLINE T GetReduceRepeatSumSpr(Site site = {}) {
  return GetAccVal<T>(site);
}

// Without a type they give the register, whose low bits are the sum's.
ASCENDRT_UNSEEN int64_t GetAccVal(Site site = {}) {
  await_accumulator(site);
  return core().accumulator_bits;
}

ASCENDRT_INLINE int64_t GetReduceRepeatSumSpr(Site site = {}) { return GetAccVal(site); }

}  // namespace ascendrt::device

namespace AscendC {
using ascendrt::device::BlockReduceMax;
using ascendrt::device::BlockReduceMin;
using ascendrt::device::BlockReduceSum;
using ascendrt::device::GetAccVal;
using ascendrt::device::GetReduceRepeatSumSpr;
using ascendrt::device::PairReduceSum;
using ascendrt::device::ReduceDataBlock;
using ascendrt::device::ReduceMax;
using ascendrt::device::ReduceMin;
using ascendrt::device::ReducePairElem;
using ascendrt::device::ReduceRepeat;
using ascendrt::device::ReduceSum;
using ascendrt::device::RepeatReduceSum;
using ascendrt::device::WholeReduceMax;
using ascendrt::device::WholeReduceMin;
using ascendrt::device::WholeReduceSum;
}  // namespace AscendC
