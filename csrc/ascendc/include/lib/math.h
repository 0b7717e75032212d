// The library's element-wise mathematics and activations.
// Included on demand for: (Sin|Cos|Tan|Asin|Acos|Atan)h? Erfc? Log(2|10)? Lgamma Digamma Power Fmod
// Included on demand for: Floor Round Trunc Frac Sign Xor Clamp(Max|Min) Sigmoid Silu Swish
// Included on demand for: Gelu FasterGelu(V2)? GeGLU SwiGLU ReGlu
// Included on demand for: (Sin|Cos|Tanh|Atan|Erf|Power|Fmod)Config
#pragma once

#include "ascendrt/lib/elementwise.h"

namespace ascendrt::lib {

// x / (1 + e^-t), which every sigmoid-like activation comes to.
ASCENDRT_INLINE Floats gated(Floats x, Floats t) { return x / (1.0F + exponential(-t)); }

// The tanh approximation of GELU.
ASCENDRT_INLINE Floats gelu(Floats x) {
  return gated(x, 1.5957691216F * (x + 0.044715F * x * x * x));
}

template <class V>
ASCENDRT_INLINE V sign(V x) {
  return x > 0 ? V{} + 1 : x < 0 ? V{} - 1 : V{};
}

// GELU with a parabola in place of erf.
ASCENDRT_INLINE Floats parabolic_gelu(Floats x) {
  const Floats distance = smaller(magnitude(x * 0.7071F), splat(1.769F)) - 1.769F;
  return x * (sign(x) * (0.5F - 0.1444F * distance * distance) + 0.5F);
}

// Near 0 the series avoids the cancellation in 1 - 2 / (e^2x + 1).
ASCENDRT_INLINE Floats hyperbolic_tangent(Floats x) {
  const Floats z = x * x;
  const Floats rest = -1.0F / 3 + z * (2.0F / 15 + z * (-17.0F / 315 + z * (62.0F / 2835)));
  const Floats far = 1.0F - 2.0F / (exponential(2.0F * magnitude(x)) + 1.0F);
  return z < 0.0625F ? x + x * z * rest : x < 0.0F ? -far : far;
}

// Reflection for x <= 0, the recurrence up to 10, and then the asymptotic series.
ASCENDRT_OUTLINED double digamma(double x) {
  constexpr double kPi = 3.14159265358979323846;
  if (x == 0) return -1 / x;
  if (x < 0 && x == __builtin_floor(x)) return __builtin_nan("");
  double sum = 0;
  if (x < 0) {
    sum = -kPi / __builtin_tan(kPi * (x - __builtin_floor(x)));
    x = 1 - x;
  }
  for (; x < 10; ++x) sum -= 1 / x;
  const double z = 1 / (x * x);
  return sum + __builtin_log(x) - 0.5 / x -
         z * (1. / 12 - z * (1. / 120 - z * (1. / 252 - z / 240)));
}

// lgamma writes a global, which blocks on other threads would race for.
extern "C" double lgamma_r(double, int*) noexcept;

ASCENDRT_INLINE Floats log_gamma(Floats x) {
  for (uint32_t i = 0; i < kLanes; ++i) {
    int gamma_sign = 0;
    x[i] = lgamma_r(x[i], &gamma_sign);
  }
  return x;
}

ASCENDRT_INLINE Floats digammas(Floats x) {
  for (uint32_t i = 0; i < kLanes; ++i) x[i] = digamma(x[i]);
  return x;
}

ASCENDRT_INLINE Floats power(Floats base, Floats exponent) {
  for (uint32_t i = 0; i < kLanes; ++i) base[i] = __builtin_powf(base[i], exponent[i]);
  return base;
}

// It wraps, and a negative exponent gives the integer part of the result.
ASCENDRT_INLINE Ints power(Ints base, Ints exponent) {
  Words result = Words{} + 1U;
  auto square = bit_cast<Words>(base);
  for (uint32_t bit = 0; bit < 31; ++bit, square *= square) {
    result = (exponent >> bit & 1) != 0 ? result * square : result;
  }
  return ((exponent < 0) & (base != 1) & (base != -1)) ? Ints{} : bit_cast<Ints>(result);
}

ASCENDRT_FORMULA(Sin, Sin, ASCENDRT_EACH(sinf, x[i]), half, float)
ASCENDRT_FORMULA(Cos, Cos, ASCENDRT_EACH(cosf, x[i]), half, float)
ASCENDRT_FORMULA(Tan, Tan, ASCENDRT_EACH(tanf, x[i]), half, float)
ASCENDRT_FORMULA(Asin, Asin, ASCENDRT_EACH(asinf, x[i]), half, float)
ASCENDRT_FORMULA(Acos, Acos, ASCENDRT_EACH(acosf, x[i]), half, float)
ASCENDRT_FORMULA(Atan, Atan, ASCENDRT_EACH(atanf, x[i]), half, float)
ASCENDRT_FORMULA(Sinh, Sinh, ASCENDRT_EACH(sinhf, x[i]), half, float)
ASCENDRT_FORMULA(Cosh, Cosh, ASCENDRT_EACH(coshf, x[i]), half, float)
ASCENDRT_FORMULA(Tanh, Tanh, hyperbolic_tangent(x), half, float)
ASCENDRT_FORMULA(Asinh, Asinh, ASCENDRT_EACH(asinhf, x[i]), half, float)
ASCENDRT_FORMULA(Acosh, Acosh, ASCENDRT_EACH(acoshf, x[i]), half, float)
ASCENDRT_FORMULA(Atanh, Atanh, ASCENDRT_EACH(atanhf, x[i]), half, float)
ASCENDRT_FORMULA(Erf, Erf, ASCENDRT_EACH(erff, x[i]), half, float)
ASCENDRT_FORMULA(Erfc, Erfc, ASCENDRT_EACH(erfcf, x[i]), half, float)
ASCENDRT_FORMULA(Lgamma, Lgamma, log_gamma(x), half, float)
ASCENDRT_FORMULA(Digamma, Digamma, digammas(x), half, float)
ASCENDRT_FORMULA(Log, Log, logarithm(x), half, float)
ASCENDRT_FORMULA(Log2, Log2, ASCENDRT_EACH(log2f, x[i]), half, float)
ASCENDRT_FORMULA(Log10, Log10, ASCENDRT_EACH(log10f, x[i]), half, float)
ASCENDRT_FORMULA(Floor, Floor, ASCENDRT_EACH(floorf, x[i]), half, float)
ASCENDRT_FORMULA(Round, Round, ASCENDRT_EACH(rintf, x[i]), half, float)
ASCENDRT_FORMULA(Trunc, Trunc, ASCENDRT_EACH(truncf, x[i]), half, float)
ASCENDRT_FORMULA(Frac, Frac, x - ASCENDRT_EACH(truncf, x[i]), half, float)
ASCENDRT_FORMULA(Sign, Sign, sign(x), half, float)
ASCENDRT_FORMULA(Sigmoid, Sigmoid, gated(splat(1.0F), x), half, float)
ASCENDRT_FORMULA(Silu, Silu, gated(x, x), half, float)
ASCENDRT_FORMULA(Swish, Swish, gated(x, (s * x)), half, float)
ASCENDRT_FORMULA(Gelu, Gelu, gelu(x), half, float)
ASCENDRT_FORMULA(FasterGelu, Sigmoid, gated(x, 1.702F * x), half, float)
ASCENDRT_FORMULA(FasterGeluV2, Gelu, parabolic_gelu(x), half, float)
ASCENDRT_FORMULA(GeGLU, GeGLU, (x * gelu(y)), half, float)
ASCENDRT_FORMULA(SwiGLU, SwiGLU, (x * gated(y, s* y)), half, float)
ASCENDRT_FORMULA(ReGlu, ReGlu, (x * rectified(y)), half, bfloat16_t, float)
ASCENDRT_FORMULA(Fmod, Fmod, ASCENDRT_EACH(fmodf, x[i], y[i]), half, float)
ASCENDRT_FORMULA(Xor, Xor, x ^ y, int16_t, uint16_t)
ASCENDRT_FORMULA(ClampMax, Clamp, smaller(x, s), half, float)
ASCENDRT_FORMULA(ClampMin, Clamp, larger(x, s), half, float)
ASCENDRT_FORMULA(Power, Power, power(x, y), half, float, int32_t)
ASCENDRT_FORMULA(PowerOfTensor, Power, power(x, s), half, float, int32_t)
ASCENDRT_FORMULA(PowerOfScalar, Power, power(s, x), half, float, int32_t)

// A configuration chooses among the chip's approximations. One exact function serves for all.
inline constexpr int kAnyAlgorithm = 0;

}  // namespace ascendrt::lib

