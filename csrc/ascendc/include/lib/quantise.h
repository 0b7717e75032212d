// Conversions between floats and small integers with a scale and an offset.
// Included on demand for: Ascend(Quant(Config)?|Dequant|AntiQuant) DequantParams DeQuantMode
// Included on demand for: AntiQuantShapeInfo
#pragma once

#include "ascendrt/lib/operation.h"
#include "ascendrt/lib/shape_info.h"

namespace AscendC {

struct AscendQuantConfig {
  uint32_t calcCount = 0;
  uint32_t offsetCount = 0;
  uint32_t scaleCount = 0;
  uint32_t workLocalSize = 0;
};
inline constexpr AscendQuantConfig ASCEND_QUANT_DEFAULT_CFG{};

enum DeQuantMode { DEQUANT_WITH_SINGLE_ROW, DEQUANT_WITH_MULTI_ROW };

struct DequantParams {
  uint32_t m;
  uint32_t n;
  uint32_t calCount;
};

struct AntiQuantShapeInfo {
  uint32_t offsetHeight = 0;
  uint32_t offsetWidth = 0;
  uint32_t scaleHeight = 0;
  uint32_t scaleWidth = 0;
};

}  // namespace AscendC

namespace ascendrt::lib {

// A scale or an offset: a tensor, or one value for all elements.
template <class T>
struct Coefficient {
  ASCENDRT_INLINE Coefficient(const LocalTensor<T>& values) : tensor(&values) {}
  ASCENDRT_INLINE Coefficient(float same) : value(same) {}

  ASCENDRT_INLINE void read(Operation& op, uint64_t first, uint32_t count) {
    if (tensor != nullptr) line = op.read(*tensor, first, count);
  }
  // A uint64_t scale has a float in its low half.
  ASCENDRT_INLINE float operator[](uint32_t i) const {
    if constexpr (std::is_same_v<T, uint64_t>) {
      return tensor != nullptr ? peek<float>(line.address(i)) : value;
    } else {
      return tensor != nullptr ? float{line[i]} : value;
    }
  }

  const LocalTensor<T>* tensor = nullptr;
  float value = 0;
  Line<T> line = {};
};

// The chip computes this in half, and rounds ties to even.
template <class T>
ASCENDRT_OUTLINED void quantise(const Request& request, const LocalTensor<int8_t>& dst,
                                const LocalTensor<T>& src, Given<Coefficient<T>> scale,
                                Given<Coefficient<T>> offset, uint32_t channels, uint32_t count) {
  ASCENDRT_TAKES(AscendQuant, T, half, float);
  Operation op(request, kBlockBytes);
  if (count == 0) return;
  op.require(channels != 0 && count % channels == 0, "the count must be a multiple of the scale's");
  scale.read(op, 0, channels);
  offset.read(op, 0, channels);
  for (uint32_t first = 0; first < count; first += channels) {
    const Line<T> x = op.read(src, first, channels);
    const Line<int8_t> y = op.write(dst, first, channels, x, channels);
    for (uint32_t i = 0; i < channels; ++i) {
      const float value = half{float{x[i]}} * half{scale[i]} + half{offset[i]};
      y.set(i, is_nan(value) ? 0 : __builtin_rintf(smaller(larger(value, -128.0F), 127.0F)));
    }
  }
}

template <class D, class S>
ASCENDRT_OUTLINED void dequantise(const Request& request, const LocalTensor<D>& dst,
                                  const LocalTensor<int32_t>& src, Coefficient<S> scale,
                                  AscendC::DequantParams shape, AscendC::DeQuantMode mode) {
  ASCENDRT_TAKES(AscendDequant, D, half, bfloat16_t, float);
  Operation op(request);
  const uint32_t width = shape.calCount;
  op.require(width != 0 && width <= shape.n, "calCount must be from 1 to n");
  if (mode == AscendC::DEQUANT_WITH_SINGLE_ROW && shape.m == 1 && shape.n % width == 0 &&
      width * sizeof(D) % kBlockBytes == 0) {
    shape = {shape.n / width, width, width};
  }
  scale.read(op, 0, width);
  for (uint64_t row = 0; row < shape.m; ++row) {
    const Line<int32_t> x = op.read(src, row * shape.n, width);
    const Line<D> y =
        op.write(dst, row * whole_blocks(shape.n * sizeof(D)) / sizeof(D), width, x, width);
    if constexpr (std::is_same_v<S, uint64_t>) {
      for (uint32_t i = 0; i < width; ++i) y.set(i, static_cast<float>(x[i]) * scale[i]);
    } else {
      y.assign(ASCENDRT_AT(x(i) * (scale.tensor ? scale.line(i) : splat(scale.value))));
    }
  }
}

// The source is [k, n], or [n, k] if transposed. Each group along k has its own coefficients.
template <class S, class D>
ASCENDRT_OUTLINED void antiquantise(const Request& request, const LocalTensor<D>& dst,
                                    const LocalTensor<S>& src, Given<Coefficient<D>> offset,
                                    Given<Coefficient<D>> scale, uint32_t k, bool transposed,
                                    const AscendC::AntiQuantShapeInfo& given) {
  ASCENDRT_TAKES(AscendAntiQuant, S, int8_t, int4b_t);
  Operation op(request);
  const uint32_t count = src.GetSize();
  op.require(k != 0 && count % k == 0, "the source's size must be a multiple of k");
  const uint32_t n = count / k;
  uint32_t groups = 1;
  uint32_t stride = transposed ? 1 : n;
  if (scale.tensor != nullptr) {
    const AscendC::ShapeInfo own = scale.tensor->GetShapeInfo();
    const AscendC::ShapeInfo attached =
        own.shapeDim == 0 && offset.tensor ? offset.tensor->GetShapeInfo() : own;
    uint32_t height = given.scaleHeight;
    stride = given.scaleWidth;
    if (height == 0 || stride == 0) {
      op.require(attached.shapeDim == 2, "the scale needs an AntiQuantShapeInfo or a ShapeInfo");
      height = attached.shape[0];
      stride = attached.shape[1];
    }
    groups = transposed ? stride : height;
    op.require(groups != 0 && (transposed ? height : stride) >= n,
               "the scale's shape does not fit");
    scale.read(op, 0, height * stride);
    offset.read(op, 0, height * stride);
  }
  const uint32_t group_size = (k + groups - 1) / groups;
  const Line<int8_t> x = op.read(src.template ReinterpretCast<int8_t>(), 0, count * kBits<S> / 8);
  const Line<D> y = op.write(dst, 0, count, x, x.size);
  for (uint32_t i = 0; i < count; ++i) {
    const uint32_t at =
        transposed ? i / k * stride + i % k / group_size : i / n / group_size * stride + i % n;
    const int value = kBits<S> == 8 ? x[i] : static_cast<int8_t>(x[i / 2] * (i % 2 ? 1 : 16)) >> 4;
    // The chip adds in half for a half result, and in float for a bfloat16_t one.
    using Sum = std::conditional_t<std::is_same_v<D, half>, half, float>;
    y.set(i, static_cast<Sum>(value + offset[at]) * scale[at]);
  }
}

}  // namespace ascendrt::lib

