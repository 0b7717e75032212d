// A mixed kernel is one source, compiled for each kind of core. A call for the other kind compiles
// and does nothing.
#pragma once

#include "ascendrt/base/constants.h"

// The type of a kernel that declares none follows from which of these its compiled code refers to.
extern "C" {
inline constexpr char ascendrt_vector_work = 0;
inline constexpr char ascendrt_cube_work = 0;
}

namespace ascendrt::device {

constexpr bool kOnCube = g_coreType == AscendC::AIC;

ASCENDRT_INLINE void mark_vector_work() { __asm__ volatile("" : : "r"(&ascendrt_vector_work)); }
ASCENDRT_INLINE void mark_cube_work() { __asm__ volatile("" : : "r"(&ascendrt_cube_work)); }

// An operation starts with a test of one of these three, and returns if it fails.
ASCENDRT_INLINE bool on_vector_core() {
  if constexpr (!kOnCube) mark_vector_work();
  return !kOnCube;
}

ASCENDRT_INLINE bool on_cube_core() {
  if constexpr (kOnCube) mark_cube_work();
  return kOnCube;
}

// For a copy, whose memory may not be known until it runs. Such a one is taken for vector work.
ASCENDRT_INLINE bool on_core_with(AscendC::Hardware memory) {
  if (memory == AscendC::Hardware::UB) return on_vector_core();
  return __builtin_constant_p(memory) ? on_cube_core() : kOnCube;
}

}  // namespace ascendrt::device
