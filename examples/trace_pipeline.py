"""Trace a two-stream pipeline, find the buffers that it forgets, and write a report.

python examples/trace_pipeline.py [REPORT.html]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import ascendrt as art

SOURCE = r"""
#include "kernel_operator.h"
extern "C" __global__ __aicore__ void scale(__gm__ float* x, __gm__ float* y, float a, uint32_t n) {
    const uint32_t share = n / AscendC::GetBlockNum(), first = share * AscendC::GetBlockIdx();
    for (uint32_t i = first; i < first + share; ++i) y[i] = a * x[i];
}
extern "C" __global__ __aicore__ void square(__gm__ float* x, uint32_t n) {
    const uint32_t share = n / AscendC::GetBlockNum(), first = share * AscendC::GetBlockIdx();
    for (uint32_t i = first; i < first + share; ++i) x[i] *= x[i];
}
"""
COUNT = 1 << 18
BATCHES = 5

device = art.Device(0)
module = device.compile(SOURCE)
scale, square = module.kernel("scale"), module.kernel("square")
upload, compute = device.create_stream(), device.create_stream()
staging = device.pinned(COUNT, np.float32)
history: list[art.Buffer] = []


def run_batch(number: int) -> None:
    staging[:] = number
    x = device.empty(COUNT, np.float32, stream=upload)
    x.copy_from(staging, stream=upload)
    compute.wait(upload)
    y = device.empty(COUNT, np.float32, stream=compute)
    scale.launch(compute, 8, x, y, 2.0, COUNT)
    square.launch(compute, 8, y, COUNT)
    assert y.numpy()[0] == (2 * number) ** 2
    history.append(y)  # the leak


with art.trace(stacks=True, device_times=True) as trace:
    for batch in range(BATCHES):
        trace.step()
        with trace.range(f"batch {batch}"):
            run_batch(batch)

print(trace.summary())
for leak in trace.leaks(between_steps=True):
    print(f"step {leak.step} kept {leak.nbytes} bytes from {leak.where}")
assert len(trace.leaks()) == BATCHES

report = Path(sys.argv[1] if len(sys.argv) > 1 else Path(tempfile.mkdtemp()) / "trace.html")
trace.save(report)
print("wrote", report)
