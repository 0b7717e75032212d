// Compare, which gives one bit for each element, and Select, which chooses by such bits.
#pragma once

#include "ascendrt/vector/lanes.h"
#include "ascendrt/vector/mask.h"

namespace AscendC {

enum class SELMODE : uint8_t {
  VSEL_CMPMASK_SPR,         // two tensors; every repeat uses the same bits
  VSEL_TENSOR_SCALAR_MODE,  // a tensor and a scalar; the bits run on
  VSEL_TENSOR_TENSOR_MODE,  // two tensors; the bits run on
};

}  // namespace AscendC

namespace ascendrt::device {

using AscendC::CMPMODE;
using AscendC::SELMODE;

// A second source: a tensor, or else a scalar.
struct Second {
  ASCENDRT_INLINE Second(const Operand& operand) : tensor(operand), is_tensor(true) {}
  ASCENDRT_INLINE Second(uint64_t bits) : scalar(bits) {}

  ASCENDRT_INLINE Bits read(const Call& call, uint64_t repeat, Bits mask, uint32_t element_bytes,
                            Staged& to) const {
    if (is_tensor) return read_repeat(call, tensor, repeat, mask, to);
    if (repeat == 0) fill_bytes(to.bytes, kRepeatBytes, scalar, element_bytes);
    return 0;
  }

  Operand tensor{};
  uint64_t scalar = 0;
  bool is_tensor = false;
};

template <class T>
ASCENDRT_OUTLINED Bits compare_repeat(const Staged& first, const Staged& second, CMPMODE mode,
                                      const Call& call) {
  ASCENDRT_TAKES(Compare, T, half, float, int32_t);
  if (std::is_integral_v<T> && mode != CMPMODE::EQ) {
    fault(call.site, "%s takes int32_t only with CMPMODE::EQ on the chip", call.name);
  }
  const int32_t if_less = mode == CMPMODE::LT || mode == CMPMODE::LE ? -1 : 0;
  const int32_t if_more = mode == CMPMODE::GT || mode == CMPMODE::GE ? -1 : 0;
  const int32_t if_same = mode == CMPMODE::LT || mode == CMPMODE::GT ? 0 : -1;
  Bits result = 0;
  for (uint32_t i = kWidth<T>; i != 0; i -= kLanes, compiler_fence()) {
    const auto a = load_lanes<T>(first.bytes, i - kLanes);
    const auto b = load_lanes<T>(second.bytes, i - kLanes);
    result = result << kLanes |
             bits_from_lanes(((a < b) & if_less) | ((a > b) & if_more) | ((a == b) & if_same));
  }
  return mode == CMPMODE::NE ? result ^ first_bits(kWidth<T>) : result;
}

// The chip compares whole repeats whatever the mask is, and packs their bits side by side.
template <class T>
ASCENDRT_OUTLINED void compare(Local dst, const Operand& a, const Second& b, CMPMODE mode,
                               uint64_t repeats, const Call& call) {
  if (!on_vector_core()) return;
  constexpr uint32_t kBytes = kWidth<T> / 8;
  if (repeats == 0) return;
  check_aligned(call, "destination", dst);
  Staged staged[2];
  for (uint64_t repeat = 0; repeat < repeats; ++repeat, dst = dst + kBytes) {
    Bits undefined = read_repeat(call, a, repeat, first_bits(kWidth<T>), staged[0]);
    undefined |= b.read(call, repeat, first_bits(kWidth<T>), sizeof(T), staged[1]);
    poke<std::conditional_t<kBytes == 8, uint64_t, Bits>>(
        write_local(call, dst, kBytes), compare_repeat<T>(staged[0], staged[1], mode, call));
    // Kernels combine the results as 16-bit words, so one is undefined only if all its bits are.
    for (uint32_t byte = 0; kChecked && undefined != 0; byte += 2, undefined >>= 16) {
      if ((undefined & 0xFFFF) == 0xFFFF) spoil_local(call, dst + byte, 2);
    }
  }
}

template <class T>
ASCENDRT_INLINE void compare_counted(Local dst, const LocalTensor<T>& a, const Second& b,
                                     CMPMODE mode, uint32_t count, const Call& call) {
  compare<T>(dst, operand(a), b, mode,
             whole_units(call, count * sizeof(T), kRepeatBytes, "round the count up"), call);
}

template <class T, class U>
ASCENDRT_INLINE void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0,
                             const LocalTensor<T>& src1, CMPMODE mode, uint32_t count,
                             Site site = {}) {
  compare_counted(local_of(dst), src0, operand(src1), mode, count, {"Compare", site});
}

template <class T, class U, bool kSetMask = true>
ASCENDRT_INLINE void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0,
                             const LocalTensor<T>& src1, CMPMODE mode, Mask /*ignored*/,
                             RepeatCount repeats, const BinaryRepeatParams& params,
                             Site site = {}) {
  compare<T>(local_of(dst), operand(src0, params.src0BlkStride, params.src0RepStride),
             operand(src1, params.src1BlkStride, params.src1RepStride), mode,
             checked(repeats, params, site), {"Compare", site});
}

