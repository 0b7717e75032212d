// DataCopy and DataCopyPad: transfers between global memory and a core's local memories.
#pragma once

#include "ascendrt/memory/tensor.h"

namespace AscendC {

// DataCopy counts the length and both gaps in blocks. DataCopyPad counts the length, and the gap
// in global memory, in bytes. The "strides" are gaps: from one burst's end to the next one's start.
struct DataCopyParams : ascendrt::device::Lengths, ascendrt::device::Strides {
  DataCopyParams() = default;
  constexpr DataCopyParams(ascendrt::device::Field<uint16_t> count,
                           ascendrt::device::Field<uint16_t> length,
                           ascendrt::device::Field<uint16_t> src_gap,
                           ascendrt::device::Field<uint16_t> dst_gap)
      : ascendrt::device::Lengths(count, length),
        ascendrt::device::Strides(src_gap, dst_gap),
        blockCount(count),
        blockLen(length),
        srcStride(src_gap),
        dstStride(dst_gap) {}

  ASCENDRT_INLINE void check_fields(uint32_t repeats, ascendrt::device::Site site) const {
    ascendrt::device::Lengths::check_excess("a count or length", site, blockCount, blockLen);
    if (repeats > 1)
      ascendrt::device::Strides::check_excess("a stride", site, srcStride, dstStride);
  }

  uint16_t blockCount = 1;
  uint16_t blockLen = 0;
  union {
    uint16_t srcStride = 0;
    uint16_t srcGap;
  };
  union {
    uint16_t dstStride = 0;
    uint16_t dstGap;
  };
};

struct DataCopyExtParams : ascendrt::device::Lengths, ascendrt::device::Strides {
  DataCopyExtParams() = default;
  constexpr DataCopyExtParams(ascendrt::device::Field<uint16_t> count,
                              ascendrt::device::Field<uint32_t> length,
                              ascendrt::device::Field<uint32_t> src_gap,
                              ascendrt::device::Field<uint32_t> dst_gap, uint32_t reserved)
      : ascendrt::device::Lengths(count, length),
        ascendrt::device::Strides(src_gap, dst_gap),
        blockCount(count),
        blockLen(length),
        srcStride(src_gap),
        dstStride(dst_gap),
        rsv(reserved) {}

  ASCENDRT_INLINE void check_fields(uint32_t repeats, ascendrt::device::Site site) const {
    ascendrt::device::Lengths::check_excess("a count or length", site, blockCount, blockLen);
    if (repeats > 1)
      ascendrt::device::Strides::check_excess("a stride", site, srcStride, dstStride);
  }

  uint16_t blockCount = 1;
  uint32_t blockLen = 0;
  uint32_t srcStride = 0;
  uint32_t dstStride = 0;
  uint32_t rsv = 0;
};

template <class T>
struct DataCopyPadExtParams {
  DataCopyPadExtParams() = default;
  constexpr DataCopyPadExtParams(bool pad, uint8_t left, uint8_t right, T value)
      : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}

  bool isPad = false;
  uint8_t leftPadding = 0;  // in elements
  uint8_t rightPadding = 0;
  T paddingValue{};
};

// Its value is the bits of an element.
struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
  using DataCopyPadExtParams::DataCopyPadExtParams;
};

}  // namespace AscendC

