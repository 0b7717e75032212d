// Pulls a buffer through the L2 cache: each block copies its share into its unified buffer.
#include "kernel_operator.h"

constexpr uint32_t kPieceBytes = 512;

extern "C" __global__ __aicore__ void l2_read(GM_ADDR data, uint64_t pieces) {
  AscendC::TPipe pipe;
  AscendC::TBuf<AscendC::TPosition::VECCALC> scratch;
  pipe.InitBuffer(scratch, kPieceBytes);
  AscendC::LocalTensor<int8_t> piece = scratch.Get<int8_t>();
  AscendC::GlobalTensor<int8_t> source;
  source.SetGlobalBuffer(reinterpret_cast<__gm__ int8_t*>(data), pieces * kPieceBytes);

  const uint64_t block = AscendC::GetBlockIdx();
  const uint64_t blocks = AscendC::GetBlockNum();
  for (uint64_t at = pieces * block / blocks; at < pieces * (block + 1) / blocks; ++at) {
    AscendC::DataCopy(piece, source[at * kPieceBytes], kPieceBytes);
  }
}
