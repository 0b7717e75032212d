// The words that the vendor's compiler adds to C++. On the CPU there is one address space, so
// most of them mean nothing.
#pragma once

#ifndef __global__
#define __global__
#endif
#define __aicore__
#define __aicpu__
#define __host__
#define __host_aicore__
#define __vector__
#define __cube__
#define __mix__(cube_cores, vector_cores)
#define __kfc_workspace__
#define __schedmode__(mode)
#define __forceinline__ inline
#define __inout_pipe__(...)
#define __in_pipe__(...)
#define __out_pipe__(...)

#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __BLOCK_LOCAL__ thread_local

#ifndef GM_ADDR
#define GM_ADDR __gm__ uint8_t*
#endif

#define UB_ADDR __ubuf__ uint8_t*

#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#endif
#ifndef unlikely
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

#ifndef KERNEL_TASK_TYPE
#define KERNEL_TASK_TYPE(key, type)
#endif
#ifndef KERNEL_TASK_TYPE_DEFAULT
#define KERNEL_TASK_TYPE_DEFAULT(type)
#endif
#define ENABLE_DETERMINISTIC()
// It fetches instructions ahead.
#define PRELOAD(length) static_cast<void>(length)

enum KernelMetaType : unsigned char {
  KERNEL_TYPE_AIV_ONLY,
  KERNEL_TYPE_AIC_ONLY,
  KERNEL_TYPE_MIX_AIV_1_0,
  KERNEL_TYPE_MIX_AIC_1_0,
  KERNEL_TYPE_MIX_AIC_1_1,
  KERNEL_TYPE_MIX_AIC_1_2,
  KERNEL_TYPE_AICORE,
  KERNEL_TYPE_VECTORCORE,
  KERNEL_TYPE_MIX_AICORE,
  KERNEL_TYPE_MIX_VECTOR_CORE,
  KERNEL_TYPE_MAX,
};
