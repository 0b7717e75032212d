import numpy as np
from support.memory import MIB

from ascendrt.testing import gate


def test_pinned_memory_is_pooled(device):
    stats = device.allocator.pinned_stats
    address = device.pinned(5000, np.uint8).ctypes.data
    before = stats()
    array = device.pinned(5000, np.uint8)
    assert array.ctypes.data == address
    assert (stats().driver_calls, stats().blocks) == (before.driver_calls, before.blocks + 1)


def test_a_dropped_source_is_not_reused_before_its_copy(device, stream):
    target = device.alloc(5000)
    with gate(stream):
        source = device.pinned(5000, np.uint8)
        source[:] = 1
        target.copy_from(source, stream=stream)
        del source
        device.pinned(5000, np.uint8)[:] = 2
    assert (target.numpy() == 1).all()


def test_the_cache_is_bounded_and_can_be_emptied(device, stream):
    stats = device.allocator.pinned_stats
    device.allocator.empty_cache()
    before = stats().reserved
    arrays = [device.pinned(100 * MIB, np.uint8) for _ in range(5)]
    calls = stats().driver_calls
    del arrays
    assert stats().driver_calls == calls
    stream.synchronize()
    assert 100 * MIB < stats().reserved - before <= 256 * MIB
    device.allocator.empty_cache()
    assert stats().reserved == before


def test_queued_typed_fills_keep_the_pool_flat(device, stream):
    buffer = device.empty(16, np.float32)
    device.allocator.empty_cache()
    before = device.allocator.pinned_stats().reserved
    for _ in range(150_000):
        buffer.fill(1.5, stream=stream)
    assert device.allocator.pinned_stats().reserved - before <= 6 * MIB
