// Runs an element-wise instruction. Each operation and type brings only one small loop; the
// checks, masks, strides and tails are here, and are compiled once.
#pragma once

#include "ascendrt/vector/lanes.h"
#include "ascendrt/vector/mask.h"

namespace ascendrt::device {

// The prebuilt functions are compiled for any CPU and a kernel's loops for this one, so the two may
// differ in kLanes. Both divide this.
constexpr uint32_t kLoopStep = 8;
static_assert(kLoopStep % kLanes == 0);

// `count` is a multiple of kLoopStep.
using Loop = void (*)(uint8_t* dst, const uint8_t* a, const uint8_t* b, uint64_t scalar,
                      size_t count);

// Which results saturation mode looks at.
enum class Result : uint8_t { kExact, kHalf, kFloat };

template <class T>
inline constexpr Result kResult = std::is_same_v<T, half>    ? Result::kHalf
                                  : std::is_same_v<T, float> ? Result::kFloat
                                                             : Result::kExact;

struct Instruction {
  const char* name;
  Loop loop;
  uint8_t dst_bits;
  uint8_t src_bits;
  Result result;
  bool reads_dst = false;
  bool reads_src = true;
};

// In saturation mode a half becomes the largest finite one, or 0 for NaN. The chip does not
// saturate a float. Both count as an overflow.
ASCENDRT_COLD void saturate(Result result, uint8_t* element) {
  if (result == Result::kHalf) {
    const auto bits = peek<uint16_t>(element);
    if ((bits & half::kInfinity) != half::kInfinity) return;
    poke<uint16_t>(element, (bits & ~half::kSign) == half::kInfinity ? bits - 1 : 0);
  } else if ((~peek<uint32_t>(element) & AscendC::F32_INF) != 0) {
    return;
  }
  ascendrtKernelOverflow();
}

ASCENDRT_INLINE bool saturates(const Instruction& instruction) {
  return ascendrt_block->saturate != 0 && instruction.result != Result::kExact;
}

// Runs at most a repeat's worth of elements on copies of the operands.
ASCENDRT_PREBUILT void run_on_copies(const Instruction& instruction, uint8_t* dst, const uint8_t* a,
                                     const uint8_t* b, uint64_t scalar, size_t count) {
  Staged staged[3];
  const uint8_t* const from[] = {dst, a, b};
  const size_t padded = (count + kLoopStep - 1) / kLoopStep * kLoopStep;
  for (int i = 0; i < 3; ++i, compiler_fence()) {
    const size_t bits = i == 0 ? instruction.dst_bits : instruction.src_bits;
    const size_t size = (count * bits + 7) / 8;
    if (padded != count) fill_bytes(staged[i].bytes, whole_blocks(padded * bits / 8), 0, 8);
    move_bytes(staged[i].bytes, from[i], size);
  }
  instruction.loop(staged[0].bytes, staged[1].bytes, staged[2].bytes, scalar, padded);
  move_bytes(dst, staged[0].bytes, (count * instruction.dst_bits + 7) / 8);
}

// Operands that lie side by side. One that the operation does not have repeats another.
ASCENDRT_PREBUILT void run_dense(const Instruction& instruction, const Local& to,
                                 const Local& first, const Local& second, uint64_t scalar,
                                 uint64_t count, const Call& call) {
  const size_t dst_bits = instruction.dst_bits;
  const size_t src_bits = instruction.src_bits;
  const uint64_t dst_bytes = (count * dst_bits + 7) / 8;
  const uint64_t src_bytes = (count * src_bits + 7) / 8;
  check_aligned(call, "destination", to);
  check_aligned(call, "source", first);
  check_aligned(call, "second source", second);
  const uint64_t read = !kChecked || instruction.reads_src ? src_bytes : 0;
  const uint8_t* a = read_local(call, first, read);
  const uint8_t* b = read_local(call, second, read);
  // Two 4-bit elements share a byte.
  uint8_t* dst =
      write_local(call, to, dst_bytes, dst_bits == 4 || src_bits == 4 ? (count + 1) / 2 : count,
                  {first, read}, {second, read}, {to, instruction.reads_dst ? dst_bytes : 0});

  // A result that is wider than its source and lies over it is made from the end backwards.
  const bool backwards = dst_bits > src_bits && dst >= a && dst < a + src_bytes;
  const uint64_t direct = backwards ? 0 : count / kLoopStep * kLoopStep;
  instruction.loop(dst, a, b, scalar, direct);
  for (uint64_t end = count; end > direct;) {
    const uint64_t at = (end - 1) / kLoopStep * kLoopStep;
    run_on_copies(instruction, dst + at * dst_bits / 8, a + at * src_bits / 8,
                  b + at * src_bits / 8, scalar, end - at);
    end = at;
  }
  if (saturates(instruction)) {
    for (uint64_t i = 0; i < count; ++i) saturate(instruction.result, dst + i * dst_bits / 8);
  }
}

ASCENDRT_OUTLINED void run_counted(const Instruction& instruction, Local dst, Local a, Local b,
                                   uint64_t scalar, int32_t count, Site site) {
  if (!on_vector_core()) return;
  if (count < 0) fault(site, "%s was given a negative count, %d", instruction.name, count);
  core().reset_mask();
  if (count != 0) run_dense(instruction, dst, a, b, scalar, count, {instruction.name, site});
}

// As on the chip, a repeat reads all its operands before it writes, and sees what earlier ones
// wrote: kernels sum into a destination whose repeat stride is 0.
ASCENDRT_PREBUILT void run_each_repeat(const Instruction& instruction, const Operand& dst,
                                       const Operand& a, const Operand& b, uint64_t scalar,
                                       const Repeats& repeats, Site site) {
  const Call call{instruction.name, site};
  const bool dense = dst.block_stride == 1 && a.block_stride == 1 && b.block_stride == 1;
  Staged staged[3];
  fill_bytes(reinterpret_cast<uint8_t*>(staged), sizeof staged, 0, 8);
  for (uint64_t repeat = 0; repeat < repeats.count; ++repeat) {
    const Bits mask = repeats.mask_of(repeat);
    const Local to = dst.block_at(repeat, 0);
    const Local from[] = {a.block_at(repeat, 0), b.block_at(repeat, 0)};
    const bool trails = to.offset - from[0].offset - 1 < kRepeatBytes - 1 ||
                        to.offset - from[1].offset - 1 < kRepeatBytes - 1;
    if (dense && !trails && (mask & (mask + 1)) == 0) {
      const int leading = __builtin_popcountll(mask) + __builtin_popcountll(mask >> 64);
      run_dense(instruction, to, from[0], from[1], scalar, leading, call);
      continue;
    }
    check_aligned(call, "destination", dst.at);
    Bits undefined = 0;
    if (instruction.reads_dst) undefined |= read_repeat(call, dst, repeat, mask, staged[0]);
    if (instruction.reads_src) {
      undefined |= read_repeat(call, a, repeat, mask, staged[1]);
      undefined |= read_repeat(call, b, repeat, mask, staged[2]);
    }
    instruction.loop(staged[0].bytes, staged[1].bytes, staged[2].bytes, scalar, repeats.width);
    for (uint32_t i = 0; saturates(instruction) && i < repeats.width; ++i) {
      if ((mask >> i & 1) != 0) saturate(instruction.result, staged[0].bytes + i * dst.bits / 8);
    }
    write_repeat(call, dst, repeat, mask, staged[0], undefined);
  }
}

ASCENDRT_INLINE void run_repeats(const Instruction& instruction, const Operand& dst,
                                 const Operand& a, const Operand& b, uint64_t scalar,
                                 const Repeats& repeats, Site site) {
  if (on_vector_core()) run_each_repeat(instruction, dst, a, b, scalar, repeats, site);
}

// The wider of the two types says how many elements a repeat has.
ASCENDRT_OUTLINED void run_masked(const Instruction& instruction, const Operand& dst,
                                  const Operand& a, const Operand& b, uint64_t scalar, Mask mask,
                                  bool set_mask, uint8_t count, Site site) {
  if (!on_vector_core()) return;
  const uint32_t width = 8 * kRepeatBytes / (dst.bits > a.bits ? dst.bits : a.bits);
  run_repeats(instruction, dst, a, b, scalar, masked_repeats(mask, set_mask, count, width), site);
}

template <class D, class S>
ASCENDRT_INLINE void run_unary(const Instruction& instruction, const LocalTensor<D>& dst,
                               const LocalTensor<S>& src, uint64_t scalar, Mask mask, bool set_mask,
                               RepeatCount count, const UnaryRepeatParams& params, Site site) {
  const Operand from = operand(src, params.srcBlkStride, params.srcRepStride);
  run_masked(instruction, operand(dst, params.dstBlkStride, params.dstRepStride), from, from,
             scalar, mask, set_mask, checked(count, params, site), site);
}

template <class D, class S>
ASCENDRT_INLINE void run_binary(const Instruction& instruction, const LocalTensor<D>& dst,
                                const LocalTensor<S>& src0, const LocalTensor<S>& src1, Mask mask,
                                bool set_mask, RepeatCount count, const BinaryRepeatParams& params,
                                Site site) {
  run_masked(instruction, operand(dst, params.dstBlkStride, params.dstRepStride),
             operand(src0, params.src0BlkStride, params.src0RepStride),
             operand(src1, params.src1BlkStride, params.src1RepStride), 0, mask, set_mask,
             checked(count, params, site), site);
}

// Operation::apply(d, a, b) gives the new destination; b is the scalar if Operation::kScalar.
template <class Operation, class D, class S>
ASCENDRT_OUTLINED void map_lanes(uint8_t* dst, const uint8_t* a, const uint8_t* b, uint64_t scalar,
                                 size_t count) {
  const auto same = splat<Computed<S>>(bit_cast<S>(static_cast<Raw<S>>(scalar)));
  for (size_t i = 0; i < count; i += kLanes) {
    store_lanes<D>(dst, i,
                   Operation::apply(load_lanes<D>(dst, i), load_lanes<S>(a, i),
                                    Operation::kScalar ? same : load_lanes<S>(b, i)));
  }
}

// Whether a lane operation's expression uses the operand of this one-letter name.
constexpr bool mentions(const char* expression, char operand) {
  const auto is_letter = [](char c) { return c == '_' || ((c | 32) >= 'a' && (c | 32) <= 'z'); };
  for (char before = ' '; *expression != '\0'; before = *expression++) {
    if (*expression == operand && !is_letter(before) && !is_letter(expression[1])) return true;
  }
  return false;
}

template <class Operation, class D, class S = D>
inline constexpr Instruction kMap{Operation::kName,
                                  map_lanes<Operation, D, S>,
                                  kBits<D>,
                                  kBits<S>,
                                  kResult<D>,
                                  mentions(Operation::kExpression, 'd'),
                                  mentions(Operation::kExpression, 'a')};

}  // namespace ascendrt::device

// Operators pass operations by address, as pointers with the vendor's exact parameters, which have
// no Site. Only a pointer's type can give `Result`, so a call never chooses this overload.
#define ASCENDRT_ADDRESSABLE(Name)                                  \
  template <class T, bool... kOptions, class Result, class... Rest> \
  Result Name(const LocalTensor<T>& dst, Rest... rest) {            \
    Name<T, kOptions...>(dst, rest...);                             \
  }

#define ASCENDRT_LANE_OPERATION(Name, takes_scalar, expression)                \
  struct Name##Lanes {                                                         \
    static constexpr char kName[] = #Name;                                     \
    static constexpr char kExpression[] = #expression;                         \
    static constexpr bool kScalar = takes_scalar;                              \
    template <class V>                                                         \
    ASCENDRT_INLINE static V apply([[maybe_unused]] V d, [[maybe_unused]] V a, \
                                   [[maybe_unused]] V b) {                     \
      return expression;                                                       \
    }                                                                          \
  };