// Four overloads: with and without a temporary buffer, for `count` elements or for all of `x`.
#define ASCENDRT_MAP(Name, Formula, Sources, y, scalar)                                            \
  ASCENDRT_LIBRARY(Name, ASCENDRT_MAP_TEMPLATE, (ASCENDRT_OF(T) dst, ASCENDRT_UNWRAP Sources),     \
                   (uint32_t count, ), apply<Formula>(request, dst, x, y, scalar, count))          \
  ASCENDRT_LIBRARY(Name, ASCENDRT_MAP_TEMPLATE, (ASCENDRT_OF(T) dst, ASCENDRT_UNWRAP Sources), (), \
                   apply<Formula>(request, dst, x, y, scalar, x.GetSize()))
#define ASCENDRT_MAP_TEMPLATE \
  (class T, bool kReuseSource = false, const auto& kConfig = ascendrt::lib::kAnyAlgorithm)
#define ASCENDRT_ONE(Name)                                    \
  ASCENDRT_MAP(Name, Name##Formula, (ASCENDRT_OF(T) x), x, 0) \
  ASCENDRT_ADDRESSABLE(Name)
#define ASCENDRT_TWO(Name)                                                      \
  ASCENDRT_MAP(Name, Name##Formula, (ASCENDRT_OF(T) x, ASCENDRT_OF(T) y), y, 0) \
  ASCENDRT_ADDRESSABLE(Name)
#define ASCENDRT_GELU(Name)                                                                     \
  ASCENDRT_LIBRARY(Name, (class T, bool kHighPrecision = false, bool kHighPerformance = false), \
                   (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) x), (uint32_t count, ),                  \
                   apply<Name##Formula>(request, dst, x, x, 0, count))                          \
  ASCENDRT_ADDRESSABLE(Name)
#define ASCENDRT_CLAMP(Name)                                    \
  ASCENDRT_LIBRARY(Name, (class T, bool kReuseSource = false),  \
                   (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) x),      \
                   (ASCENDRT_GIVEN(T) limit, uint32_t count, ), \
                   apply<Name##Formula>(request, dst, x, x, limit, count))
#define ASCENDRT_CONFIG(Name, default_name, first, second) \
  enum class Name##Algo{first, second};                    \
  struct Name##Config {                                    \
    Name##Algo algo = Name##Algo::first;                   \
    uint32_t iterationNum = 11;                            \
  };                                                       \
  inline constexpr Name##Config default_name{};

namespace AscendC {

// clang-format off
ASCENDRT_ONE(Sin)     ASCENDRT_ONE(Cos)     ASCENDRT_ONE(Tan)
ASCENDRT_ONE(Asin)    ASCENDRT_ONE(Acos)    ASCENDRT_ONE(Atan)
ASCENDRT_ONE(Sinh)    ASCENDRT_ONE(Cosh)    ASCENDRT_ONE(Tanh)
ASCENDRT_ONE(Asinh)   ASCENDRT_ONE(Acosh)   ASCENDRT_ONE(Atanh)
ASCENDRT_ONE(Erf)     ASCENDRT_ONE(Erfc)    ASCENDRT_ONE(Lgamma)  ASCENDRT_ONE(Digamma)
ASCENDRT_ONE(Log)     ASCENDRT_ONE(Log2)    ASCENDRT_ONE(Log10)
ASCENDRT_ONE(Floor)   ASCENDRT_ONE(Round)   ASCENDRT_ONE(Trunc)   ASCENDRT_ONE(Frac)
ASCENDRT_ONE(Sign)    ASCENDRT_ONE(Sigmoid) ASCENDRT_ONE(Silu)
ASCENDRT_TWO(Power)   ASCENDRT_TWO(Fmod)    ASCENDRT_TWO(Xor)
ASCENDRT_TWO(GeGLU)   ASCENDRT_TWO(ReGlu)
ASCENDRT_GELU(Gelu)   ASCENDRT_GELU(FasterGelu)   ASCENDRT_GELU(FasterGeluV2)
ASCENDRT_CLAMP(ClampMax)   ASCENDRT_CLAMP(ClampMin)
ASCENDRT_MAP(Power, PowerOfTensorFormula, (ASCENDRT_OF(T) x, ASCENDRT_GIVEN(T) s), x, s)
ASCENDRT_MAP(Power, PowerOfScalarFormula, (ASCENDRT_GIVEN(T) s, ASCENDRT_OF(T) x), x, s)
ASCENDRT_MAP(SwiGLU, SwiGLUFormula, (ASCENDRT_OF(T) x, ASCENDRT_OF(T) y, float beta), y, beta)
ASCENDRT_PLAIN(Swish, (class T, bool kReuseSource = false),
               (ASCENDRT_OF(T) dst, ASCENDRT_OF(T) x, uint32_t count, ASCENDRT_GIVEN(T) beta, ),
               apply<SwishFormula>(request, dst, x, x, beta, count))

ASCENDRT_CONFIG(Sin, defaultSinConfig, POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION)
ASCENDRT_CONFIG(Cos, defaultCosConfig, POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION)
ASCENDRT_CONFIG(Tanh, DEFAULT_TANH_CONFIG, INTRINSIC, SUBSECTION_COMPENSATION)
ASCENDRT_CONFIG(Atan, defaultAtanConfig, TAYLOR_EXPANSION, POLYNOMIAL_APPROXIMATION)
ASCENDRT_CONFIG(Erf, defaultErfConfig, PADE_APPROXIMATION, SUBSECTION_POLYNOMIAL_APPROXIMATION)
ASCENDRT_CONFIG(Power, defaultPowerConfig, INTRINSIC, DOUBLE_FLOAT_TECH)
ASCENDRT_CONFIG(Fmod, DEFAULT_FMOD_CONFIG, NORMAL, ITERATION_COMPENSATION)
// clang-format on

}  // namespace AscendC
