// DataCopy and DataCopyPad: transfers between global memory and the unified buffer.
#pragma once

#include "ascendrt/memory/tensor.h"

namespace AscendC {

// DataCopy counts the length and both gaps in blocks. DataCopyPad counts the length, and the gap
// in global memory, in bytes. The "strides" are gaps: from one burst's end to the next one's start.
struct DataCopyParams {
  DataCopyParams() = default;
  constexpr DataCopyParams(uint16_t count, uint16_t length, uint16_t src_gap, uint16_t dst_gap)
      : blockCount(count), blockLen(length), srcStride(src_gap), dstStride(dst_gap) {}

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

struct DataCopyExtParams {
  DataCopyExtParams() = default;
  constexpr DataCopyExtParams(uint16_t count, uint32_t length, uint32_t src_gap, uint32_t dst_gap,
                              uint32_t reserved)
      : blockCount(count),
        blockLen(length),
        srcStride(src_gap),
        dstStride(dst_gap),
        rsv(reserved) {}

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

// All in bytes.
struct Bursts {
  uint64_t count;
  uint64_t length;
  uint64_t src_gap;
  uint64_t dst_gap;
};

ASCENDRT_INLINE Bursts bursts_of(const AscendC::DataCopyParams& params) {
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
ASCENDRT_OUTLINED uint8_t* reach_bursts(const Call& call, const char* operand, uint64_t offset,
                                        uint64_t count, uint64_t length, uint64_t gap) {
  constexpr uint64_t kMostBursts = 4095;
  if (count > kMostBursts) {
    fault(call.site, "%s takes a blockCount of at most %lu, not %lu", call.name, kMostBursts,
          count);
  }
  return reach_aligned(call, operand, offset, count * (length + gap) - gap);
}

ASCENDRT_INLINE void read_global(uint8_t* to, const uint8_t* from, size_t size, uint32_t access,
                                 Site site) {
  if (size <= AscendC::CACHE_LINE_SIZE) {
    if (core().last_small_read == from) poll();
    core().last_small_read = from;
  }
#ifdef ASCENDRT_INSTRUMENTED
  // Here the blocks share one thread, so a wait of any shape must give way in the end.
  if (++core().reads % 4096 == 0) ascendrtKernelYield();
#endif
  report(from, size, ASCENDRT_ACCESS_READ | access, site);
  move_bytes(to, from, size);
}

ASCENDRT_OUTLINED void copy_in(uint64_t dst, const uint8_t* src, const Bursts& bursts, Site site) {
  if (bursts.count == 0 || bursts.length == 0) return;
  uint8_t* to = reach_bursts({"DataCopy", site}, "destination", dst, bursts.count, bursts.length,
                             bursts.dst_gap);
  for (uint64_t i = 0; i < bursts.count; ++i) {
    read_global(to + i * (bursts.length + bursts.dst_gap),
                src + i * (bursts.length + bursts.src_gap), bursts.length,
                ASCENDRT_ACCESS_WHOLE_BLOCKS, site);
  }
}

ASCENDRT_OUTLINED void copy_out(uint8_t* dst, uint64_t src, const Bursts& bursts, uint32_t access,
                                const Call& call) {
  if (bursts.count == 0 || bursts.length == 0) return;
  const uint64_t taken = whole_blocks(bursts.length);
  const uint8_t* from = reach_bursts(call, "source", src, bursts.count, taken, bursts.src_gap);
  const BlockScope& state = core();
  for (uint64_t i = 0; i < bursts.count; ++i, from += taken + bursts.src_gap) {
    uint8_t* to = dst + i * (bursts.length + bursts.dst_gap);
    if (state.atomic == Atomic::kNone) {
      report(to, bursts.length, ASCENDRT_ACCESS_WRITE | access, call.site);
      move_bytes(to, from, bursts.length);
    } else {
      report(to, bursts.length, ASCENDRT_ACCESS_ACCUMULATE | access, call.site);
      state.atomic_loop(state.atomic, to, from, bursts.length, call);
    }
  }
}

ASCENDRT_OUTLINED void copy_within(uint64_t dst, uint64_t src, const Bursts& bursts, Site site) {
  if (bursts.count == 0 || bursts.length == 0) return;
  const Call call{"DataCopy", site};
  uint8_t* to = reach_bursts(call, "destination", dst, bursts.count, bursts.length, bursts.dst_gap);
  const uint8_t* from =
      reach_bursts(call, "source", src, bursts.count, bursts.length, bursts.src_gap);
  for (uint64_t i = 0; i < bursts.count; ++i) {
    move_bytes(to + i * (bursts.length + bursts.dst_gap),
               from + i * (bursts.length + bursts.src_gap), bursts.length);
  }
}

// Each burst is padded on both sides, and then on the right to a whole block. With no padding
// asked for, that rest holds the burst's first element, whatever the pad value is.
ASCENDRT_OUTLINED void copy_in_padded(uint64_t dst, const uint8_t* src, const Bursts& bursts,
                                      const AscendC::DataCopyPadParams& padding,
                                      uint32_t element_bytes, Site site) {
  if (bursts.count == 0 || bursts.length == 0) return;
  const uint32_t left = padding.leftPadding * element_bytes;
  const uint32_t right = padding.rightPadding * element_bytes;
  if (left > kBlockBytes || right > kBlockBytes) {
    fault(site, "DataCopyPad pads at most 32 bytes on a side, not %u", left > right ? left : right);
  }
  if (padding.isPad) core().pad_value = padding.paddingValue;
  const uint64_t end = left + bursts.length;
  const uint64_t taken = whole_blocks(end + right);
  uint8_t* to =
      reach_bursts({"DataCopyPad", site}, "destination", dst, bursts.count, taken, bursts.dst_gap);
  for (uint64_t i = 0; i < bursts.count; ++i, to += taken + bursts.dst_gap) {
    read_global(to + left, src + i * (bursts.length + bursts.src_gap), bursts.length, 0, site);
    const uint64_t value = left + right == 0 ? peek<uint64_t>(to) : core().pad_value;
    if (left != 0) fill_bytes(to, left, value, element_bytes);
    if (taken != end) fill_bytes(to + end, taken - end, value, element_bytes);
  }
}

template <class T, class Params>
ASCENDRT_INLINE void pad_in(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                            const Params& params, const AscendC::DataCopyPadParams& padding,
                            Site site) {
  const Bursts bursts{params.blockCount, params.blockLen, params.srcStride,
                      uint64_t{params.dstStride} * kBlockBytes};
  copy_in_padded(offset_of(dst), bytes_of(src), bursts, padding, sizeof(T), site);
}

template <class T, class Params>
ASCENDRT_INLINE void pad_out(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                             const Params& params, Site site) {
  const Bursts bursts{params.blockCount, params.blockLen, uint64_t{params.srcStride} * kBlockBytes,
                      params.dstStride};
  copy_out(bytes_of(dst), offset_of(src), bursts, 0, {"DataCopyPad", site});
}

template <class T>
ASCENDRT_INLINE void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, uint32_t count,
                              Site site = {}) {
  copy_in(offset_of(dst), bytes_of(src), bursts_of<T>(count, site), site);
}

template <class T>
ASCENDRT_INLINE void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                              const AscendC::DataCopyParams& params, Site site = {}) {
  copy_in(offset_of(dst), bytes_of(src), bursts_of(params), site);
}

template <class T>
ASCENDRT_INLINE void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
                              Site site = {}) {
  copy_out(bytes_of(dst), offset_of(src), bursts_of<T>(count, site), ASCENDRT_ACCESS_WHOLE_BLOCKS,
           {"DataCopy", site});
}

template <class T>
ASCENDRT_INLINE void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                              const AscendC::DataCopyParams& params, Site site = {}) {
  copy_out(bytes_of(dst), offset_of(src), bursts_of(params), ASCENDRT_ACCESS_WHOLE_BLOCKS,
           {"DataCopy", site});
}

