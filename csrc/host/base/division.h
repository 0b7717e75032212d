// The chip's integer division by zero does not trap, and neither does Arm's. The vendor's own
// kernels divide by zero where they do not use the result.
#pragma once

#include <ucontext.h>

namespace ascendrt::host {

// For a SIGFPE handler. If the faulting instruction is such a division, this gives it Arm's result
// (a quotient of 0, and the dividend as remainder), steps over it and returns true.
bool finish_division_by_zero(ucontext_t& context);

}  // namespace ascendrt::host
