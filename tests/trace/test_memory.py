"""Allocations, leaks and peaks."""

import sys

import numpy as np
import pytest

import ascendrt as art
from ascendrt import acl
from ascendrt.testing import gate

MIB = 1 << 20


def driver_alloc(nbytes):
    return acl.aclrtMalloc(nbytes, acl.aclrtMemMallocPolicy.ACL_MEM_MALLOC_HUGE_FIRST)


def test_pool_and_driver_blocks_are_told_from_the_pools_pages(device):
    with art.CachingAllocator(device) as pool, art.trace() as trace:
        with pool.alloc(1000) as buffer:
            pointer = buffer.ptr
        address = driver_alloc(77)
        acl.aclrtFree(address)
    seen = [(event.kind, event.name, event.nbytes, event.address) for event in trace.events]
    assert [entry for entry in seen if entry[1] != "library"] == [
        ("alloc", "pool", 1000, pointer),
        ("free", "pool", 1000, pointer),
        ("alloc", "driver", 77, address),
        ("free", "driver", 77, address),
    ]
    assert seen[0][:2] == ("alloc", "library")
    assert {event.device for event in trace.events} == {0}
    assert trace.leaks() == []
    assert trace.peak_memory().nbytes == 1000


def test_leaks_say_where_and_in_which_range(device, stream):
    earlier = device.alloc(5)
    with art.trace(stacks=True) as trace:
        earlier.close()
        device.alloc(6)
        with trace.range("model"), trace.range("layer"):
            kept, line = device.alloc(4096, stream=stream), sys._getframe().f_lineno
        host = device.pinned(300, np.uint8)
        address = driver_alloc(123)
        with gate(stream):
            pass
    acl.aclrtFree(address)
    pooled, pinned, raw = trace.leaks()
    assert (pooled.address, pooled.nbytes, pooled.device) == (kept.ptr, 4096, 0)
    assert (pooled.where, pooled.ranges) == (f"{__file__}:{line}", ("model", "layer"))
    assert (pinned.address, pinned.device, pinned.ranges) == (host.ctypes.data, None, ())
    assert (raw.address, raw.pooled, raw.stack[1].line) == (address, False, line + 2)
    assert "Live at the end: 4.4 KiB in 3 blocks" in trace.summary()


def test_refused_calls_change_nothing(device):
    with art.trace() as trace:
        with pytest.raises(art.OutOfMemoryError):
            driver_alloc(1 << 50)
        address = driver_alloc(64)
        with pytest.raises(art.AscendError):
            acl.aclrtFreeHost(address)
        assert [leak.address for leak in trace.leaks()] == [address]
        acl.aclrtFree(address)
        with pytest.raises(art.AscendError):
            acl.aclrtFree(address)
    assert [event.result for event in trace.events] == [207001, 0, 107000, 0, 107000]
    assert (trace.leaks(), trace.peak_memory().nbytes) == ([], 64)


def test_leaks_between_steps(device):
    history = []
    with art.trace() as trace:
        weights = device.alloc(1)
        trace.step()
        with pytest.raises(ValueError, match="need 3 step"):
            trace.leaks(between_steps=True)
        for step in range(1, 5):
            device.alloc(2)
            state = device.alloc(3)  # lives into the next step, and no further
            history.append(device.alloc(100 + step))
            trace.step()
        del weights, state
        history.clear()
    assert trace.leaks() == []
    found = [(leak.step, leak.nbytes) for leak in trace.leaks(between_steps=True)]
    assert found == [(1, 101), (2, 102), (3, 103)]
    assert "Leaks between steps: 306 B in 3 blocks" in trace.summary()


def test_the_peak_and_what_made_it_up(device):
    other = art.Device(1)
    with art.trace() as trace:
        small, large = device.alloc(MIB), device.alloc(3 * MIB)
        small.close()
        middle, far = device.alloc(2 * MIB), other.alloc(100)
        host = device.pinned(50 * MIB, np.uint8)
        del large, middle, far, host
        device.alloc(4 * MIB)
    peak = trace.peak_memory()
    assert peak.nbytes == 5 * MIB + 100
    assert [block.nbytes for block in peak.blocks] == [3 * MIB, 2 * MIB, 100]
    assert peak.time_ns == peak.blocks[-1].allocated_ns
    assert trace.peak_memory(device).nbytes == trace.peak_memory(0).nbytes == 5 * MIB
    assert trace.peak_memory(other).nbytes == 100
    assert trace.peak_memory(pinned=True).nbytes == 50 * MIB
    with pytest.raises(TypeError):
        trace.peak_memory("npu:0")


def test_blocks_count_once_with_the_cache_off(run_python):
    code = """
        import ascendrt as art
        with art.trace() as trace:
            device = art.Device(0)
            kept = device.alloc(1000)
            device.alloc(24)
        assert [leak.nbytes for leak in trace.leaks()] == [1000], trace.events
        assert trace.peak_memory().nbytes == 1024
    """
    run_python(code, env={"ASCENDRT_NO_CACHE": "1"})