// One repeat, into the comparison register.
template <class T, bool kSetMask = true>
ASCENDRT_OUTLINED void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode,
                               Mask mask, const BinaryRepeatParams& params, Site site = {}) {
  if (!on_vector_core()) return;
  const Call call{"Compare", site};
  const Bits used = masked_repeats(mask, kSetMask, 1, kWidth<T>).mask_of(0);
  Staged staged[2];
  read_repeat(call, operand(src0, params.src0BlkStride), 0, used, staged[0]);
  read_repeat(call, operand(src1, params.src1BlkStride), 0, used, staged[1]);
  core().comparison = compare_repeat<T>(staged[0], staged[1], mode, call) & used;
}

template <class T, class U>
ASCENDRT_INLINE void CompareScalar(const LocalTensor<U>& dst, const LocalTensor<T>& src,
                                   Given<T> scalar, CMPMODE mode, uint32_t count, Site site = {}) {
  compare_counted(local_of(dst), src, bits_of(scalar), mode, count, {"CompareScalar", site});
}

template <class T, class U, bool kSetMask = true>
ASCENDRT_INLINE void CompareScalar(const LocalTensor<U>& dst, const LocalTensor<T>& src,
                                   Given<T> scalar, CMPMODE mode, Mask /*ignored*/,
                                   RepeatCount repeats, const UnaryRepeatParams& params,
                                   Site site = {}) {
  compare<T>(local_of(dst), operand(src, params.srcBlkStride, params.srcRepStride), bits_of(scalar),
             mode, checked(repeats, params, site), {"CompareScalar", site});
}

template <class T, class U>
ASCENDRT_INLINE void Compares(const LocalTensor<U>& dst, const LocalTensor<T>& src, Given<T> scalar,
                              CMPMODE mode, uint32_t count, Site site = {}) {
  CompareScalar(dst, src, scalar, mode, count, site);
}

template <class T, class U, bool kSetMask = true>
ASCENDRT_INLINE void Compares(const LocalTensor<U>& dst, const LocalTensor<T>& src, Given<T> scalar,
                              CMPMODE mode, Mask mask, RepeatCount repeats,
                              const UnaryRepeatParams& params, Site site = {}) {
  CompareScalar(dst, src, scalar, mode, mask, repeats, params, site);
}

template <class T>
ASCENDRT_UNSEEN void GetCmpMask(const LocalTensor<T>& dst, Site site = {}) {
  const Call call{"GetCmpMask", site};
  check_aligned(call, "destination", local_of(dst));
  poke(write_local(call, local_of(dst), sizeof(Bits)), core().comparison);
}

template <class T>
ASCENDRT_UNSEEN void SetCmpMask(const LocalTensor<T>& src, Site site = {}) {
  const Call call{"SetCmpMask", site};
  check_aligned(call, "source", local_of(src));
  core().comparison = peek<Bits>(read_local(call, local_of(src), sizeof(Bits)));
}

constexpr Local kFromRegister{0, Hardware::MAX};

// Tells the checker of the bytes that hold the bits of `mask`. Gives the bits that are undefined.
ASCENDRT_OUTLINED Bits read_choices(const Call& call, Local at, Bits mask) {
  uint64_t bytes = 0;
  for (uint32_t byte = 0; mask != 0; ++byte, mask >>= 8) bytes |= ((mask & 0xFF) != 0) << byte;
  Bits undefined = 0;
  uint64_t junk = ASCENDRT_NOTE(Lanes, call, at, 8, bytes, ASCENDRT_LOCAL_READ, 0);
  for (; junk != 0; junk &= junk - 1) undefined |= Bits{0xFF} << 8 * __builtin_ctzll(junk);
  return undefined;
}

// `choices` is where the bits are, or kFromRegister.
template <class T>
ASCENDRT_OUTLINED void select_by(const Operand& dst, Local choices, const Operand& a,
                                 const Second& b, SELMODE mode, const Repeats& repeats, Site site) {
  if (!on_vector_core()) return;
  ASCENDRT_TAKES(Select, T, half, float);
  const Call call{"Select", site};
  if (b.is_tensor == (mode == SELMODE::VSEL_TENSOR_SCALAR_MODE)) {
    fault(site, "Select takes a scalar with VSEL_TENSOR_SCALAR_MODE, and only with it");
  }
  const bool in_memory = choices.memory != kFromRegister.memory;
  if (in_memory) check_aligned(call, "selMask", choices);
  // The chip's Select has barriers between its steps.
  order_pipes(PIPE_V, PIPE_V);
  constexpr uint32_t kBytes = kWidth<T> / 8;
  Bits bits = core().comparison;
  Bits undecided = 0;
  Staged staged[2];
  for (uint64_t repeat = 0; repeat < repeats.count; ++repeat) {
    const Bits mask = repeats.mask_of(repeat);
    if (in_memory && (repeat == 0 || mode != SELMODE::VSEL_CMPMASK_SPR)) {
      const Local at = choices + repeat * kBytes;
      bits = peek<std::conditional_t<kBytes == 8, uint64_t, Bits>>(locate(call, at, kBytes));
      if (kChecked) undecided = read_choices(call, at, mask);
    }
    Bits undefined = undecided | (read_repeat(call, a, repeat, mask, staged[0]) & bits);
    undefined |= b.read(call, repeat, mask, sizeof(T), staged[1]) & ~bits;
    for (uint32_t i = 0; i < kWidth<T>; i += kLanes, compiler_fence()) {
      const auto first = convert<Raw<T>>(lanes_from_bits(static_cast<uint64_t>(bits >> i)));
      store_lanes<Raw<T>>(staged[0].bytes, i,
                          (load_lanes<Raw<T>>(staged[0].bytes, i) & first) |
                              (load_lanes<Raw<T>>(staged[1].bytes, i) & ~first));
    }
    write_repeat(call, dst, repeat, mask, staged[0], undefined);
  }
}

