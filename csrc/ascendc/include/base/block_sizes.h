// The figures that both a kernel and its operator's host code can name.
#pragma once

#include <cstdint>

namespace AscendC {

// The two sides differ in their types, which templates deduce.
#ifdef ASCENDRT_OP_HOST
constexpr uint32_t ONE_BLK_SIZE = 32;
constexpr uint32_t BLOCK_CUBE = 16;
#else
constexpr uint16_t ONE_BLK_SIZE = 32;
constexpr int32_t BLOCK_CUBE = 16;
#endif

}  // namespace AscendC
