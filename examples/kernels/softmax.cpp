// Softmax of each row of a float matrix. A row must fit in the unified buffer twice.
#include "kernel_operator.h"

using namespace AscendC;

// The scalar unit must wait for the vector unit before it reads a result.
__aicore__ inline float FirstOf(const LocalTensor<float>& result) {
  const TEventID event = GetTPipePtr()->FetchEventID(HardEvent::V_S);
  SetFlag<HardEvent::V_S>(event);
  WaitFlag<HardEvent::V_S>(event);
  return result.GetValue(0);
}

extern "C" __global__ __aicore__ void softmax(__gm__ float* input, __gm__ float* output,
                                              uint32_t rows, int32_t columns) {
  GlobalTensor<float> x_global, y_global;
  x_global.SetGlobalBuffer(input);
  y_global.SetGlobalBuffer(output);

  const uint32_t row_bytes = columns * sizeof(float);
  const DataCopyExtParams one_row{1, row_bytes, 0, 0, 0};
  TPipe pipe;
  TQue<TPosition::VECIN, 1> in;
  TQue<TPosition::VECOUT, 1> out;
  TBuf<TPosition::VECCALC> scratch;
  pipe.InitBuffer(in, 1, row_bytes);
  pipe.InitBuffer(out, 1, row_bytes);
  pipe.InitBuffer(scratch, 4096);
  const LocalTensor<float> work = scratch.Get<float>();

  for (uint64_t row = GetBlockIdx(); row < rows; row += GetBlockNum()) {
    LocalTensor<float> x = in.AllocTensor<float>();
    DataCopyPad(x, x_global[row * columns], one_row, DataCopyPadExtParams<float>());
    in.EnQue(x);

    x = in.DeQue<float>();
    LocalTensor<float> y = out.AllocTensor<float>();
    ReduceMax(work, x, work, columns);
    Adds(y, x, -FirstOf(work), columns);
    in.FreeTensor(x);
    PipeBarrier<PIPE_V>();
    Exp(y, y, columns);
    PipeBarrier<PIPE_V>();
    ReduceSum(work, y, work, columns);
    Muls(y, y, 1.0f / FirstOf(work), columns);
    out.EnQue(y);

    y = out.DeQue<float>();
    DataCopyPad(y_global[row * columns], y, one_row);
    out.FreeTensor(y);
  }
}
