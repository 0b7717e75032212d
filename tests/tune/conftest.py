import numpy as np
import pytest
from support.kernels import build_kernels

from ascendrt import tune

SOURCE = r"""
#include "kernel_operator.h"

// y += 1, in place, after `spins` idle turns. `flaw` picks a bug.
extern "C" __global__ __aicore__ void bump(__gm__ float* y, uint32_t n, uint32_t flaw,
                                           uint32_t spins) {
  for (volatile uint32_t turn = 0; turn < spins; turn = turn + 1) {}
  if (flaw == 2) AscendC::Trap();
  if (flaw == 3) *(volatile __gm__ float*)uintptr_t{flaw * 8} = 0;
  for (volatile bool again = flaw == 4; again;) {}
  for (uint32_t i = 0; i < n; ++i) y[i] += flaw == 1 && i == 5 ? 2 : 1;
}

extern "C" __global__ __aicore__ void copy(GM_ADDR from, GM_ADDR to, uint32_t nbytes) {
  for (uint32_t i = 0; i < nbytes; ++i) to[i] = from[i];
}

extern "C" __global__ __aicore__ void relay(GM_ADDR from, GM_ADDR first, GM_ADDR second,
                                            GM_ADDR to, uint32_t nbytes) {
  for (uint32_t i = 0; i < nbytes; ++i) first[i] = from[i];
  for (uint32_t i = 0; i < nbytes; ++i) second[i] = 0;
  for (uint32_t i = 0; i < nbytes; ++i) to[i] = first[i];
}

// Counts its runs, logs what each found in y, and goes wrong from run `wrong_from` on.
extern "C" __global__ __aicore__ void witness(__gm__ float* y, __gm__ float* log,
                                              uint32_t wrong_from) {
  const uint32_t run = log[0];
  log[0] = run + 1;
  log[run + 1] = y[0];
  y[0] += run >= wrong_from ? 2 : 1;
}
"""


@pytest.fixture(scope="session")
def binary():
    return build_kernels(SOURCE)


@pytest.fixture
def sweep(binary):
    """`tune.sweep` of the prebuilt kernels. By default it runs `bump`, briefly, on device 0."""
    y = np.arange(16, dtype=np.float32)

    def bump(candidate):
        flaw, spins = candidate.get("flaw", 0), candidate.get("spins", 0)
        return tune.Launch(candidate.get("blocks", 1), tune.inout(y), y.size, flaw, spins)

    def run(space, plan=bump, expected=y + 1, **options):
        usual = {"kernel": "bump", "warmup": 1, "repeats": 3, "devices": 0, "clear_l2": False}
        return tune.sweep(binary.read_bytes(), space, plan, expected, **usual | options)

    run.bump = bump
    return run
