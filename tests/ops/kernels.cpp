#include "kernel_operator.h"

struct Affine {
  int32_t count;
  int32_t factor;
  int32_t offset;
};

#define KERNEL extern "C" __global__ __aicore__ void

// y = factor * x + offset, by way of the workspace.
KERNEL affine(__gm__ int32_t* x, __gm__ int32_t* y, GM_ADDR workspace, __gm__ Affine* tiling) {
  auto* scratch = reinterpret_cast<__gm__ int32_t*>(workspace);
  for (int64_t at = AscendC::GetBlockIdx(); at < tiling->count; at += AscendC::GetBlockNum()) {
    scratch[at] = tiling->factor * x[at];
    y[at] = scratch[at] + tiling->offset;
  }
}

KERNEL by_value(__gm__ int32_t* y, int32_t extra, Affine tiling) { *y = tiling.offset + extra; }

KERNEL store(__gm__ int32_t* y, __gm__ int32_t* tiling) { *y = *tiling; }

// The first word of the tiling says which to store.
KERNEL pick(__gm__ int32_t* y, __gm__ int32_t* tiling) { *y = tiling[*tiling]; }

KERNEL count(__gm__ int32_t* y) { ++*y; }

KERNEL put(__gm__ int32_t* y, int32_t first, int32_t last) {
  for (int32_t at = first; at < last; ++at) y[at] = at;
}

KERNEL fault(GM_ADDR) { __builtin_trap(); }

KERNEL overflow(GM_ADDR) { ascendrtKernelOverflow(); }

// Stores the position of each tensor of a list in all its elements.
KERNEL number_tensors(__gm__ uint64_t* list, int32_t tensors) {
  __gm__ uint64_t* shape = list + 1;
  for (int32_t tensor = 0; tensor < tensors; ++tensor) {
    uint64_t size = 1;
    for (uint64_t rank = *shape++; rank != 0; --rank) size *= *shape++;
    auto* data = reinterpret_cast<__gm__ int32_t*>(list[list[0] / 8 + tensor]);
    for (uint64_t at = 0; at < size; ++at) data[at] = tensor;
  }
}

KERNEL spin(__gm__ volatile int32_t* stop) {
  while (*stop == 0) {
  }
}
