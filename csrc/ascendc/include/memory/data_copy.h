// DataCopy and DataCopyPad: transfers between global memory and a core's local memories.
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
ASCENDRT_OUTLINED void check_bursts(const Call& call, const char* operand, Local at, uint64_t count,
                                    uint64_t length, uint64_t gap) {
  constexpr uint64_t kMostBursts = 4095;
  if (count > kMostBursts) {
    fault(call.site, "%s takes a blockCount of at most %lu, not %lu", call.name, kMostBursts,
          count);
  }
  check_aligned(call, operand, at);
  locate(call, at, count * (length + gap) - gap);
}

ASCENDRT_OUTLINED void copy_in(Local dst, const uint8_t* src, const Bursts& bursts, Site site) {
  if (bursts.count == 0 || bursts.length == 0) return;
  const Call call{"DataCopy", site, PIPE_MTE2};
  check_bursts(call, "destination", dst, bursts.count, bursts.length, bursts.dst_gap);
  for (uint64_t i = 0; i < bursts.count; ++i) {
    load_global(call, dst + i * (bursts.length + bursts.dst_gap),
                src + i * (bursts.length + bursts.src_gap), bursts.length,
                ASCENDRT_ACCESS_WHOLE_BLOCKS);
  }
}

ASCENDRT_OUTLINED void copy_out(uint8_t* dst, Local src, const Bursts& bursts, uint32_t access,
                                Site site) {
  if (bursts.count == 0 || bursts.length == 0) return;
  const Call call{access == ASCENDRT_ACCESS_WHOLE_BLOCKS ? "DataCopy" : "DataCopyPad", site,
                  PIPE_MTE3};
  const uint64_t taken = whole_blocks(bursts.length);
  check_bursts(call, "source", src, bursts.count, taken, bursts.src_gap);
  for (uint64_t i = 0; i < bursts.count; ++i) {
    store_global(call, dst + i * (bursts.length + bursts.dst_gap),
                 src + i * (taken + bursts.src_gap), bursts.length, access);
  }
}

ASCENDRT_INLINE pipe_t pipe_between(Hardware from, Hardware to) {
  if (from == Hardware::UB) return to == Hardware::UB ? PIPE_V : PIPE_MTE3;
  return to == Hardware::FIXBUF ? PIPE_FIX : PIPE_MTE1;
}

ASCENDRT_OUTLINED void copy_within(Local dst, Local src, const Bursts& bursts, Site site) {
  if (bursts.count == 0 || bursts.length == 0) return;
  const Call call{"DataCopy", site, pipe_between(src.memory, dst.memory)};
  check_bursts(call, "destination", dst, bursts.count, bursts.length, bursts.dst_gap);
  check_bursts(call, "source", src, bursts.count, bursts.length, bursts.src_gap);
  for (uint64_t i = 0; i < bursts.count; ++i) {
    copy_local(call, dst + i * (bursts.length + bursts.dst_gap),
               src + i * (bursts.length + bursts.src_gap), bursts.length);
  }
}

// Each burst is padded on both sides, and then on the right to a whole block. With no padding
// asked for, that rest holds the burst's first element, whatever the pad value is.
ASCENDRT_OUTLINED void copy_in_padded(Local dst, const uint8_t* src, const Bursts& bursts,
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
  const Call call{"DataCopyPad", site, PIPE_MTE2};
  check_bursts(call, "destination", dst, bursts.count, taken, bursts.dst_gap);
  for (uint64_t i = 0; i < bursts.count; ++i, dst = dst + (taken + bursts.dst_gap)) {
    load_global(call, dst + left, src + i * (bursts.length + bursts.src_gap), bursts.length);
    const uint64_t value =
        left + right == 0 ? peek<uint64_t>(locate(call, dst, kBlockBytes)) : core().pad_value;
    if (left != 0) fill_bytes(write_local(call, dst, left), left, value, element_bytes);
    if (taken == end) continue;
    fill_bytes(write_local(call, dst + end, taken - end), taken - end, value, element_bytes);
  }
}

template <class T, class Params>
ASCENDRT_INLINE void pad_in(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                            const Params& params, const AscendC::DataCopyPadParams& padding,
                            Site site) {
  const Bursts bursts{params.blockCount, params.blockLen, params.srcStride,
                      uint64_t{params.dstStride} * kBlockBytes};
  copy_in_padded(local_of(dst), bytes_of(src), bursts, padding, sizeof(T), site);
}

template <class T, class Params>
ASCENDRT_INLINE void pad_out(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                             const Params& params, Site site) {
  const Bursts bursts{params.blockCount, params.blockLen, uint64_t{params.srcStride} * kBlockBytes,
                      params.dstStride};
  copy_out(bytes_of(dst), local_of(src), bursts, 0, site);
}

template <class T>
ASCENDRT_INLINE void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, uint32_t count,
                              Site site = {}) {
  copy_in(local_of(dst), bytes_of(src), bursts_of<T>(count, site), site);
}

template <class T>
ASCENDRT_INLINE void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                              const AscendC::DataCopyParams& params, Site site = {}) {
  copy_in(local_of(dst), bytes_of(src), bursts_of(params), site);
}

template <class T>
ASCENDRT_INLINE void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
                              Site site = {}) {
  copy_out(bytes_of(dst), local_of(src), bursts_of<T>(count, site), ASCENDRT_ACCESS_WHOLE_BLOCKS,
           site);
}

template <class T>
ASCENDRT_INLINE void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                              const AscendC::DataCopyParams& params, Site site = {}) {
  copy_out(bytes_of(dst), local_of(src), bursts_of(params), ASCENDRT_ACCESS_WHOLE_BLOCKS, site);
}

template <class T>
ASCENDRT_INLINE void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
                              Site site = {}) {
  copy_within(local_of(dst), local_of(src), bursts_of<T>(count, site), site);
}

template <class T>
ASCENDRT_INLINE void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                              const AscendC::DataCopyParams& params, Site site = {}) {
  copy_within(local_of(dst), local_of(src), bursts_of(params), site);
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
ASCENDRT_OUTLINED void fill_global(const char* name, uint8_t* dst, uint64_t count, uint64_t bits,
                                   uint32_t element_bytes, Site site) {
  order_pipes(PIPE_V, PIPE_MTE3);
  report({name, site, PIPE_MTE3}, dst, count * element_bytes, ASCENDRT_ACCESS_WRITE);
  fill_bytes(dst, count * element_bytes, bits, element_bytes);
}

template <class T>
ASCENDRT_INLINE void InitGlobalMemory(const GlobalTensor<T>& dst, uint64_t count, Given<T> value,
                                      Site site = {}) {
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
