// Opaque members that tiling structs reserve for collective communication.
#pragma once

#include <stdint.h>

struct Mc2InitTiling {
  uint8_t reserved[64] = {};
};

struct Mc2CcTiling {
  uint8_t reserved[280] = {};
};
