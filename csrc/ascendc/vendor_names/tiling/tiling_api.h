// What host code uses to work out the tiling of the high-level library. It has no include guard,
// because an operator's host code gets the last header only by including this one itself.

// Programs count on the vendor's header to include these.
#include <cstring>
#include <iostream>
#include <map>
#include <vector>

#include "kernel_tiling/kernel_tiling.h"
#include "register/tilingdata_base.h"
#include "securec.h"
#include "tiling/platform/platform_ascendc.h"

// A kernel that is built with DTYPE_ macros has the names of ge::DataType as macros.
#ifndef DT_FLOAT
#include "ascendrt/cube/tiling.h"
#include "ascendrt/lib/host_tiling.h"
#endif

#ifdef ASCENDRT_AFTER_OP_HOST_PRELUDE
#include "ascendrt/base/block_sizes.h"
#endif
