// C = LeakyRelu(A B). Each cube core hands its tiles to its two vector cores through two slots of
// a window in global memory, so it can fill one while they empty the other.
#include "tile_product.h"

constexpr uint32_t kTile = TILE_M * TILE_N;
constexpr uint32_t kRows = TILE_M / 2;  // for each vector core
constexpr uint16_t kFilled = 0, kEmptied = 1;

// Applies the activation to half a tile. The queues order the core's own pipes.
class Activation {
 public:
  __aicore__ explicit Activation(TPipe& pipe) {
    pipe.InitBuffer(in_, 1, sizeof(float) * kRows * TILE_N);
    pipe.InitBuffer(out_, 1, sizeof(float) * kRows * TILE_N);
  }

  __aicore__ void Run(GlobalTensor<float> from, GlobalTensor<float> to, uint32_t n, float slope) {
    LocalTensor<float> x = in_.AllocTensor<float>();
    DataCopy(x, from, kRows * TILE_N);
    CrossCoreSetFlag<2, PIPE_MTE2>(kEmptied);
    in_.EnQue(x);
    x = in_.DeQue<float>();
    LocalTensor<float> y = out_.AllocTensor<float>();
    LeakyRelu(y, x, slope, kRows * TILE_N);
    in_.FreeTensor(x);
    out_.EnQue(y);
    y = out_.DeQue<float>();
    DataCopy(to, y, DataCopyParams(kRows, TILE_N / 8, 0, (n - TILE_N) / 8));
    out_.FreeTensor(y);
  }

 private:
  TQue<TPosition::VECIN, 1> in_;
  TQue<TPosition::VECOUT, 1> out_;
};

extern "C" __global__ __mix__(1, 2) void matmul_relu(__gm__ half* a, __gm__ half* b,
                                                     __gm__ float* c, uint32_t m, uint32_t n,
                                                     uint32_t k, float slope, GM_ADDR window) {
  TPipe pipe;
  GlobalTensor<float> slots, out;
  slots.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(window) + block_idx * 2 * kTile);
  out.SetGlobalBuffer(c);
  const uint32_t across = n / TILE_N, tiles = m / TILE_M * across;
  uint32_t turn = 0;
  if ASCEND_IS_AIC {
    TileProduct product(pipe, a, b, n, k);
    for (uint32_t tile = block_idx; tile < tiles; tile += block_num, ++turn) {
      if (turn >= 2) CrossCoreWaitFlag(kEmptied);
      product.Run(tile / across * TILE_M, tile % across * TILE_N, slots[uint64_t{turn % 2} * kTile],
                  TILE_N);
      CrossCoreSetFlag<2, PIPE_FIX>(kFilled);
    }
    // Every flag is awaited before the kernel ends.
    for (uint32_t i = 0; i < turn && i < 2; ++i) CrossCoreWaitFlag(kEmptied);
  }
  if ASCEND_IS_AIV {
    Activation activation(pipe);
    const uint32_t first = GetSubBlockIdx() * kRows;
    for (uint32_t tile = block_idx; tile < tiles; tile += block_num, ++turn) {
      CrossCoreWaitFlag(kFilled);
      activation.Run(slots[turn % 2 * kTile + first * TILE_N],
                     out[(tile / across * TILE_M + first) * n + tile % across * TILE_N], n, slope);
    }
  }
}