template <class T>
ASCENDRT_INLINE void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
                              Site site = {}) {
  copy_within(offset_of(dst), offset_of(src), bursts_of<T>(count, site), site);
}

template <class T>
ASCENDRT_INLINE void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                              const AscendC::DataCopyParams& params, Site site = {}) {
  copy_within(offset_of(dst), offset_of(src), bursts_of(params), site);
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

template <class T>
ASCENDRT_INLINE void InitGlobalMemory(const GlobalTensor<T>& dst, uint64_t count, Given<T> value,
                                      Site site = {}) {
  report(dst.address_, count * sizeof(T), ASCENDRT_ACCESS_WRITE, site);
  fill_bytes(bytes_of(dst), count * sizeof(T), bits_of(value), sizeof(T));
}

template <class T>
ASCENDRT_INLINE void InitOutput(const GlobalTensor<T>& dst, uint32_t count, Given<T> value = 0,
                                Site site = {}) {
  InitGlobalMemory(dst, count, value, site);
}

}  // namespace ascendrt::device

namespace AscendC {
using ascendrt::device::DataCopy;
using ascendrt::device::DataCopyPad;
using ascendrt::device::InitGlobalMemory;
using ascendrt::device::InitOutput;
using ascendrt::device::SetPadValue;
}  // namespace AscendC
