"""A graph reuses the memory of its temporaries, and graphs of one pool share it."""

import random

import numpy as np
import pytest

import ascendrt as art
from ascendrt.testing import gate

MIB = 1 << 20
WORDS = 4096


def forward(allocator, stream, width, layers=8):
    """Touching a few bytes of a buffer is enough to make it part of a graph."""
    hidden = allocator.alloc(width, stream=stream)
    for layer in range(layers):
        wide = allocator.alloc(width * (3 + layer % 3), stream=stream)
        wide[:64].copy_from(hidden[:64], stream=stream)
        hidden = allocator.alloc(width, stream=stream)
        hidden[-64:].copy_from(wide[-64:], stream=stream)
        del wide


def filled(device, value, stream):
    buffer = device.empty(WORDS, np.int32, stream=stream)
    buffer.fill(value, stream=stream)
    return buffer


def holds(buffer, value):
    return (buffer.numpy() == value).all()


def test_a_captured_pass_needs_no_more_than_an_eager_one(device, stream, allocator):
    with art.CachingAllocator(device) as eager:
        forward(eager, stream, 16 * MIB)
        needed = eager.stats().peak_reserved
    with stream.capture() as graph:
        forward(allocator, stream, 16 * MIB)
    with graph:
        assert allocator.stats().peak_reserved <= 1.25 * needed


@pytest.mark.parametrize("widths", [range(8, 0, -1), range(1, 9)], ids=["falling", "rising"])
def test_eight_graphs_of_a_pool_need_no_more_than_the_largest(device, stream, allocator, widths):
    with art.CachingAllocator(device) as alone, stream.capture():
        forward(alone, stream, 16 * MIB)
        needed = alone.stats().peak_reserved
    graphs = []
    with device.create_graph_pool() as pool:
        for width in widths:
            with stream.capture(pool) as graph:
                forward(allocator, stream, 2 * width * MIB)
            graphs.append(graph)
    assert allocator.stats().peak_reserved <= 1.25 * needed


def test_the_memory_stays_the_graphs_until_it_is_closed(device, stream, allocator):
    with stream.capture() as graph:
        allocator.alloc(8 * MIB, stream=stream).fill(1, stream=stream)
    allocator.empty_cache()
    other = allocator.alloc(8 * MIB, stream=stream)
    other.fill(2, stream=stream)
    graph.launch(stream)
    assert holds(other, 2)
    other.close()
    graph.close()
    allocator.empty_cache()
    assert allocator.stats().reserved == 0


def test_an_output_outlives_its_graph_without_holding_the_temporaries(device, stream, allocator):
    with stream.capture() as graph:
        allocator.alloc(64 * MIB, stream=stream).fill(1, stream=stream)
        output = allocator.alloc(2 * MIB, stream=stream)
        output.fill(3, stream=stream)
    graph.launch(stream)
    stream.synchronize()
    graph.close()
    allocator.empty_cache()
    assert holds(output, 3)
    assert allocator.stats().reserved < 32 * MIB


@pytest.mark.parametrize("after_a_temporary", [False, True])
@pytest.mark.parametrize("how", ["host", "other stream", "before the capture"])
def test_what_was_written_outside_keeps_its_contents(device, stream, how, after_a_temporary):
    result = device.zeros(WORDS, np.int32)
    constant = filled(device, 7, stream) if how == "before the capture" else None
    with device.create_stream() as other, stream.capture() as graph:
        if after_a_temporary:
            filled(device, -1, stream)
        if constant is None:
            constant = device.empty(WORDS, np.int32, stream=stream)
            constant.fill(7, stream=other if how == "other stream" else None)
        result.copy_from(constant, stream=stream)
        del constant
        filled(device, -1, stream)
    for _ in range(3):
        result.fill(0)
        graph.launch(stream)
        assert holds(result, 7)


def test_a_buffer_that_the_graph_never_uses_keeps_its_contents(device, stream):
    with stream.capture() as graph:
        address = filled(device, -1, stream).ptr
        bystander = device.empty(WORDS, np.int32, stream=stream)
        bystander.fill(5)
    assert bystander.ptr == address
    graph.launch(stream)
    assert holds(bystander, 5)


