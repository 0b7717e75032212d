// The runtime's error codes.
#pragma once

#include <cstdint>

namespace ascendrt {

// Each gives null for a code that is not in the table.
const char* code_name(int32_t code);
const char* code_meaning(int32_t code);

}  // namespace ascendrt
