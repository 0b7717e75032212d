// The binary of core_stress.cpp, written straight against the kernel ABI.
#include <cstring>

#include "abi/kernel_abi.h"

namespace {

// (int32_t* counters, int32_t amount): each block adds to a counter of its own.
void add(const void* arguments) {
  int32_t* counters = nullptr;
  int32_t amount = 0;
  std::memcpy(&counters, arguments, sizeof counters);
  std::memcpy(&amount, static_cast<const char*>(arguments) + sizeof counters, sizeof amount);
  counters[ascendrt_block->index] += amount;
}

void fail(const void* /*arguments*/) { ascendrtKernelFault(__FILE__, __LINE__, "on purpose"); }

constexpr AscendrtParameter kAddParameters[] = {{0, 8}, {8, 4}};
constexpr AscendrtKernel kKernels[] = {
    {"add", add, kAddParameters, 2, 12, ASCENDRT_CORE_VECTOR, 0, 0},
    {"fail", fail, nullptr, 0, 0, ASCENDRT_CORE_VECTOR, 0, 0},
};

}  // namespace

extern "C" const AscendrtModule ascendrt_module = {ASCENDRT_KERNEL_ABI_VERSION, 2, kKernels};
