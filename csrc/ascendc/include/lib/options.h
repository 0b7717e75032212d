// Choices that a kernel and its tiling function both name.
#pragma once

#include <stdint.h>

namespace AscendC {

enum class ReducePattern : uint32_t { AR, RA, R };
enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };

}  // namespace AscendC
