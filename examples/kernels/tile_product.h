// One tile of a product of row-major halves, on a cube core. Sizes are multiples of the tile's.
#pragma once

#include "kernel_operator.h"
using namespace AscendC;

#ifndef TILE_M
#define TILE_M 128
#define TILE_N 128
#define TILE_K 128
#endif

constexpr uint32_t kSide = 16;  // of a fractal of halves
constexpr uint32_t kFractal = kSide * kSide;

class TileProduct {
 public:
  __aicore__ TileProduct(TPipe& pipe, __gm__ half* a, __gm__ half* b, uint32_t n, uint32_t k)
      : n_(n), k_(k) {
    a_.SetGlobalBuffer(a);
    b_.SetGlobalBuffer(b);
    pipe.InitBuffer(a1_, 2, TILE_M * TILE_K * sizeof(half));
    pipe.InitBuffer(b1_, 2, TILE_K * TILE_N * sizeof(half));
    pipe.InitBuffer(a2_, 1, TILE_M * TILE_K * sizeof(half));
    pipe.InitBuffer(b2_, 1, TILE_K * TILE_N * sizeof(half));
    pipe.InitBuffer(sums_, 1, TILE_M * TILE_N * sizeof(float));
  }

  // Writes the tile whose corner is (row, column) to `out`, with `stride` floats between rows.
  __aicore__ void Run(uint32_t row, uint32_t column, GlobalTensor<float> out, uint32_t stride) {
    LocalTensor<float> sums = sums_.AllocTensor<float>();
    for (uint32_t p = 0; p < k_; p += TILE_K) {
      LocalTensor<half> left = Load(a1_, a2_, a_[row * k_ + p], TILE_M, TILE_K, k_, false);
      LocalTensor<half> right = Load(b1_, b2_, b_[p * n_ + column], TILE_K, TILE_N, n_, true);
      Mmad(sums, left, right, MmadParams(TILE_M, TILE_N, TILE_K, 0, false, p == 0));
      PipeBarrier<PIPE_M>();
      a2_.FreeTensor(left);
      b2_.FreeTensor(right);
    }
    sums_.EnQue(sums);
    sums = sums_.DeQue<float>();
    Fixpipe(out, sums, FixpipeParamsV220(TILE_N, TILE_M, TILE_M, stride, false));
    sums_.FreeTensor(sums);
  }

 private:
  // L1 gets columns of fractals, and L0 gets rows of them. L0B wants each fractal transposed.
  template <class L1, class L0>
  __aicore__ LocalTensor<half> Load(L1& l1, L0& l0, GlobalTensor<half> from, uint16_t rows,
                                    uint16_t columns, uint16_t stride, bool transposes) {
    LocalTensor<half> staged = l1.template AllocTensor<half>();
    DataCopy(staged, from, Nd2NzParams(1, rows, columns, 0, stride, rows, 1, 0));
    l1.EnQue(staged);
    staged = l1.template DeQue<half>();
    LocalTensor<half> operand = l0.template AllocTensor<half>();
    for (uint16_t i = 0; i < rows / kSide; ++i) {
      LoadData(operand[i * columns / kSide * kFractal], staged,
               LoadData2DParams(i, columns / kSide, rows / kSide, 0, 0, transposes, 0));
    }
    l1.FreeTensor(staged);
    l0.EnQue(operand);
    return l0.template DeQue<half>();
  }

  GlobalTensor<half> a_, b_;
  uint32_t n_, k_;
  TQue<TPosition::A1, 1> a1_;
  TQue<TPosition::B1, 1> b1_;
  TQue<TPosition::A2, 1> a2_;
  TQue<TPosition::B2, 1> b2_;
  TQue<TPosition::CO1, 1> sums_;
};
