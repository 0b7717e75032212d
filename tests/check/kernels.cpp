// The kernels of the checker's tests. Some tests look for the lines that are marked.
#include <cstring>

#include "kernel_operator.h"

using namespace AscendC;

extern "C" __global__ __aicore__ void put(__gm__ int32_t* out, int32_t value, int32_t count) {
  for (int32_t i = 0; i < count; ++i) out[i] = value;  // line: put
}

extern "C" __global__ __aicore__ void get(__gm__ int32_t* out, __gm__ int32_t* in, int32_t count) {
  for (int32_t i = 0; i < count; ++i) out[i] = in[i];  // line: get
}

extern "C" __global__ __aicore__ void bump(__gm__ int32_t* out, int32_t count) {
  for (int32_t i = 0; i < count; ++i) out[i] += 1;
}

extern "C" __global__ __aicore__ void stride(__gm__ int32_t* out, int32_t first, int32_t count) {
  for (int32_t i = first; i < count; i += 2) out[i] = i;
}

extern "C" __global__ __aicore__ void library(GM_ADDR out, GM_ADDR in, uint32_t size) {
  std::memcpy(out, in, size);
}

// Uses a table, its stack and the unified buffer, none of which is device memory.
extern "C" __global__ __aicore__ void local(__gm__ int32_t* out, int32_t at) {
  static const int32_t kTable[] = {3, 1, 4, 1, 5, 9, 2, 6};
  volatile int32_t scratch[8];
  for (int32_t i = 0; i < 8; ++i) scratch[i] = kTable[(at + i) % 8];
  TPipe pipe;
  TBuf<TPosition::VECCALC> buffer;
  pipe.InitBuffer(buffer, 32);
  buffer.Get<int32_t>()(0) = scratch[at];
  *out = buffer.Get<int32_t>()(0);
}

// Every block writes the same word: `step` times its index. With `barrier`, one after the other.
extern "C" __global__ __aicore__ void rivals(__gm__ int32_t* out, int32_t step, bool barrier) {
  for (int32_t turn = 0; turn < GetBlockNum(); ++turn) {
    if (turn == GetBlockIdx()) *out = turn * step;
    if (barrier) SyncAll();
  }
}

extern "C" __global__ __aicore__ void move(GM_ADDR out, GM_ADDR in, uint32_t count, bool atomic) {
  TPipe pipe;
  TBuf<TPosition::VECCALC> buffer;
  pipe.InitBuffer(buffer, 1024);
  GlobalTensor<float> from, to;
  from.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(in));
  to.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(out));
  DataCopy(buffer.Get<float>(), from, count);  // line: move
  if (atomic) SetAtomicAdd<float>();
  DataCopy(to, buffer.Get<float>(), count);
  SetAtomicNone();
}