namespace ascendrt::device {

// On the chip a vector core fills a TSCM queue through the Matmul server. Here it has an L1 of its
// own for that.
template <class T>
ASCENDRT_INLINE bool on_core_with(const LocalTensor<T>& tensor) {
  return tensor.GetPosition() == static_cast<int32_t>(TPosition::TSCM) ||
         on_core_with(local_of(tensor).memory);
}

// All in bytes.
struct Bursts {
  uint64_t count;
  uint64_t length;
  uint64_t src_gap;
  uint64_t dst_gap;
};

ASCENDRT_INLINE Bursts bursts_of(const AscendC::DataCopyParams& params, Site site = {}) {
  params.check_fields(params.blockCount, site);
  constexpr uint64_t kBlock = kBlockBytes;
  return {params.blockCount, params.blockLen * kBlock, params.srcStride * kBlock,
          params.dstStride * kBlock};
}

template <class T>
ASCENDRT_INLINE Bursts bursts_of(uint32_t count, Site site) {
  const uint64_t blocks = whole_units({"DataCopy", site}, uint64_t{count} * kBits<T> / 8,
                                      kBlockBytes, "use DataCopyPad");
  return {1, blocks * kBlockBytes, 0, 0};
}

// Checks the local side of a transfer, whose bursts each take `length` bytes there.
ASCENDRT_PREBUILT void check_bursts(const Call& call, const char* operand, Local at, uint64_t count,
                                    uint64_t length, uint64_t gap) {
  constexpr uint64_t kMostBursts = 4095;
  if (count > kMostBursts) {
    fault(call.site, "%s takes a blockCount of at most %lu, not %lu", call.name, kMostBursts,
          count);
  }
  check_aligned(call, operand, at);
  locate(call, at, count * (length + gap) - gap);
}

ASCENDRT_PREBUILT void copy_in(Local dst, const uint8_t* src, const Bursts& bursts, Site site) {
  if (bursts.count == 0 || bursts.length == 0) return;
  const Call call{"DataCopy", site, PIPE_MTE2};
  check_bursts(call, "destination", dst, bursts.count, bursts.length, bursts.dst_gap);
  count_moved(Hardware::GM, dst.memory, bursts.count * bursts.length);
  for (uint64_t i = 0; i < bursts.count; ++i) {
    load_global(call, dst + i * (bursts.length + bursts.dst_gap),
                src + i * (bursts.length + bursts.src_gap), bursts.length,
                ASCENDRT_ACCESS_WHOLE_BLOCKS);
  }
}

// The forms with a count are one burst, and most kernels' innermost loops are made of them.
ASCENDRT_PREBUILT void copy_in(Local dst, const uint8_t* src, uint64_t bytes, const Call& call) {
  if (bytes == 0) return;
  check_aligned(call, "destination", dst);
  count_moved(Hardware::GM, dst.memory, bytes);
  load_global(call, dst, src, bytes, ASCENDRT_ACCESS_WHOLE_BLOCKS);
}

ASCENDRT_PREBUILT void copy_out(uint8_t* dst, Local src, uint64_t bytes, const Call& call) {
  if (bytes == 0) return;
  check_aligned(call, "source", src);
  count_moved(src.memory, Hardware::GM, bytes);
  store_global(call, dst, src, bytes, ASCENDRT_ACCESS_WHOLE_BLOCKS);
}

ASCENDRT_PREBUILT void copy_out(uint8_t* dst, Local src, const Bursts& bursts, uint32_t access,
                                Site site) {
  if (bursts.count == 0 || bursts.length == 0) return;
  const Call call{access == ASCENDRT_ACCESS_WHOLE_BLOCKS ? "DataCopy" : "DataCopyPad", site,
                  PIPE_MTE3};
  const uint64_t taken = whole_blocks(bursts.length);
  check_bursts(call, "source", src, bursts.count, taken, bursts.src_gap);
  count_moved(src.memory, Hardware::GM, bursts.count * bursts.length);
  for (uint64_t i = 0; i < bursts.count; ++i) {
    store_global(call, dst + i * (bursts.length + bursts.dst_gap),
                 src + i * (taken + bursts.src_gap), bursts.length, access);
  }
}

ASCENDRT_INLINE pipe_t pipe_between(Hardware from, Hardware to) {
  if (from == Hardware::UB) return to == Hardware::UB ? PIPE_V : PIPE_MTE3;
  return to == Hardware::FIXBUF ? PIPE_FIX : PIPE_MTE1;
}

ASCENDRT_PREBUILT void copy_within(Local dst, Local src, const Bursts& bursts, Site site) {
  if (bursts.count == 0 || bursts.length == 0) return;
  const Call call{"DataCopy", site, pipe_between(src.memory, dst.memory)};
  check_bursts(call, "destination", dst, bursts.count, bursts.length, bursts.dst_gap);
  check_bursts(call, "source", src, bursts.count, bursts.length, bursts.src_gap);
  count_moved(src.memory, dst.memory, bursts.count * bursts.length);
  for (uint64_t i = 0; i < bursts.count; ++i) {
    copy_local(call, dst + i * (bursts.length + bursts.dst_gap),
               src + i * (bursts.length + bursts.src_gap), bursts.length);
  }
}

// A copy from L1 to the bias table counts in units of 64 bytes, and one to the fixpipe buffer in
// units of 128. The source's gap is in blocks on every route.
ASCENDRT_INLINE uint64_t unit_towards(Hardware memory) {
  return memory == Hardware::BIAS ? 64 : (memory == Hardware::FIXBUF ? 128 : kBlockBytes);
}

// The bias table holds float, so halves are widened on their way into it.
ASCENDRT_PREBUILT void widen_bias(Local dst, Local src, const Bursts& bursts, Site site) {
  const Call call{"DataCopy", site, PIPE_MTE1};
  check_memory(call, "destination", dst, Hardware::BIAS);
  count_moved(src.memory, dst.memory, bursts.count * bursts.length);
  const uint64_t count = bursts.length / sizeof(half);
  for (uint64_t i = 0; i < bursts.count; ++i) {
    const Span from{src + i * (bursts.length + bursts.src_gap), bursts.length};
    const uint8_t* halves = read_local(call, from.at, from.bytes);
    uint8_t* floats = write_local(call, dst + i * (2 * bursts.length + bursts.dst_gap),
                                  2 * bursts.length, count, from);
    for (uint64_t j = 0; j < count; ++j) poke<float>(floats + 4 * j, peek<half>(halves + 2 * j));
  }
}

template <class T, class S>
ASCENDRT_INLINE void copy_between(Local dst, Local src, Bursts bursts, Site site) {
  static_assert(std::is_same_v<T, S> || (std::is_same_v<T, float> && std::is_same_v<S, half>),
                "DataCopy converts only half to float, on the way to the bias table");
  if constexpr (kOnCube) {
    check_aligned({"DataCopy", site}, "destination", dst, unit_towards(dst.memory));
    if (std::is_same_v<S, half> && (dst.memory == Hardware::BIAS || !std::is_same_v<T, S>)) {
      return widen_bias(dst, src, bursts, site);
    }
  } else if (!std::is_same_v<T, S> || dst.memory > Hardware::L1) {
    fault(site,
          "DataCopy from the unified buffer beyond L1, or to another type, "
          "is unsupported on the host device");
  }
  copy_within(dst, src, bursts, site);
}

// Each burst is padded on both sides, and then on the right to a whole block. With no padding
// asked for, that rest holds the burst's first element, whatever the pad value is.
ASCENDRT_PREBUILT void copy_in_padded(Local dst, const uint8_t* src, const Bursts& bursts,
                                      const AscendC::DataCopyPadParams& padding,
                                      uint32_t element_bytes, Site site) {
  if (bursts.count == 0 || bursts.length == 0) return;
  const uint32_t left = padding.leftPadding * element_bytes;
  const uint32_t right = padding.rightPadding * element_bytes;
  if (left > kBlockBytes || right > kBlockBytes) {
    fault(site, "DataCopyPad pads at most 32 bytes on a side, not %u", left > right ? left : right);
  }
  if (padding.isPad) core().pad_value = padding.paddingValue;
  // All ones is what the register holds until a kernel gives it a value.
  const bool is_junk = !padding.isPad && left + right != 0 && core().pad_value == ~uint64_t{0};
  const uint64_t end = left + bursts.length;
  const uint64_t taken = whole_blocks(end + right);
  const Call call{"DataCopyPad", site, PIPE_MTE2};
  check_bursts(call, "destination", dst, bursts.count, taken, bursts.dst_gap);
  count_moved(Hardware::GM, dst.memory, bursts.count * bursts.length);
  for (uint64_t i = 0; i < bursts.count; ++i, dst = dst + (taken + bursts.dst_gap)) {
    load_global(call, dst + left, src + i * (bursts.length + bursts.src_gap), bursts.length);
    const uint64_t value =
        left + right == 0 ? peek<uint64_t>(locate(call, dst, kBlockBytes)) : core().pad_value;
    if (left != 0) fill_bytes(write_local(call, dst, left), left, value, element_bytes);
    if (is_junk) spoil_local(call, dst, left);
    if (taken == end) continue;
    fill_bytes(write_local(call, dst + end, taken - end), taken - end, value, element_bytes);
    if (is_junk) spoil_local(call, dst + end, taken - end);
  }
}

// In a padded copy, a stride counts bytes in global memory and blocks in local memory.
template <class Params>
ASCENDRT_INLINE Bursts inward_bursts(const Params& params, Site site) {
  params.check_fields(params.blockCount, site);
  return {params.blockCount, params.blockLen, params.srcStride,
          uint64_t{params.dstStride} * kBlockBytes};
}

template <class Params>
ASCENDRT_INLINE Bursts outward_bursts(const Params& params, Site site) {
  params.check_fields(params.blockCount, site);
  return {params.blockCount, params.blockLen, uint64_t{params.srcStride} * kBlockBytes,
          params.dstStride};
}

template <class T, class Params>
ASCENDRT_INLINE void pad_in(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                            const Params& params, const AscendC::DataCopyPadParams& padding,
                            Site site) {
  const Bursts bursts = inward_bursts(params, site);
  if (!on_core_with(dst)) return;
  copy_in_padded(local_of(dst), bytes_of(src), bursts, padding, sizeof(T), site);
}

template <class T, class Params>
ASCENDRT_INLINE void pad_out(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                             const Params& params, Site site) {
  const Bursts bursts = outward_bursts(params, site);
  if (!on_core_with(src)) return;
  copy_out(bytes_of(dst), local_of(src), bursts, 0, site);
}

template <class T>
ASCENDRT_INLINE void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, uint32_t count,
                              Site site = {}) {
  if (!on_core_with(dst)) return;
  copy_in(local_of(dst), bytes_of(src), bursts_of<T>(count, site).length,
          {"DataCopy", site, PIPE_MTE2});
}