#define ASCENDRT_QUANT(Coefficients, ...)                                         \
  ASCENDRT_LIBRARY(AscendQuant,                                                   \
                   (class T, bool kReuseSource = false,                           \
                    const AscendQuantConfig& kConfig = ASCEND_QUANT_DEFAULT_CFG), \
                   (ASCENDRT_OF(int8_t) dst, ASCENDRT_OF(T) src), Coefficients,   \
                   quantise(request, dst, src, scale, offset, __VA_ARGS__))
#define ASCENDRT_DEQUANT(Scale, After, ...)                                                        \
  ASCENDRT_LIBRARY(AscendDequant, (class D, class S, DeQuantMode kMode = DEQUANT_WITH_SINGLE_ROW), \
                   (ASCENDRT_OF(D) dst, ASCENDRT_OF(int32_t) src, Scale scale), After,             \
                   dequantise<D, S>(request, dst, src, scale, __VA_ARGS__, kMode))
#define ASCENDRT_ANTIQUANT(Coefficients, offset)                              \
  ASCENDRT_LIBRARY(                                                           \
      AscendAntiQuant, (class S, class D, bool kTransposed),                  \
      (ASCENDRT_OF(D) dst, ASCENDRT_OF(S) src, ASCENDRT_UNWRAP Coefficients), \
      (uint32_t k, const AntiQuantShapeInfo& shape = {}, ),                   \
      antiquantise(request, dst, src, offset, Coefficient<D>(scale), k, kTransposed, shape))

namespace AscendC {

ASCENDRT_QUANT((float scale, float offset, uint32_t count, ), count, count)
ASCENDRT_QUANT((float scale, float offset, ), src.GetSize(), src.GetSize())
ASCENDRT_QUANT((ASCENDRT_OF(T) scale, ASCENDRT_GIVEN(ascendrt::device::Computed<T>) offset,
                uint32_t channels, uint32_t count, ),
               channels, count)
ASCENDRT_QUANT((ASCENDRT_OF(T) scale, ASCENDRT_GIVEN(ascendrt::device::Computed<T>) offset, ),
               scale.GetSize(), src.GetSize())
ASCENDRT_QUANT((ASCENDRT_OF(T) scale, ASCENDRT_OF(T) offset, uint32_t channels, uint32_t,
                uint32_t count, ),
               channels, count)
ASCENDRT_QUANT((ASCENDRT_OF(T) scale, ASCENDRT_OF(T) offset, ), scale.GetSize(), src.GetSize())

ASCENDRT_DEQUANT(ASCENDRT_OF(S), (DequantParams shape, ), shape)
ASCENDRT_DEQUANT(ASCENDRT_OF(S), (uint32_t count, ),
                 {src.GetSize() / scale.GetSize(), scale.GetSize(), count})
ASCENDRT_DEQUANT(ASCENDRT_OF(S), (),
                 {src.GetSize() / scale.GetSize(), scale.GetSize(), scale.GetSize()})
ASCENDRT_LIBRARY(AscendDequant,
                 (class D, class S, DeQuantMode kMode = DEQUANT_WITH_SINGLE_ROW,
                  class = std::enable_if_t<std::is_convertible_v<S, float>>),
                 (ASCENDRT_OF(D) dst, ASCENDRT_OF(int32_t) src, S scale), (DequantParams shape, ),
                 dequantise<D, float>(request, dst, src, static_cast<float>(scale), shape, kMode))

ASCENDRT_ANTIQUANT((ASCENDRT_OF(D) offset, ASCENDRT_OF(D) scale), offset)
ASCENDRT_ANTIQUANT((ASCENDRT_OF(D) scale), 0.0F)
ASCENDRT_ANTIQUANT((D offset, D scale), float{offset})
ASCENDRT_ANTIQUANT((D scale), 0.0F)

}  // namespace AscendC
