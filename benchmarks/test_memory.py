import math
import random

import numpy as np
import pytest
from support.replay import TRACES, baseline, measure, read_trace, replay
from support.workloads import SEVERAL_STREAMS, growing_cache, over_live_and_pending

import ascendrt as art

REPEATS = 20_000


def repeating(function, *arguments):
    def run():
        for _ in range(REPEATS):
            function(*arguments)

    return run


def test_alloc_and_drop(device, compare, opencl_queue):
    def ours(alloc=device.alloc):
        for _ in range(REPEATS):
            alloc(4096)

    def numpy(empty=np.empty):
        for _ in range(REPEATS):
            empty(4096, "u1")

    def pyopencl(allocate):
        for _ in range(REPEATS):
            allocate(4096)

    peers = {"np.empty": numpy}
    if opencl_queue is not None:
        tools = pytest.importorskip("pyopencl.tools")
        pool = tools.MemoryPool(tools.ImmediateAllocator(opencl_queue))
        peers["PyOpenCL"] = lambda: pyopencl(pool.allocate)
    compare(ours, peers, operations=REPEATS, rounds=41)


def test_ffts_block(device, compare):
    with art.FftsAllocator(device.allocator, 4) as windows:
        peers = {"np.empty": repeating(np.empty, (4, 65536), "u1")}
        compare(repeating(windows.alloc, 4096), peers, operations=REPEATS)


def test_arena_layout(device, compare):
    sizes = [100, 4096, 65, 1 << 20]
    with art.DeviceArena(device) as arena:
        peers = {"np.empty": repeating(lambda: [np.empty(size, "u1") for size in sizes])}
        compare(repeating(arena.arguments, sizes), peers, operations=REPEATS)


def churn(allocator, live_blocks):
    """Replaces blocks at random, among `live_blocks` of 64 bytes to 2 MiB."""
    draw = random.Random(1)

    def size():
        return int(2 ** draw.uniform(6, 21 if draw.random() < 0.05 else 16))

    blocks = [allocator.alloc(size()) for _ in range(live_blocks)]
    steps = [(draw.randrange(live_blocks), size()) for _ in range(10 * REPEATS)]
    turns = [steps[first : first + REPEATS] for first in range(0, len(steps), REPEATS)]

    def run(alloc=allocator.alloc):
        turns.append(turns.pop(0))
        for index, nbytes in turns[0]:
            blocks[index] = alloc(nbytes)

    for _ in turns:
        run()
    return run


def test_100000_live_blocks(device, compare):
    with art.CachingAllocator(device) as many, art.CachingAllocator(device) as few:
        compare(churn(many, 100_000), {"10,000": churn(few, 10_000)}, operations=REPEATS)


@pytest.mark.parametrize("name", TRACES)
def test_trace(device, compare, report, name):
    events = read_trace(name)
    outcome = measure(device, events)
    live = baseline["peak_live"](events)
    default, mallocs, _ = baseline["replay"](events, baseline["SegmentPool"])
    expandable, _, pages = baseline["replay"](events, baseline["ExpandablePool"])
    report(
        f"reserves {outcome.ratio:.3f}x the live peak in {outcome.stats.driver_calls} driver "
        f"calls, with {outcome.stats.remaps} remaps ({outcome.late_remaps} in the last third); "
        f"the model {default / live:.3f}x in {mallocs}, "
        f"or expandable {expandable / live:.3f}x in {2 * pages}"
    )
    with art.CachingAllocator(device) as allocator:
        peers = {"the Python model": lambda: baseline["replay"](events, baseline["ExpandablePool"])}
        compare(lambda: replay(allocator, events, {}), peers, operations=len(events), rounds=3)
    assert outcome.ratio <= 1.025
    assert outcome.late_remaps <= 10
    assert outcome.stats.driver_calls <= 3 * 2 * pages


@pytest.mark.parametrize("slack", [0.02, math.inf])
def test_growing_kv_cache(device, report, slack):
    stats = growing_cache(device, slack=slack)
    ratio = stats.peak_reserved / stats.peak_requested
    report(f"reserves {ratio:.3f}x the live peak in {stats.driver_calls} driver calls")
    assert ratio <= 1.025


@pytest.mark.parametrize("streams", [2, 4, 8])
@pytest.mark.parametrize("step", SEVERAL_STREAMS)
def test_several_streams(device, report, step, streams):
    ratio = over_live_and_pending(device, step, streams)
    report(f"reserves {ratio:.3f}x the peak of live plus pending memory")
    assert ratio <= 1.1
