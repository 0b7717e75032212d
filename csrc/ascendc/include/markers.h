// Turns the words that describe a kernel into markers that survive preprocessing. It follows
// kernel_operator.h, ours or the vendor's. The markers are not C++: ascendrt reads and removes
// them before anything is compiled.
#pragma once

#define ASCENDRT_MARKERS

#undef __global__
#undef __vector__
#undef __cube__
#undef __mix__
#undef __kfc_workspace__
#undef KERNEL_TASK_TYPE
#undef KERNEL_TASK_TYPE_DEFAULT
#undef TILING_KEY_VAR
#undef TILING_KEY_IS
#undef TILING_KEY_LIST
#undef REGISTER_NONE_TILING
#undef REGISTER_TILING_DEFAULT
#undef REGISTER_TILING_FOR_TILINGKEY
#undef GET_TILING_DATA

#define __global__ ascendrt_mark_kernel
#define __vector__ ascendrt_mark_core(KERNEL_TYPE_AIV_ONLY)
#define __cube__ ascendrt_mark_core(KERNEL_TYPE_AIC_ONLY)
#define __mix__(cube_cores, vector_cores) \
  ascendrt_mark_core(KERNEL_TYPE_MIX, cube_cores, vector_cores)
#define __kfc_workspace__ ascendrt_mark_workspace
#define KERNEL_TASK_TYPE(key, type) ascendrt_mark_task(key, type);
#define KERNEL_TASK_TYPE_DEFAULT(type) ascendrt_mark_task(default, type);

#define TILING_KEY_VAR ascendrt_mark_key
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#define TILING_KEY_LIST(first, second) (TILING_KEY_IS(first) || TILING_KEY_IS(second))
#define REGISTER_NONE_TILING
#define REGISTER_TILING_DEFAULT(...) ascendrt_mark_tiling(default, __VA_ARGS__)
#define REGISTER_TILING_FOR_TILINGKEY(condition, ...) ascendrt_mark_tiling(condition, __VA_ARGS__)

#ifndef __aicpu__
#define __aicpu__
#endif
