// The kernel headers and the C++ library in one file, with both namespaces open. It only has to
// compile: the assertions are static.
#include "kernel_operator.h"
#include "kernel_tiling/kernel_tiling.h"
#include "kernel_utils.h"

#include <math.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "acl/acl.h"

using namespace AscendC;
using namespace std;

static_assert(max(1, 2) == 2 && min(1L, 2) == 1 && max({1, 5, 3}) == 5 && max(1.5f, 1) == 1.5f);
static_assert(is_same_v<decltype(sqrt(4)), double> && is_same_v<decltype(sqrt(4.0f)), float>);
static_assert(is_same_v<decltype(abs(-1)), int> && is_same_v<decltype(abs(half(1))), half>);
static_assert(is_same_v<decltype(half(1) * 2), half> && is_same_v<decltype(half(1) * 2.0f), float>);
static_assert(is_trivial_v<half> && sizeof(half) == 2 && sizeof(bfloat16_t) == 2);
static_assert(IsSameType<half, half>::value && Std::ceil_div(9, 4) == 3);

extern "C" __global__ __aicore__ void names(__gm__ float* x) {
  const int64_t block_idx = GetBlockIdx();
  x[block_idx] = sqrt(max(x[0], 0.0f)) + abs(min(x[1], 0));
  printf("%f\n", x[block_idx]);
}

int Report(const vector<half>& values) {
  printf("no values\n");
  assert(!values.empty());
  return printf("%zu values from %f\n", values.size(), *min_element(values.begin(), values.end()));
}
