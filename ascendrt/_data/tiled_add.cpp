// z = x + y, in tiles. Each queue has two buffers, so that on the chip one tile is copied while
// the other is added. Any length works: the last tile is moved with DataCopyPad.
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t kBuffers = 2;
constexpr uint32_t kTileBytes = 8192;

template <typename T>
class TiledAdd {
 public:
  __aicore__ inline TiledAdd(__gm__ T* x, __gm__ T* y, __gm__ T* z, uint64_t length)
      : length_(length) {
    x_.SetGlobalBuffer(x, length);
    y_.SetGlobalBuffer(y, length);
    z_.SetGlobalBuffer(z, length);
    pipe_.InitBuffer(x_queue_, kBuffers, kTileBytes);
    pipe_.InitBuffer(y_queue_, kBuffers, kTileBytes);
    pipe_.InitBuffer(z_queue_, kBuffers, kTileBytes);
  }

  // Each block takes a run of whole tiles.
  __aicore__ inline void Process() {
    const uint64_t tiles = (length_ + kTile - 1) / kTile;
    const uint64_t first = tiles * GetBlockIdx() / GetBlockNum();
    const uint64_t last = tiles * (GetBlockIdx() + 1) / GetBlockNum();
    for (uint64_t offset = first * kTile; offset < last * kTile; offset += kTile) {
      const uint32_t count = length_ - offset < kTile ? length_ - offset : kTile;
      CopyIn(x_queue_, x_[offset], count);
      CopyIn(y_queue_, y_[offset], count);
      Compute(count);
      CopyOut(z_[offset], count);
    }
  }

 private:
  static constexpr uint32_t kTile = kTileBytes / sizeof(T);
  using InQueue = TQue<TPosition::VECIN, kBuffers>;

  __aicore__ inline DataCopyExtParams Row(uint32_t count) {
    return {1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
  }

  __aicore__ inline void CopyIn(InQueue& queue, const GlobalTensor<T>& source, uint32_t count) {
    LocalTensor<T> tile = queue.AllocTensor<T>();
    if (count == kTile) {
      DataCopy(tile, source, count);
    } else {
      DataCopyPad(tile, source, Row(count), DataCopyPadExtParams<T>());
    }
    queue.EnQue(tile);
  }

  __aicore__ inline void Compute(uint32_t count) {
    LocalTensor<T> x = x_queue_.DeQue<T>();
    LocalTensor<T> y = y_queue_.DeQue<T>();
    LocalTensor<T> z = z_queue_.AllocTensor<T>();
    Add(z, x, y, count);
    z_queue_.EnQue(z);
    x_queue_.FreeTensor(x);
    y_queue_.FreeTensor(y);
  }

  __aicore__ inline void CopyOut(const GlobalTensor<T>& destination, uint32_t count) {
    LocalTensor<T> z = z_queue_.DeQue<T>();
    if (count == kTile) {
      DataCopy(destination, z, count);
    } else {
      DataCopyPad(destination, z, Row(count));
    }
    z_queue_.FreeTensor(z);
  }

  TPipe pipe_;
  InQueue x_queue_, y_queue_;
  TQue<TPosition::VECOUT, kBuffers> z_queue_;
  GlobalTensor<T> x_, y_, z_;
  uint64_t length_;
};

extern "C" __global__ __aicore__ void add_float32(__gm__ float* x, __gm__ float* y, __gm__ float* z,
                                                  uint64_t length) {
  TiledAdd<float>(x, y, z, length).Process();
}

extern "C" __global__ __aicore__ void add_float16(__gm__ half* x, __gm__ half* y, __gm__ half* z,
                                                  uint64_t length) {
  TiledAdd<half>(x, y, z, length).Process();
}
