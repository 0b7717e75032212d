// The frame of the kernels in this folder, which test_inside_a_core.py finds by these two macros.
//
// A BUG gives a finding of that kind with those words, unless it is `mended`. A CLEAN kernel never
// gives one. `x` holds 4,096 ones, `y` as many zeros, and nothing has written `fresh`.
#pragma once

#include "kernel_operator.h"

using namespace AscendC;

template <HardEvent kEvent>
__aicore__ inline void order() {
  const int32_t id = GetTPipePtr()->FetchEventID(kEvent);
  SetFlag<kEvent>(id);
  WaitFlag<kEvent>(id);
}

__aicore__ inline void all() { PipeBarrier<PIPE_ALL>(); }

__aicore__ inline void flush(const GlobalTensor<float>& at) {
  DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(at);
}

// The three buffers hold 256 elements each, and lie side by side. The queues' hold 64.
struct Case {
  __attribute__((noinline)) void open(float* ones, float* zeros, float* unwritten, bool is_mended) {
    x.SetGlobalBuffer(ones);
    y.SetGlobalBuffer(zeros);
    fresh.SetGlobalBuffer(unwritten);
    mended = is_mended;
    LocalTensor<float>* tensors[] = {&a, &b, &c};
    for (int at = 0; at < 3; ++at) {
      pipe.InitBuffer(buffers[at], 1024);
      *tensors[at] = buffers[at].Get<float>();
    }
    pipe.InitBuffer(in, 1, 256);
    pipe.InitBuffer(out, 1, 256);
  }

  // These two order themselves against everything.
  __attribute__((noinline)) void load(LocalTensor<float> to, GlobalTensor<float> from, int count) {
    all();
    DataCopy(to, from, count);
    all();
  }
  __attribute__((noinline)) void store(GlobalTensor<float> to, LocalTensor<float> from, int count) {
    all();
    DataCopy(to, from, count);
    all();
  }

  TPipe pipe;
  TBuf<TPosition::VECCALC> buffers[3];
  TQue<TPosition::VECIN, 1> in;
  TQue<TPosition::VECOUT, 1> out;
  LocalTensor<float> a, b, c;
  GlobalTensor<float> x, y, fresh;
  bool mended = false;
  const int64_t own = GetBlockIdx();
};

#define CLEAN(name, blocks)                                                      \
  struct name##_case : Case {                                                    \
    __aicore__ void run();                                                       \
  };                                                                             \
  extern "C" __global__ __aicore__ void name(__gm__ float* x, __gm__ float* y,   \
                                             __gm__ float* fresh, bool mended) { \
    name##_case kernel;                                                          \
    kernel.open(x, y, fresh, mended);                                            \
    kernel.run();                                                                \
  }                                                                              \
  __aicore__ void name##_case::run()

#define BUG(name, blocks, kind, words) CLEAN(name, blocks)
