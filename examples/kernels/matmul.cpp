// C = A B. The cube cores take the tiles of C in turn.
#include "tile_product.h"

extern "C" __global__ __cube__ void matmul(__gm__ half* a, __gm__ half* b, __gm__ float* c,
                                           uint32_t m, uint32_t n, uint32_t k) {
  TPipe pipe;
  TileProduct product(pipe, a, b, n, k);
  GlobalTensor<float> out;
  out.SetGlobalBuffer(c);
  const uint32_t across = n / TILE_N;
  for (uint32_t tile = GetBlockIdx(); tile < m / TILE_M * across; tile += GetBlockNum()) {
    const uint32_t row = tile / across * TILE_M, column = tile % across * TILE_N;
    product.Run(row, column, out[row * n + column], n);
  }
}
