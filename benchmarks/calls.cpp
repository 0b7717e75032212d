// Kernels that do almost nothing, so that the cost of calling them shows.
#include "kernel_operator.h"

struct Step {
  int32_t amount;
  uint32_t rows;
};

extern "C" __global__ __aicore__ void count(__gm__ int32_t* counter, __gm__ int32_t* a,
                                            __gm__ int32_t* b, int32_t step) {
  *counter += step;
}

extern "C" __global__ __aicore__ void count_by_struct(__gm__ int32_t* counter, __gm__ int32_t* a,
                                                      __gm__ int32_t* b, Step step) {
  *counter += step.amount;
}

extern "C" __global__ __aicore__ void layer(__gm__ half* x, __gm__ half* weight, __gm__ half* y,
                                            __gm__ int32_t* counter, __gm__ Step* tiling) {
  *counter += tiling->amount;
}
