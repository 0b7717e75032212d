// Doubles n values: whole tiles first, and then the rest one by one.
#include "kernel_operator.h"

using namespace AscendC;

extern "C" __global__ __aicore__ void twice(GM_ADDR data, uint32_t n) {
  TPipe pipe;
  TBuf<TPosition::VECIN> buffer;
  pipe.InitBuffer(buffer, 32);
  GlobalTensor<half> x;
  x.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(data), n);
  LocalTensor<half> tile = buffer.Get<half>();
  for (uint32_t done = 0; done + 16 <= n; done += 16) {
    DataCopy(tile, x[done], 16);
    PipeBarrier<PIPE_ALL>();
    Add(tile, tile, tile, 16);
    PipeBarrier<PIPE_ALL>();  // The tile is doubled.
    DataCopy(x[done], tile, 16);
    PipeBarrier<PIPE_ALL>();
  }
  for (uint32_t at = n / 16 * 16; at < n; ++at) {
    x.SetValue(at, static_cast<float>(x.GetValue(at)) * 2);  // This is the tail.
  }
}
