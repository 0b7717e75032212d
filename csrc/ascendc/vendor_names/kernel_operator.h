// Ascend C for the host device: the 910B's vector programming model, run on the CPU.
// docs/reference/ascend-c.md lists what is here. Most of the vendor's header names lead here.
#pragma once

#include "ascendrt/base/debug.h"
#include "ascendrt/base/qualifiers.h"
#include "ascendrt/base/scalar.h"
#include "ascendrt/lib/elementwise.h"
#include "ascendrt/memory/data_copy.h"
#include "ascendrt/memory/pipe.h"
#include "ascendrt/memory/tensor_list.h"
#include "ascendrt/sync/cross_core.h"
#include "ascendrt/vector/arithmetic.h"
#include "ascendrt/vector/cast.h"
#include "ascendrt/vector/compare.h"
#include "ascendrt/vector/fill.h"
#include "ascendrt/vector/gather.h"
#include "ascendrt/vector/reduce.h"
#include "ascendrt/vector/tensor_operators.h"
#include "ascendrt/vector/transpose.h"
#include "kernel_tiling/kernel_tiling.h"

#if __has_include("ascendrt/tiling.h")
#include "ascendrt/tiling.h"
#endif
