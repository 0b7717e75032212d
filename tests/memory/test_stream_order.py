import contextlib
import threading
import time

import numpy as np
import pytest
from support.memory import MIB, assert_consistent, driver_bytes, overlap

import ascendrt as art
from ascendrt.testing import gate


def use_and_drop(buffer, *streams):
    for index, stream in enumerate(streams):
        buffer[index : index + 1].fill(1, stream=stream)
    address = buffer.ptr
    buffer.close()
    return address


@pytest.mark.parametrize("nbytes", [4096, 8 * MIB])
def test_a_pending_block_is_only_for_its_own_stream(allocator, stream, other, nbytes):
    with gate(stream):
        address = use_and_drop(allocator.alloc(nbytes), stream)
        assert allocator.stats().pending == nbytes + 512
        elsewhere = [allocator.alloc(nbytes), allocator.alloc(nbytes, stream=other)]
        assert address not in [buffer.ptr for buffer in elsewhere]
        assert allocator.alloc(nbytes).ptr != address
        assert allocator.alloc(nbytes, stream=stream).ptr == address
        assert allocator.stats().pending == nbytes + 512  # it has inherited the work
    stream.synchronize()
    assert allocator.stats().pending == 0
    assert allocator.alloc(nbytes).ptr == address


def test_a_block_read_by_a_second_stream_needs_no_record_stream(device, allocator, stream, other):
    x, y = allocator.alloc(4096, stream=stream), device.alloc(4096)
    x.fill(1, stream=stream)
    other.wait(stream)
    with gate(other):
        y.copy_from(x, stream=other)
        address = x.ptr
        del x
        again = allocator.alloc(4096, stream=stream)
        again.fill(2, stream=stream)
        stream.synchronize()
    assert (y.numpy() == 1).all()
    assert allocator.alloc(4096, stream=stream).ptr == address


@pytest.mark.parametrize("last", range(3))
def test_a_shared_block_goes_to_the_last_stream_that_holds_it(device, allocator, last):
    with contextlib.ExitStack() as stack:
        streams = [stack.enter_context(device.create_stream()) for _ in range(3)]
        gates = [stack.enter_context(gate(stream)) for stream in streams]
        address = use_and_drop(allocator.alloc(4096), *streams)
        taken = []
        for index in set(range(3)) - {last}:
            taken += [allocator.alloc(4096, stream=stream) for stream in streams]
            gates[index].open()
            streams[index].synchronize()
        assert address not in [buffer.ptr for buffer in taken]
        assert allocator.alloc(4096, stream=streams[last]).ptr == address


@pytest.mark.parametrize("nbytes", [1000, 4096, 8192], ids=["split", "whole", "merged"])
def test_a_reused_block_inherits_the_pending_work(allocator, stream, other, nbytes):
    blocks = [allocator.alloc(4096, stream=stream) for _ in range(2)]
    address = blocks[0].ptr
    with gate(stream) as held:
        while blocks:
            blocks.pop().fill(1, stream=stream)
        reused = allocator.alloc(nbytes, stream=stream)
        assert reused.ptr == address
        reused.fill(2, stream=other)
        assert not other.is_done
        held.open()
    assert (reused.numpy() == 2).all()


def test_a_request_can_span_pending_and_idle_memory(allocator, stream):
    address = allocator.alloc(32 * MIB - 32).ptr
    with gate(stream):
        use_and_drop(allocator.alloc(16 * MIB, stream=stream), stream)
        calls = allocator.stats().driver_calls
        whole = allocator.alloc(32 * MIB - 32, stream=stream)
        assert (whole.ptr, allocator.stats().driver_calls) == (address, calls)
        whole.close()
        assert allocator.stats().pending == 32 * MIB


def test_pending_pages_are_neither_remapped_nor_released(device, allocator, stream):
    result = device.alloc(64)
    source = allocator.alloc(64 * MIB)
    source[-64:].fill(7)
    with gate(stream):
        result.copy_from(source[-64:], stream=stream)
        source.close()
        allocator.empty_cache()
        allocator.alloc(96 * MIB)[-64:].fill(9)
        assert allocator.stats().remaps == 0
    assert (result.numpy() == 7).all()


def test_an_allocation_waits_briefly_for_its_own_stream_to_remap(allocator, stream):
    blocks = [allocator.alloc(64 * MIB, stream=stream) for _ in range(4)]
    with gate(stream) as held:
        for block in blocks[::2]:
            use_and_drop(block, stream)
        opener = threading.Timer(0.01, held.open)
        opener.start()
        start = time.monotonic()
        allocator.alloc(128 * MIB, stream=stream)
        assert allocator.stats().remaps == 1 or time.monotonic() - start >= 0.2
        opener.join()


