"""What tracing adds to a launch. The target is at most 1.5x."""

from pathlib import Path

import pytest

import ascendrt as art

SOURCE = r"""
#include "kernel_operator.h"
extern "C" __global__ __aicore__ void nothing(__gm__ uint32_t* unused) {}
"""
LAUNCHES = 20_000


@pytest.mark.parametrize(
    "options",
    [{}, {"stacks": 8}, {"device_times": True}, {"after_launch": id}],
    ids=["plain", "stacks", "device times", "hook"],
)
def test_traced_launch(compare, device, stream, options):
    launch = device.compile(SOURCE).kernel("nothing").launch
    buffer = device.empty(1, "uint32")

    def untraced():
        for _ in range(LAUNCHES):
            launch(stream, 1, buffer)
        stream.synchronize()

    def traced():
        with art.trace(**options) as trace:
            untraced()
        return trace

    assert sum(event.name == "nothing" for event in traced().events) == LAUNCHES
    compare(traced, {"an untraced launch": untraced}, operations=LAUNCHES)


def test_traced_counter_launch(compare, device, stream):
    """The launch that test_launch.py measures: three buffers and a scalar."""
    launch = device.compile(Path(__file__).with_name("counter.cpp")).kernel("count").launch
    counter, a, b = (device.zeros(1, "int32") for _ in range(3))

    def untraced():
        for _ in range(LAUNCHES):
            launch(stream, 1, counter, a, b, 1)
        stream.synchronize()

    def traced():
        with art.trace():
            untraced()

    compare(traced, {"an untraced launch": untraced}, operations=LAUNCHES, rounds=40)
    assert counter.numpy()[0] == 2 * 41 * LAUNCHES
