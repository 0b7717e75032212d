// What is known of each chip, for the facts that a runtime does not give.
#pragma once

#include "runtime/device.h"

namespace ascendrt {

// Fills each number that is still 0, if the chip's name is known.
void complete_properties(DeviceProperties* properties);

}  // namespace ascendrt
