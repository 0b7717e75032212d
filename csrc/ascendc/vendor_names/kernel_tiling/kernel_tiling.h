// What tiling structs nest: a Matmul object's tiling, and room for collective communication.
#pragma once

#include <stdint.h>

#include "ascendrt/cube/tiling_data.h"

struct Mc2InitTiling {
  uint8_t reserved[64] = {};
};

struct Mc2CcTiling {
  uint8_t reserved[280] = {};
};
