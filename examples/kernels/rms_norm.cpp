// RMSNorm of each row of a half matrix, computed in float. Rows may have any length: they are
// read in tiles, twice, and the last tile is ragged.
#include "kernel_operator.h"

using namespace AscendC;

constexpr int32_t kTile = 2048;

struct RmsNormTiling {
  uint32_t rows;
  int32_t columns;
  float epsilon;
};

class RmsNorm {
 public:
  __aicore__ inline RmsNorm(GM_ADDR x, GM_ADDR weight, GM_ADDR y, const RmsNormTiling& tiling)
      : tiling_(tiling) {
    x_.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(x));
    weight_.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(weight));
    y_.SetGlobalBuffer(reinterpret_cast<__gm__ half*>(y));
    pipe_.InitBuffer(in_, 2, kTile * sizeof(half));
    pipe_.InitBuffer(out_, 2, kTile * sizeof(half));
    pipe_.InitBuffer(values_, kTile * sizeof(float));
    pipe_.InitBuffer(factors_, kTile * sizeof(float));
  }

  __aicore__ inline void Process() {
    for (uint64_t row = GetBlockIdx(); row < tiling_.rows; row += GetBlockNum()) {
      const uint64_t start = row * tiling_.columns;
      Scale(start, 1.0f / sqrt(MeanSquare(start) + tiling_.epsilon));
    }
  }

 private:
  __aicore__ inline int32_t TileAt(int32_t column) const {
    return tiling_.columns - column < kTile ? tiling_.columns - column : kTile;
  }

  __aicore__ inline DataCopyExtParams Halves(int32_t count) const {
    return {1, static_cast<uint32_t>(count * sizeof(half)), 0, 0, 0};
  }

  __aicore__ inline void Load(const LocalTensor<float>& to, const GlobalTensor<half>& from,
                              int32_t count) {
    LocalTensor<half> tile = in_.AllocTensor<half>();
    DataCopyPad(tile, from, Halves(count), DataCopyPadExtParams<half>());
    in_.EnQue(tile);
    tile = in_.DeQue<half>();
    Cast(to, tile, RoundMode::CAST_NONE, count);
    PipeBarrier<PIPE_V>();
    in_.FreeTensor(tile);
  }

  __aicore__ inline float MeanSquare(uint64_t start) {
    const LocalTensor<float> values = values_.Get<float>();
    float sum = 0;
    for (int32_t column = 0; column < tiling_.columns; column += kTile) {
      const int32_t count = TileAt(column);
      Load(values, x_[start + column], count);
      Mul(values, values, values, count);
      PipeBarrier<PIPE_V>();
      ReduceSum(values, values, factors_.Get<float>(), count);
      const TEventID event = pipe_.FetchEventID(HardEvent::V_S);
      SetFlag<HardEvent::V_S>(event);
      WaitFlag<HardEvent::V_S>(event);
      sum += values.GetValue(0);
    }
    return sum / static_cast<float>(tiling_.columns);
  }

  __aicore__ inline void Scale(uint64_t start, float scale) {
    const LocalTensor<float> values = values_.Get<float>(), factors = factors_.Get<float>();
    for (int32_t column = 0; column < tiling_.columns; column += kTile) {
      const int32_t count = TileAt(column);
      Load(values, x_[start + column], count);
      Load(factors, weight_[column], count);
      Muls(values, values, scale, count);
      PipeBarrier<PIPE_V>();
      Mul(values, values, factors, count);
      PipeBarrier<PIPE_V>();
      LocalTensor<half> y = out_.AllocTensor<half>();
      Cast(y, values, RoundMode::CAST_RINT, count);
      PipeBarrier<PIPE_V>();
      out_.EnQue(y);
      y = out_.DeQue<half>();
      DataCopyPad(y_[start + column], y, Halves(count));
      out_.FreeTensor(y);
    }
  }

  RmsNormTiling tiling_;
  TPipe pipe_;
  TQue<TPosition::VECIN, 1> in_;
  TQue<TPosition::VECOUT, 1> out_;
  TBuf<TPosition::VECCALC> values_, factors_;
  GlobalTensor<half> x_, weight_, y_;
};

extern "C" __global__ __aicore__ void rms_norm(GM_ADDR x, GM_ADDR weight, GM_ADDR y,
                                               RmsNormTiling tiling) {
  RmsNorm(x, weight, y, tiling).Process();
}