def count_stalls(allocator, streams, unit, scope):
    """Passes the slack on each held stream, whose own pending pages would have spared that."""
    with contextlib.ExitStack() as stack:
        holes = []
        for stream in streams:
            stack.enter_context(gate(stream))
            holes.append(allocator.alloc(unit, stream=stream))
            stack.enter_context(allocator.alloc(2 * MIB))
        for hole, stream in zip(holes, streams, strict=True):
            use_and_drop(hole, stream)
        stalls = 0
        for stream in streams:
            with scope(stream), art.trace() as trace:
                stack.enter_context(allocator.alloc(2 * unit, stream=stream))
            stalls += any(event.kind == "wait" for event in trace.events)
        return stalls


@pytest.mark.parametrize(
    ("unit", "scope", "stalls"),
    [
        (128 * MIB, contextlib.nullcontext, 1),
        (8 * MIB, contextlib.nullcontext, 0),
        (128 * MIB, art.Stream.capture, 0),
    ],
    ids=["once for all streams", "not in a small pool", "not during capture"],
)
def test_held_streams_seldom_stall_an_allocation(device, allocator, unit, scope, stalls):
    with contextlib.ExitStack() as stack:
        streams = [stack.enter_context(device.create_stream()) for _ in range(4)]
        assert count_stalls(allocator, streams, unit, scope) == stalls


def test_a_closed_allocator_outlasts_the_last_of_many_streams(device):
    with contextlib.ExitStack() as stack:
        streams = [stack.enter_context(device.create_stream()) for _ in range(4)]
        gates = [stack.enter_context(gate(stream)) for stream in streams]
        before = driver_bytes(device)
        with art.CachingAllocator(device) as allocator:
            use_and_drop(allocator.alloc(4096), *streams)
        for stream, held in zip(streams, gates, strict=True):
            assert driver_bytes(device) - before == 2 * MIB
            held.open()
            stream.synchronize()
        assert driver_bytes(device) == before


def test_a_program_that_never_waits_gets_its_memory_back(allocator, stream):
    for _ in range(20_000):
        allocator.alloc(MIB // 4)[:1].fill(1, stream=stream)
    # The stream's queue bounds what can be pending at about 2,000 blocks.
    assert allocator.stats().peak_reserved < 6_500 * MIB // 4


def test_many_streams(device, allocator):
    with contextlib.ExitStack() as stack:
        streams = [stack.enter_context(device.create_stream()) for _ in range(200)]
        blocks = [allocator.alloc(4096, stream=stream) for stream in streams]
        shared = allocator.alloc(4096)
        addresses = [use_and_drop(*pair) for pair in zip(blocks, streams, strict=True)]
        use_and_drop(shared, *streams)
        again = [allocator.alloc(4096, stream=stream) for stream in streams]
        assert [buffer.ptr for buffer in again] == addresses
        del again
        device.synchronize()
        assert allocator.stats().pending == 0
        assert_consistent(allocator, [])


def test_a_graph_keeps_what_was_allocated_during_capture(device, allocator, stream):
    result = device.zeros(4096, np.uint8)
    use_and_drop(allocator.alloc(4096), stream)
    with stream.capture() as graph:
        scratch = allocator.alloc(16 * MIB, stream=stream)
        place = device.borrow_buffer(scratch.ptr, scratch.nbytes, np.uint8)
        scratch[:4096].fill(6, stream=stream)
        result.copy_from(scratch[:4096], stream=stream)
        del scratch
        allocator.empty_cache()
    with graph:
        later = allocator.alloc(16 * MIB, stream=stream)
        assert not overlap(place, later)
        graph.launch(stream)
        assert (result.numpy() == 6).all()


def test_a_shortage_during_capture_waits_for_the_work_before_it(device, stream):
    with art.CachingAllocator(device, limit=16 * MIB) as allocator, gate(stream) as held:
        use_and_drop(allocator.alloc(12 * MIB), stream)
        with stream.capture() as graph:
            threading.Timer(0.05, held.open).start()
            allocator.alloc(12 * MIB)[:1].fill(1, stream=stream)
            assert held.is_open
        graph.close()


def test_a_callback_may_free_but_not_allocate(allocator, stream):
    held = [allocator.alloc(4096)]
    stream.call(held.clear)
    stream.call(lambda: allocator.alloc(4096))
    with pytest.raises(art.AscendError, match="callback"):
        stream.synchronize()
    assert allocator.stats().blocks == 0
