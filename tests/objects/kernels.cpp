// The kernels that the tests of the object layer share.
#include "kernel_operator.h"

struct Shape {
  uint32_t rows;
  uint64_t stride;
  float scale;
};

extern "C" __global__ __aicore__ void axpy(__gm__ float* x, __gm__ float* y, float a, uint32_t n) {
  const uint32_t share = n / AscendC::GetBlockNum(), first = share * AscendC::GetBlockIdx();
  for (uint32_t i = first; i < first + share; ++i) y[i] += a * x[i];
}

extern "C" __global__ __aicore__ void add(__gm__ int32_t* counter, int32_t amount) {
  *counter += amount;
}

extern "C" __global__ __aicore__ void copy(GM_ADDR to, GM_ADDR from, uint32_t size) {
  for (uint32_t i = 0; i < size; ++i) to[i] = from[i];
}

extern "C" __global__ __aicore__ void echo(__gm__ double* out, uint8_t first, uint8_t second,
                                           float real, int64_t wide, half narrow) {
  out[0] = first;
  out[1] = second;
  out[2] = real;
  out[3] = static_cast<double>(wide);
  out[4] = static_cast<float>(narrow);
}

extern "C" __global__ __aicore__ void echo_more(__gm__ uint64_t* out, bool flag, int16_t small,
                                                uint64_t large, bfloat16_t brain, double precise) {
  out[0] = flag;
  out[1] = static_cast<uint64_t>(small + 100000);
  out[2] = large;
  out[3] = static_cast<uint64_t>(static_cast<float>(brain));
  out[4] = static_cast<uint64_t>(precise);
}

extern "C" __global__ __aicore__ void echo_shape(__gm__ double* out, uint8_t tag, Shape shape) {
  out[0] = tag;
  out[1] = shape.rows;
  out[2] = static_cast<double>(shape.stride);
  out[3] = shape.scale;
}

extern "C" __global__ __aicore__ void address(uint64_t value, __gm__ uint64_t* out) {
  *out = value;
}

extern "C" __global__ __aicore__ void pointer(GM_ADDR value, __gm__ uint64_t* out) {
  *out = reinterpret_cast<uint64_t>(value);
}

extern "C" __global__ __aicore__ void blocks(__gm__ uint32_t* out) {
  out[AscendC::GetBlockIdx()] = AscendC::GetBlockNum();
}

extern "C" __global__ __aicore__ void spin(__gm__ volatile int32_t* flag) {
  while (*flag == 0) {
  }
}

extern "C" __global__ __aicore__ void a() {}
extern "C" __global__ __aicore__ void bad(GM_ADDR) { AscendC::Trap(); }
extern "C" __global__ __aicore__ void c() {}
