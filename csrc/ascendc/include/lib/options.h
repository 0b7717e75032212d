// Choices that a kernel and its tiling function both name.
#pragma once

#include <stdint.h>

namespace AscendC {

enum class ReducePattern : uint32_t { AR, RA, R };
enum class SortType { RADIX_SORT, MERGE_SORT };
struct SortConfig {
  SortType type = SortType::RADIX_SORT;
  bool isDescend = false;
};
enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };

}  // namespace AscendC