def test_a_write_that_replays_would_lose_is_refused(device, stream):
    with (
        device.create_stream() as other,
        pytest.raises(art.AscendError, match="allocate it before the capture"),
        stream.capture(),
    ):
        filled(device, -1, stream)
        late = filled(device, 0, stream)
        late.fill(5, stream=other)


def test_a_temporary_that_is_used_as_an_input_warns(device, stream):
    result = device.zeros(WORDS, np.int32)
    with stream.capture() as graph:
        first = filled(device, 0, stream)
        filled(device, -1, stream)
        late = device.empty(WORDS, np.int32, stream=stream)
        result.copy_from(late, stream=stream)
    first.copy_from(np.ones(WORDS, np.int32))
    graph.launch(stream)
    late.copy_from(np.ones(WORDS, np.int32))
    with pytest.warns(RuntimeWarning, match="allocate an input before the capture"):
        graph.launch(stream)


def test_a_branch_takes_only_what_it_is_ordered_after(device, stream):
    with device.create_stream() as side, stream.capture():
        side.wait(stream)
        address = filled(device, 0, stream).ptr
        beside = filled(device, 0, side)
        assert beside.ptr != address
        side.wait(stream)
        assert filled(device, 0, side).ptr == address
        stream.wait(side)


def test_forks_and_joins_do_not_add_up(device, stream, allocator):
    peaks = []
    with device.create_stream() as side, stream.capture():
        for _ in range(12):
            side.wait(stream)
            for branch in (stream, side):
                forward(allocator, branch, 2 * MIB, layers=3)
            stream.wait(side)
            peaks.append(allocator.stats().peak_reserved)
    assert peaks[-1] == peaks[3]


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs_of_one_pool_never_corrupt_each_other(device, seed):
    """Values pass through chains of temporaries on three branches, and each chain ends kept."""
    draw = random.Random(seed)
    streams = [device.create_stream() for _ in range(3)]
    origin, pool, graphs = streams[0], device.create_graph_pool(), []
    for number in range(4):
        with origin.capture(pool) as graph:
            for side in streams[1:]:
                side.wait(origin)
            values = [0x01010101 * (4 * number + chain + 1) for chain in range(4)]
            chains = [(origin, filled(device, value, origin)) for value in values]
            for _ in range(40):
                at, now = draw.randrange(4), draw.choice(streams)
                now.wait(chains[at][0])
                # It is not always first used on the stream that it was allocated for.
                step = device.empty(WORDS, np.int32, stream=draw.choice(streams))
                step.copy_from(chains[at][1], stream=now)
                chains[at] = (now, step)
            for side in streams[1:]:
                origin.wait(side)
        graphs.append((graph, [buffer for _, buffer in chains], values))
    for graph, _, _ in draw.sample(graphs * 3, 12):
        graph.launch(draw.choice(streams))
    for _, outputs, values in graphs:
        assert all(map(holds, outputs, values))


def test_replays_of_one_pool_are_ordered_across_streams(device, stream):
    pool, graphs = device.create_graph_pool(), []
    for _ in range(2):
        with stream.capture(pool) as graph:
            filled(device, 0, stream)
        graphs.append(graph)
    with device.create_stream() as other:
        with gate(stream):
            graphs[0].launch(stream)
            graphs[1].launch(other)
            with pytest.raises(art.DeviceTimeoutError):
                other.synchronize(0.05)
        other.synchronize()


def test_a_pool_takes_one_capture_at_a_time(device, stream):
    pool = device.create_graph_pool()
    with stream.capture(pool) as first:
        filled(device, 0, stream)
    with device.create_stream() as other, stream.capture(pool):
        with pytest.raises(art.AscendError, match="end that first"), other.capture(pool):
            pass
        with pytest.raises(art.AscendError, match="launch after it"):
            first.launch(other)
    first.launch(stream)


def test_bad_pools_are_refused(device, stream):
    with pytest.raises(TypeError, match="pool must be a GraphPool"):
        stream.capture(pool=device.allocator)
    with pytest.raises(TypeError, match="create_graph_pool"):
        art.GraphPool()
    with device.create_graph_pool() as pool:
        assert repr(pool) == "<GraphPool on device 0>"
    with pytest.raises(ValueError, match="closed"):
        stream.capture(pool)
