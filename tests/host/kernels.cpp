#include "kernel_operator.h"

extern "C" __global__ __aicore__ void k_nop() {}

extern "C" __global__ __aicore__ void k_fail() { AscendC::Trap(); }

extern "C" __global__ __aicore__ void k_tout() {
  for (volatile bool running = true; running;) continue;
}

extern "C" __global__ __aicore__ void store(__gm__ uint64_t* to, uint64_t value) { *to = value; }

// Counts its launches in a variable of the binary itself.
extern "C" __global__ __aicore__ void count_launches(__gm__ uint64_t* to) {
  static uint64_t launches = 0;
  *to = ++launches;
}

extern "C" __global__ __aicore__ void tiled_7(__gm__ uint64_t* to) { *to = 7; }

extern "C" __global__ __aicore__ void tiled_12(__gm__ uint64_t* to) { *to = 12; }

static __aicore__ uint64_t descend(volatile uint64_t* depth) {
  volatile uint64_t frame[32] = {*depth + 1};
  return frame[0] == 0 ? 0 : descend(frame) + frame[1];
}

extern "C" __global__ __aicore__ void overflow_stack(__gm__ uint64_t* to) { *to = descend(to); }
