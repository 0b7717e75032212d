// The Matmul object under the vendor's names. What they mean depends on ASCENDC_CUBE_ONLY at this
// point in the user's source. The object itself is included only where it is used.
#pragma once

#include "ascendrt/cube/matmul_config.h"
#include "kernel_operator.h"

namespace matmul = AscendC;

// Kernels use these helpers of the vendor's header. For two different types, it too has only 16
// bits.
namespace AscendC {
template <class T>
constexpr T Ceil(T size, T part) {
  return (size + part - 1) / part;
}
template <class T>
constexpr T CeilAlign(T size, T unit) {
  return Ceil<T>(size, unit) * unit;
}
constexpr uint16_t CeilDiv(uint16_t size, uint16_t part) { return Ceil(size, part); }
constexpr uint16_t CeilAlign(uint16_t size, uint16_t unit) { return CeilDiv(size, unit) * unit; }
}  // namespace AscendC

#define REGIST_MATMUL_OBJ(pipe, workspace, ...) \
  if (::ascendrt::device::register_matmuls({}, __VA_ARGS__)) return
#define REGIST_CUBE_OBJ REGIST_MATMUL_OBJ

#ifdef ASCENDRT_HAS_MATMUL
namespace AscendC {

#define ASCENDRT_MATMUL(name, is_client)                                                 \
  template <class A, class B, class C, class Bias = C, const auto& kSettings = CFG_NORM, \
            class Callbacks = MatmulCallBackFunc<>,                                      \
            template <const auto&, class, class, class, class> class Policy =            \
                Impl::Detail::MatmulPolicy>                                              \
  using name =                                                                           \
      ascendrt::device::MatmulObject<is_client, A, B, C, Bias, kSettings, Callbacks, Policy>;

ASCENDRT_MATMUL(MatmulImpl, false)
#ifdef ASCENDC_CUBE_ONLY
ASCENDRT_MATMUL(Matmul, false)
#else
ASCENDRT_MATMUL(Matmul, true)
#endif
#undef ASCENDRT_MATMUL

}  // namespace AscendC
#endif
