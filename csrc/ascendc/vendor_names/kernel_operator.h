// Ascend C for the host device: the 910B's vector programming model, run on the CPU.
// docs/ascend-c.md lists what is here. The vendor's other header names all lead to this file.
#pragma once

#include "ascendrt/device/arithmetic.h"
#include "ascendrt/device/cast.h"
#include "ascendrt/device/compare.h"
#include "ascendrt/device/cross_core.h"
#include "ascendrt/device/data_copy.h"
#include "ascendrt/device/debug.h"
#include "ascendrt/device/fill.h"
#include "ascendrt/device/gather.h"
#include "ascendrt/device/pipe.h"
#include "ascendrt/device/qualifiers.h"
#include "ascendrt/device/reduce.h"
#include "ascendrt/device/scalar.h"
#include "ascendrt/device/tensor_list.h"
#include "ascendrt/device/tensor_operators.h"
#include "ascendrt/device/transpose.h"
#include "kernel_tiling/kernel_tiling.h"

#if __has_include("ascendrt/tiling.h")
#include "ascendrt/tiling.h"
#endif
