import json
import pickle
import threading

import pytest
from support.memory import MIB, assert_consistent

import ascendrt as art
from ascendrt.testing import gate


@pytest.fixture
def limited(device):
    with art.CachingAllocator(device, limit=32 * MIB) as made:
        yield made


def test_a_request_over_the_limit_changes_nothing(limited):
    limited.alloc(8 * MIB)
    reserved = limited.stats().reserved
    with pytest.raises(art.OutOfMemoryError, match="over the allocator's limit") as caught:
        limited.alloc(32 * MIB)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.requested, error.limit, error.cached) == (32 * MIB, 32 * MIB, reserved)
    assert limited.stats().reserved == reserved
    assert limited.alloc(32 * MIB - 32).nbytes == 32 * MIB - 32


def test_a_limit_of_less_than_a_page_can_be_used_up(device):
    with art.CachingAllocator(device, limit=4096) as allocator:
        blocks = [allocator.alloc(992) for _ in range(4)]
        with pytest.raises(art.OutOfMemoryError, match="live blocks"):
            allocator.alloc(1)
        assert_consistent(allocator, blocks)
        assert allocator.stats().peak_reserved == 4096


def test_room_of_less_than_a_page_is_used_before_any_wait(device, stream):
    with art.CachingAllocator(device, limit=MIB) as allocator, gate(stream):
        allocator.alloc(4096).fill(1, stream=stream)
        assert allocator.alloc(4096).nbytes == 4096


def test_lowering_the_limit_releases_the_cache(allocator):
    assert allocator.limit is None
    allocator.alloc(64 * MIB)
    allocator.limit = 16 * MIB
    assert (allocator.limit, allocator.stats().reserved) == (16 * MIB, 0)
    with pytest.raises(art.OutOfMemoryError):
        allocator.alloc(20 * MIB)
    allocator.limit = None
    assert allocator.alloc(20 * MIB).nbytes == 20 * MIB


def test_small_blocks_may_use_what_large_ones_leave(limited):
    large = limited.alloc(31 * MIB)
    assert_consistent(limited, [large, limited.alloc(MIB // 2)])


def test_a_shortage_waits_only_for_a_stream_that_it_needs(limited, stream, other):
    with gate(stream), gate(other) as held:
        for user in (stream, other):
            limited.alloc(14 * MIB)[:1].fill(1, stream=user)
        threading.Timer(0.05, held.open).start()
        limited.alloc(14 * MIB)
        assert held.is_open
        assert not stream.is_done
    assert limited.stats().shortages == 1
    assert limited.stats().peak_reserved <= 32 * MIB


def test_a_hopeless_request_does_not_wait(limited, stream):
    kept = limited.alloc(16 * MIB)
    with gate(stream):
        limited.alloc(8 * MIB - 32)[:1].fill(1, stream=stream)
        with pytest.raises(art.OutOfMemoryError, match="live blocks") as caught:
            limited.alloc(20 * MIB)
    assert (caught.value.live, caught.value.pending) == (kept.nbytes + 512, 8 * MIB)


def test_a_fault_met_by_the_allocators_wait_is_kept(limited, stream, load_kernels):
    source = """#include "kernel_operator.h"
    extern "C" __global__ __aicore__ void trap(GM_ADDR data) { AscendC::Trap(); }"""
    with load_kernels(source) as module, gate(stream) as held:
        module.kernel("trap").launch(stream, 1, limited.alloc(20 * MIB))
        threading.Timer(0.02, held.open).start()
        limited.alloc(20 * MIB)
    with pytest.raises(art.KernelError):
        stream.synchronize()


def test_garbage_is_collected_before_giving_up(limited):
    cycle = [limited.alloc(20 * MIB)]
    cycle.append(cycle)
    del cycle
    assert limited.alloc(20 * MIB).nbytes == 20 * MIB


RUN_OUT = """
import json
import ascendrt as art

MIB = 1 << 20
device = art.Device(0)
errors = {}

def run_out(name, nbytes):
    try:
        device.alloc(nbytes)
    except art.OutOfMemoryError as error:
        errors[name] = {**vars(error), "text": str(error)}

def fill(nbytes):
    blocks = []
    try:
        while True:
            blocks.append(device.alloc(nbytes))
    except art.OutOfMemoryError:
        return blocks

blocks = fill(MIB // 2 - 32)
run_out("live", 8 * MIB)
del blocks[::2]
run_out("fragmented", 8 * MIB)
del blocks
device.allocator.empty_cache()
with device.create_stream():  # the raw layer needs a bound thread
    raw = art.acl.aclrtMalloc(100 * MIB, 0)
    run_out("elsewhere", 64 * MIB)
    art.acl.aclrtFree(raw)

# Holes of whole pages are no obstacle, nor is another allocator's cache.
blocks = fill(8 * MIB)
del blocks[::2]
device.alloc(32 * MIB).fill(1)
del blocks
art.CachingAllocator(device).alloc(120 * MIB)
print(json.dumps(errors))
"""


def test_the_ways_of_running_out_are_told_apart(run_python):
    errors = json.loads(run_python(RUN_OUT, env={"ASCENDRT_HOST_MEMORY": "128M"}).stdout)
    live, fragmented, elsewhere = errors["live"], errors["fragmented"], errors["elsewhere"]
    assert {error["code"] for error in errors.values()} == {207001}

    assert "live blocks take up" in live["text"]
    assert live["requested"] == 8 * MIB
    assert live["live"] > 125 * MIB > MIB > live["cached"]

    assert "fragmented" in fragmented["text"]
    assert fragmented["cached"] > 60 * MIB
    assert fragmented["largest_free"] == MIB // 2

    assert "outside this allocator" in elsewhere["text"]
    assert elsewhere["held_elsewhere"] >= 100 * MIB
    assert elsewhere["live"] == elsewhere["cached"] == elsewhere["pending"] == 0