template <class T>
ASCENDRT_INLINE void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                              const AscendC::DataCopyParams& params, Site site = {}) {
  if (!on_core_with(dst)) return;
  copy_in(local_of(dst), bytes_of(src), bursts_of(params, site), site);
}

template <class T>
ASCENDRT_INLINE void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
                              Site site = {}) {
  if (!on_core_with(src)) return;
  copy_out(bytes_of(dst), local_of(src), bursts_of<T>(count, site).length,
           {"DataCopy", site, PIPE_MTE3});
}

template <class T>
ASCENDRT_INLINE void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                              const AscendC::DataCopyParams& params, Site site = {}) {
  if (!on_core_with(src)) return;
  copy_out(bytes_of(dst), local_of(src), bursts_of(params, site), ASCENDRT_ACCESS_WHOLE_BLOCKS,
           site);
}

template <class T, class S>
ASCENDRT_INLINE void DataCopy(const LocalTensor<T>& dst, const LocalTensor<S>& src, uint32_t count,
                              Site site = {}) {
  if (!on_core_with(src)) return;
  Bursts bursts = bursts_of<S>(count, site);
  if constexpr (kOnCube) bursts.length -= bursts.length % unit_towards(local_of(dst).memory);
  copy_between<T, S>(local_of(dst), local_of(src), bursts, site);
}

