// Compiles the kernel headers' ASCENDRT_PREBUILT functions, which `compile` links into binaries.
#define ASCENDRT_MAKES_LIBRARY

#include "kernel_operator.h"
