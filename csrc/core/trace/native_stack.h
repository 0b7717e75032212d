// Call stacks of C and C++ programs.
#pragma once

#include "driver/call_stack.h"

namespace ascendrt::trace {

// About `depth` frames, from the first one outside the tracer. Each has the path of its
// executable or library as the file, the address in that file (and any symbol) as the
// function, and no line.
const CallStack* native_call_stack(int depth);

}  // namespace ascendrt::trace