template <class T, class S>
ASCENDRT_INLINE void DataCopy(const LocalTensor<T>& dst, const LocalTensor<S>& src,
                              const AscendC::DataCopyParams& params, Site site = {}) {
  if (!on_core_with(src)) return;
  Bursts bursts = bursts_of(params, site);
  if constexpr (kOnCube) {
    bursts.length = params.blockLen * unit_towards(local_of(dst).memory);
    bursts.dst_gap = params.dstStride * unit_towards(local_of(dst).memory);
  }
  copy_between<T, S>(local_of(dst), local_of(src), bursts, site);
}

template <class T>
ASCENDRT_INLINE void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                                 const AscendC::DataCopyParams& params,
                                 const AscendC::DataCopyPadParams& padding, Site site = {}) {
  pad_in(dst, src, params, padding, site);
}

template <class T>
ASCENDRT_INLINE void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                                 const AscendC::DataCopyExtParams& params,
                                 const AscendC::DataCopyPadExtParams<T>& padding, Site site = {}) {
  pad_in(dst, src, params,
         {padding.isPad, padding.leftPadding, padding.rightPadding, bits_of(padding.paddingValue)},
         site);
}

template <class T>
ASCENDRT_INLINE void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                                 const AscendC::DataCopyParams& params, Site site = {}) {
  pad_out(dst, src, params, site);
}

template <class T>
ASCENDRT_INLINE void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                                 const AscendC::DataCopyExtParams& params, Site site = {}) {
  pad_out(dst, src, params, site);
}

template <class T, TPosition kPosition = TPosition::MAX>
ASCENDRT_UNSEEN void SetPadValue(T value) {
  core().pad_value = bits_of(value);
}

// The chip fills a local buffer and stores it, so the store follows all earlier vector work.
ASCENDRT_PREBUILT void fill_global(const char* name, uint8_t* dst, uint64_t count, uint64_t bits,
                                   uint32_t element_bytes, Site site) {
  order_pipes(PIPE_V, PIPE_MTE3);
  report({name, site, PIPE_MTE3}, dst, count * element_bytes, ASCENDRT_ACCESS_WRITE);
  fill_bytes(dst, count * element_bytes, bits, element_bytes);
}

template <class T>
ASCENDRT_INLINE void InitGlobalMemory(const GlobalTensor<T>& dst, uint64_t count, Given<T> value,
                                      Site site = {}) {
  if (!on_vector_core()) return;
  fill_global("InitGlobalMemory", bytes_of(dst), count, bits_of(value), sizeof(T), site);
  order_pipes(PIPE_MTE3, PIPE_MTE3);
}

template <class T>
ASCENDRT_INLINE void InitOutput(const GlobalTensor<T>& dst, uint32_t count, Given<T> value = 0,
                                Site site = {}) {
  fill_global("InitOutput", bytes_of(dst), count, bits_of(value), sizeof(T), site);
}

}  // namespace ascendrt::device

namespace AscendC {
using ascendrt::device::DataCopy;
using ascendrt::device::DataCopyPad;
using ascendrt::device::InitGlobalMemory;
using ascendrt::device::InitOutput;
using ascendrt::device::SetPadValue;
}  // namespace AscendC
