// Ways out of L0C that date from earlier chips. Kernels for several chips still name them.
// Included on demand for: FixpipeParams DataCopyEnhancedParams BlockMode DeqScale
#pragma once

#include "ascendrt/cube/fixpipe.h"

enum pad_t { PAD_NONE, PAD_MODE1, PAD_MODE2, PAD_MODE3, PAD_MODE4, PAD_MODE5 };

namespace AscendC {

struct QuantParams {
  constexpr QuantParams(QuantMode_t mode = NoQuant, uint64_t word = 0)
      : quantPre(mode), deqScalar(word) {}

  QuantMode_t quantPre;
  uint64_t deqScalar;
};

struct Nz2NdParams {
  constexpr Nz2NdParams() = default;
  constexpr Nz2NdParams(bool on, uint16_t matrices, uint16_t src_step, uint16_t dst_step,
                        uint16_t columns)
      : nz2ndEn(on),
        ndNum(matrices),
        srcNdStride(src_step),
        dstNdStride(dst_step),
        originalNSize(columns) {}

  bool nz2ndEn = false;
  uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0, originalNSize = 0;
};

// A burst is a group of 16 columns, and its length counts blocks of L0C.
template <class T = int32_t>
struct FixpipeParams {
  constexpr FixpipeParams() = default;
  constexpr FixpipeParams(uint16_t bursts, uint16_t length, uint16_t src_gap, uint32_t dst_gap)
      : cburstNum(bursts), burstLen(length), dstStride(dst_gap), srcStride(src_gap) {}

  uint16_t cburstNum = 1, burstLen = 1;
  uint32_t dstStride = 0;  // a gap in blocks, or with nz2ndEn the elements between rows
  uint16_t srcStride = 0;
  QuantParams quantParams;
  bool reluEn = false;
  Nz2NdParams nz2ndParams;
  uint8_t unitFlag = 0;
};

enum class DeqScale : uint8_t { DEQ_NONE, DEQ, VDEQ, DEQ8, VDEQ8, DEQ16, VDEQ16 };
enum class BlockMode : uint8_t {
  BLOCK_MODE_NORMAL,
  BLOCK_MODE_MATRIX,
  BLOCK_MODE_VECTOR,
  BLOCK_MODE_SMALL_CHANNEL,
  BLOCK_MODE_DEPTHWISE,
};

struct DataCopyEnhancedParams {
  constexpr DataCopyEnhancedParams() = default;
  constexpr DataCopyEnhancedParams(BlockMode blocks, DeqScale scale, uint64_t word, uint8_t store,
                                   bool relu, pad_t padding, uint64_t pad_value)
      : blockMode(blocks),
        deqScale(scale),
        deqValue(word),
        sidStoreMode(store),
        isRelu(relu),
        padMode(padding),
        padValue(pad_value) {}

  BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
  DeqScale deqScale = DeqScale::DEQ_NONE;
  uint64_t deqValue = 0;
  uint8_t sidStoreMode = 0;
  bool isRelu = false;
  pad_t padMode = PAD_NONE;
  uint64_t padValue = 0, deqTensorAddr = 0;
};

}  // namespace AscendC

namespace ascendrt::device {

template <class To, class From>
ASCENDRT_OUTLINED void fixpipe_bursts(const Place& dst, Local src, Local words,
                                      const AscendC::FixpipeParams<From>& p, Site site) {
  const AscendC::Nz2NdParams& nd = p.nz2ndParams;
  const bool to_rows = nd.nz2ndEn && dst.is_global();
  if (p.srcStride != 0 || (sizeof(To) == 1 && !to_rows)) {
    fault(site,
          "FixpipeParams with a srcStride, or for 8-bit results as NZ, is unsupported on the host "
          "device; FixpipeParamsV220 works");
  }
  const uint64_t rows = p.burstLen * kBlockBytes / kResultLineBytes;
  const uint64_t written = to_rows ? 0 : rows * kLines * sizeof(To) / kBlockBytes;
  const AscendC::FixpipeParamsV220 params(to_rows ? nd.originalNSize : p.cburstNum * kLines, rows,
                                          whole_lines(rows), written + p.dstStride, p.reluEn,
                                          p.quantParams.quantPre,
                                          static_cast<int64_t>(p.quantParams.deqScalar), nd.ndNum,
                                          nd.srcNdStride, nd.dstNdStride, p.unitFlag);
  fixpipe<To, From>("Fixpipe", dst, src, words, params, to_rows, site);
}

// These are templates in their parameters, so that a list in braces picks the newer form.
template <class To, class From, template <class> class Tensor, class Params,
          std::enable_if_t<std::is_same_v<Params, AscendC::FixpipeParams<From>>, int> = 0>
ASCENDRT_INLINE void Fixpipe(const Tensor<To>& dst, const LocalTensor<From>& src,
                             const Params& params, Site site = {}) {
  if (!on_cube_core()) return;
  fixpipe_bursts<To>(place_of(dst), local_of(src), {0, Hardware::GM}, params, site);
}

template <class To, class From, template <class> class Tensor, class Params,
          std::enable_if_t<std::is_same_v<Params, AscendC::FixpipeParams<From>>, int> = 0>
ASCENDRT_INLINE void Fixpipe(const Tensor<To>& dst, const LocalTensor<From>& src,
                             const LocalTensor<uint64_t>& scales, const Params& params,
                             Site site = {}) {
  if (!on_cube_core()) return;
  fixpipe_bursts<To>(place_of(dst), local_of(src), local_of(scales), params, site);
}

template <class To, class From>
ASCENDRT_INLINE void DataCopy(const LocalTensor<To>& /*dst*/, const LocalTensor<From>& src,
                              const AscendC::DataCopyParams& /*bursts*/,
                              const AscendC::DataCopyEnhancedParams& /*params*/, Site site = {}) {
  if (on_core_with(src)) fault(site, "DataCopyEnhancedParams is for other chips than the 910B");
}

}  // namespace ascendrt::device

namespace AscendC {
using ascendrt::device::DataCopy;
using ascendrt::device::Fixpipe;
}  // namespace AscendC
