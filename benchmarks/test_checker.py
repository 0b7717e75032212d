"""What the checker costs, beside the same work with it off."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
from support.process import run_python

import ascendrt as art
from ascendrt._runtime import base as _base

COUNT = 4 << 20
SCALAR_ADD = """
#include "kernel_operator.h"
extern "C" __global__ __aicore__ void add_float32(__gm__ float* x, __gm__ float* y, __gm__ float* z,
                                                  uint64_t n) {
    const uint64_t share = n / AscendC::GetBlockNum(), first = share * AscendC::GetBlockIdx();
    for (uint64_t i = first; i < first + share; ++i) z[i] = x[i] + y[i];
}
"""
LAUNCHES = """
import sys, time
from pathlib import Path
import ascendrt as art
from support.process import peak_resident_kib

device = art.Device(0)
stream, count = device.create_stream(), device.compile(Path(sys.argv[1])).kernel("count")
counters, zero = device.zeros(100_000, "i4"), device.zeros(1, "i4")
start, before = time.perf_counter(), peak_resident_kib()
for at in range(int(sys.argv[2])):
    count.launch(stream, 1, counters[at], zero, zero, 1)
assert counters.numpy().sum() == int(sys.argv[2])
print(time.perf_counter() - start, peak_resident_kib() - before)
"""


@pytest.fixture(autouse=True)
def on_the_host_device():
    if art.backend() != "host":
        pytest.skip("the checker is the host device's")


@contextlib.contextmanager
def checking():
    _base.set_checking(True)
    try:
        yield
    finally:
        _base.set_checking(False)


@pytest.mark.parametrize(
    "source",
    [SCALAR_ADD, Path(art.__file__).parent / "_data/tiled_add.cpp"],
    ids=["scalar", "tiled"],
)
def test_checked_16_mib_add(device, stream, compare, source):
    plain = device.compile(source).kernel("add_float32")
    with checking():
        instrumented = device.compile(source).kernel("add_float32")
    x, y, z = (device.full(COUNT, value, np.float32) for value in (1, 2, 0))

    def run(kernel):
        kernel.launch(stream, 8, x, y, z, COUNT)
        stream.synchronize()

    def checked():
        with checking():
            run(instrumented)

    compare(checked, {"unchecked": lambda: run(plain)})
    assert (z.numpy() == 3).all()


def test_checker_growth(report):
    source = Path(__file__).with_name("counter.cpp")
    for launches in (10_000, 100_000):
        done = run_python(LAUNCHES, source, launches, env={"ASCENDRT_CHECK": "1"})
        seconds, kib = map(float, done.stdout.split())
        report(f"{launches} launches take {seconds:.2f} s and {kib / 1024:.1f} MiB")
