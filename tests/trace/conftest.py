import pytest

SOURCE = r"""
#include "kernel_operator.h"
extern "C" __global__ __aicore__ void bump(__gm__ uint32_t* counter) {
    if (AscendC::GetBlockIdx() == 0) ++*counter;
}
extern "C" __global__ __aicore__ void spin(uint32_t rounds) {
    for (volatile uint32_t i = 0; i < rounds;) i = i + 1;
}
extern "C" __global__ __aicore__ void keyed_3(__gm__ uint32_t* counter) { ++*counter; }
extern "C" __global__ __aicore__ void keyed_7(__gm__ uint32_t* counter) { ++*counter; }
"""
AICPU_SOURCE = r"""
#include <stdint.h>
extern "C" uint32_t on_cpu(void* arguments) { return 0; }
"""


@pytest.fixture(scope="session")
def binaries():
    from support.kernels import build_kernels  # noqa: PLC0415

    return build_kernels(SOURCE), build_kernels(AICPU_SOURCE, core="aicpu")


@pytest.fixture(scope="module")
def module(device, binaries):
    with device.load(binaries[0]) as loaded:
        yield loaded


@pytest.fixture
def bump(module):
    return module.kernel("bump")


@pytest.fixture
def counter(device):
    with device.zeros(1, "uint32") as made:
        yield made
