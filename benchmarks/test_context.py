"""An operation against the plain launch of the same kernel, and what a context holds."""

import mmap
from pathlib import Path

import numpy as np
import pytest

import ascendrt as art

SOURCE = r"""
#include "kernel_operator.h"
extern "C" __global__ __aicore__ void count(__gm__ int32_t* counter, __gm__ int32_t* a,
                                            GM_ADDR workspace, __gm__ int32_t* step) {
  *counter += *step + *a;
}
"""
COUNT = 20_000


@pytest.mark.parametrize("mode", ["kernel", "graph"])
def test_repeated_execute(device, stream, compare, mode):
    kernel = device.compile(SOURCE).kernel("count")
    counter, a = device.zeros(1, np.int32), device.zeros(1, np.int32)
    step = device.full(1, 1, np.int32)
    context = art.OpContext(device, stream, launch_mode=mode)
    operation = art.Operation(context, kernel, lambda *_: art.Tiling(1, np.int32(1), 512))
    workspace = device.alloc(operation.setup(counter, a))

    def execute():
        for _ in range(COUNT):
            operation.execute(counter, a, workspace=workspace)
        stream.synchronize()

    def launch():
        for _ in range(COUNT):
            kernel.launch(stream, 1, counter, a, workspace, step)
        stream.synchronize()

    compare(execute, {"Kernel.launch": launch}, operations=COUNT)
    assert counter.numpy()[0] == 2 * 16 * COUNT


def test_unused_context(device, stream, report):
    def held():
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
        return resident + device.allocator.pinned_stats().reserved - device.memory_info().free

    art.OpContext(device, stream).close()
    before = held()
    contexts = [art.OpContext(device, stream) for _ in range(1000)]
    each = (held() - before) / len(contexts)
    report(f"{each / 1024:.1f} KiB of host and device memory")
    assert each < 8 << 20
