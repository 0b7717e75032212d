#include "kernel_operator.h"

extern "C" __global__ __aicore__ void count(__gm__ int32_t* counter, __gm__ int32_t* a,
                                            __gm__ int32_t* b, int32_t step) {
  *counter += step + *a + *b;
}
