// Tiling key 1 leaves out the multiplication by a scale of 1.
#include "kernel_operator.h"

using namespace AscendC;

template <class T, bool kScales>
__aicore__ inline void Run(GM_ADDR x, GM_ADDR y, const RowSoftmaxTilingData& plan) {
  GlobalTensor<T> source, result;
  source.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(x));
  result.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(y));
  const uint32_t rowBytes = plan.width * sizeof(T);
  const uint32_t padded = AlignUp(rowBytes, 32) / sizeof(T);

  TPipe pipe;
  TQue<TPosition::VECIN, 1> incoming;
  TQue<TPosition::VECOUT, 1> outgoing;
  TBuf<TPosition::VECCALC> scratch;
  pipe.InitBuffer(incoming, 1, plan.rowsPerTile * padded * sizeof(T));
  pipe.InitBuffer(outgoing, 1, plan.rowsPerTile * padded * sizeof(T));
  pipe.InitBuffer(scratch, plan.scratchBytes);

  const uint64_t step = GetBlockNum() * plan.rowsPerTile;
  for (uint64_t first = GetBlockIdx() * plan.rowsPerTile; first < plan.rows; first += step) {
    const uint16_t rows = min(plan.rows - first, uint64_t{plan.rowsPerTile});
    const DataCopyExtParams bursts{rows, rowBytes, 0, 0, 0};
    LocalTensor<T> in = incoming.AllocTensor<T>();
    DataCopyPad(in, source[first * plan.width], bursts, DataCopyPadExtParams<T>{false, 0, 0, 0});
    incoming.EnQue(in);

    in = incoming.DeQue<T>();
    LocalTensor<T> out = outgoing.AllocTensor<T>();
    if constexpr (kScales) {
      Muls(in, in, static_cast<T>(plan.scale), rows * padded);
      PipeBarrier<PIPE_V>();
    }
    SoftMax(out, in, scratch.Get<uint8_t>(), plan.softmax, {rows, padded, rows, plan.width});
    outgoing.EnQue(out);
    incoming.FreeTensor(in);

    out = outgoing.DeQue<T>();
    DataCopyPad(result[first * plan.width], out, bursts);
    outgoing.FreeTensor(out);
  }
}

extern "C" __global__ __aicore__ void row_softmax(GM_ADDR x, GM_ADDR y, GM_ADDR workspace,
                                                  GM_ADDR tiling) {
  GET_TILING_DATA(plan, tiling);
  if (TILING_KEY_IS(1)) {
    Run<DTYPE_X, false>(x, y, plan);
  } else if (TILING_KEY_IS(2)) {
    Run<DTYPE_X, true>(x, y, plan);
  }
}