template <class T>
ASCENDRT_INLINE void select_masked(const LocalTensor<T>& dst, Local choices,
                                   const LocalTensor<T>& src0, const Second& b, SELMODE mode,
                                   Mask mask, bool set_mask, RepeatCount repeats,
                                   const BinaryRepeatParams& params, Site site) {
  select_by<T>(operand(dst, params.dstBlkStride, params.dstRepStride), choices,
               operand(src0, params.src0BlkStride, params.src0RepStride), b, mode,
               masked_repeats(mask, set_mask, checked(repeats, params, site), kWidth<T>), site);
}

template <class T, class U>
ASCENDRT_INLINE void Select(const LocalTensor<T>& dst, const LocalTensor<U>& choices,
                            const LocalTensor<T>& src0, const LocalTensor<T>& src1, SELMODE mode,
                            uint32_t count, Site site = {}) {
  select_by<T>(operand(dst), local_of(choices), operand(src0), operand(src1), mode,
               counted_repeats({"Select", site}, count, kWidth<T>), site);
  order_pipes(PIPE_V, PIPE_V);  // only this form ends with a barrier
}

template <class T, class U>
ASCENDRT_INLINE void Select(const LocalTensor<T>& dst, const LocalTensor<U>& choices,
                            const LocalTensor<T>& src0, Given<T> scalar, SELMODE mode,
                            uint32_t count, Site site = {}) {
  select_by<T>(operand(dst), local_of(choices), operand(src0), bits_of(scalar), mode,
               counted_repeats({"Select", site}, count, kWidth<T>), site);
}

// These two always set the mask, as the chip's do.
template <class T, class U, bool kSetMask = true>
ASCENDRT_INLINE void Select(const LocalTensor<T>& dst, const LocalTensor<U>& choices,
                            const LocalTensor<T>& src0, const LocalTensor<T>& src1, SELMODE mode,
                            Mask mask, RepeatCount repeats, const BinaryRepeatParams& params,
                            Site site = {}) {
  select_masked(dst, local_of(choices), src0,
                operand(src1, params.src1BlkStride, params.src1RepStride), mode, mask, true,
                repeats, params, site);
}

template <class T, class U, bool kSetMask = true>
ASCENDRT_INLINE void Select(const LocalTensor<T>& dst, const LocalTensor<U>& choices,
                            const LocalTensor<T>& src0, Given<T> scalar, SELMODE mode, Mask mask,
                            RepeatCount repeats, const BinaryRepeatParams& params, Site site = {}) {
  select_masked(dst, local_of(choices), src0, bits_of(scalar), mode, mask, true, repeats, params,
                site);
}

// The comparison register holds the bits, or for VSEL_TENSOR_TENSOR_MODE their address.
template <class T, SELMODE kMode>
ASCENDRT_UNSEEN void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0,
                            const LocalTensor<T>& src1, RepeatCount repeats,
                            const BinaryRepeatParams& params, Site site = {}) {
  const Local choices = kMode == SELMODE::VSEL_CMPMASK_SPR
                            ? kFromRegister
                            : local_at(static_cast<uint32_t>(core().comparison));
  select_masked(dst, choices, src0, operand(src1, params.src1BlkStride, params.src1RepStride),
                kMode, 0, false, repeats, params, site);
}

// The comparison register holds the scalar.
template <class T, class U>
ASCENDRT_UNSEEN void Select(const LocalTensor<T>& dst, const LocalTensor<U>& choices,
                            const LocalTensor<T>& src0, RepeatCount repeats,
                            const BinaryRepeatParams& params, Site site = {}) {
  select_masked(dst, local_of(choices), src0, static_cast<uint64_t>(core().comparison),
                SELMODE::VSEL_TENSOR_SCALAR_MODE, 0, false, repeats, params, site);
}

}  // namespace ascendrt::device

namespace AscendC {
using ascendrt::device::Compare;
using ascendrt::device::Compares;
using ascendrt::device::CompareScalar;
using ascendrt::device::GetCmpMask;
using ascendrt::device::Select;
using ascendrt::device::SetCmpMask;
}  // namespace AscendC
