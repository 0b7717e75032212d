// Ascend C for the host device: the 910B's vector programming model, run on the CPU.
// docs/ascend-c.md lists what is here.
#pragma once

#include "ascendrt/device/block.h"
#include "ascendrt/device/half.h"
#include "ascendrt/device/print.h"
#include "ascendrt/device/qualifiers.h"

#if __has_include("ascendrt/tiling.h")
#include "ascendrt/tiling.h"
#endif
