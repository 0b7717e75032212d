// The figures that both a kernel and its operator's host code can name.
#pragma once

#include <cstdint>

namespace AscendC {

constexpr uint16_t ONE_BLK_SIZE = 32;
constexpr int32_t BLOCK_CUBE = 16;

}  // namespace AscendC
