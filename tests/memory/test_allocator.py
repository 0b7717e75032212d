import gc
import linecache
import pickle
import random
import threading

import numpy as np
import pytest
from support.memory import MIB, assert_consistent, driver_bytes, overlap

import ascendrt as art


@pytest.mark.parametrize(
    ("nbytes", "allocated"), [(1, 512), (480, 512), (481, 1024), (512, 1024), (MIB, MIB + 512)]
)
def test_blocks_are_padded_and_aligned(allocator, nbytes, allocated):
    first, second = allocator.alloc(nbytes), allocator.alloc(nbytes)
    assert first.ptr % 512 == second.ptr % 512 == 0
    assert second.ptr - first.ptr == allocated
    stats = allocator.stats()
    assert (stats.requested, stats.allocated, stats.blocks) == (2 * nbytes, 2 * allocated, 2)


def test_size_zero_is_an_empty_buffer(allocator):
    empty = allocator.alloc(0)
    assert (empty.nbytes, empty.ptr, empty.numpy().shape) == (0, 0, (0,))
    assert not any(allocator.stats().values())


@pytest.mark.parametrize("nbytes", [4096, 4816896])
def test_a_repeated_request_gets_the_same_block_without_the_driver(allocator, nbytes):
    address = allocator.alloc(nbytes).ptr
    calls = allocator.stats().driver_calls
    assert {allocator.alloc(nbytes).ptr for _ in range(100)} == {address}
    assert allocator.stats().driver_calls == calls


def test_a_view_keeps_its_block(allocator):
    view = allocator.alloc(4096)[1024:]
    assert not overlap(view, allocator.alloc(4096))


def test_holes_split_and_merge(allocator):
    base = allocator.alloc(16 * MIB - 32).ptr
    first, second = allocator.alloc(2 * MIB - 32), allocator.alloc(4 * MIB - 32)
    assert (first.ptr, second.ptr) == (base, base + 2 * MIB)
    first.close()
    assert allocator.stats().largest_free == 10 * MIB
    second.close()
    assert allocator.stats().largest_free == allocator.stats().reserved == 16 * MIB


def test_the_tightest_hole_is_taken(allocator):
    blocks = [allocator.alloc(size) for size in (9000, 1, 5000, 1, 7000, 1)]
    addresses = [block.ptr for block in blocks]
    del blocks[::2]
    assert allocator.alloc(6000).ptr == addresses[4]


def test_free_pages_are_remapped_instead_of_growing(allocator):
    blocks = [allocator.alloc(32 * MIB - 32) for _ in range(8)]
    for tag, block in enumerate(blocks):
        block[-64:].fill(tag)
    del blocks[::2], block
    large = allocator.alloc(128 * MIB - 32)
    stats = allocator.stats()
    assert (stats.remaps, stats.peak_reserved) == (1, 256 * MIB)
    large[:64].fill(99)
    large[-64:].fill(99)
    assert [block[-64:].numpy()[0] for block in blocks] == [1, 3, 5, 7]
    assert_consistent(allocator, [large, *blocks])


def test_slack_is_spent_before_anything_is_remapped(device):
    with art.CachingAllocator(device, slack=1.0) as allocator:
        blocks = [allocator.alloc(32 * MIB) for _ in range(8)]
        del blocks[::2]
        allocator.alloc(128 * MIB)
        assert allocator.stats().remaps == 0


def test_only_empty_cache_gives_pages_back(device, allocator):
    before = driver_bytes(device)
    kept, dropped = allocator.alloc(100), allocator.alloc(64 * MIB)
    calls = allocator.stats().driver_calls
    dropped.close()
    assert allocator.stats().driver_calls == calls
    assert driver_bytes(device) - before == allocator.stats().reserved == 68 * MIB
    allocator.empty_cache()
    assert driver_bytes(device) - before == allocator.stats().reserved == 2 * MIB
    kept.close()
    allocator.empty_cache()
    assert driver_bytes(device) == before


def test_stats_are_a_read_only_record(allocator):
    allocator.alloc(10_000)
    stats = allocator.stats()
    assert stats["peak_requested"] == stats.peak_requested == 10_000
    assert set(stats) == set(art.MemoryStats.__annotations__)
    assert pickle.loads(pickle.dumps(stats)) == stats
    with pytest.raises(AttributeError):
        stats.requested = 1
    allocator.reset_peaks()
    assert allocator.stats().peak_requested == 0


def test_snapshot_has_the_viewers_schema(device, allocator, stream):
    blocks = [allocator.alloc(size) for size in (100, 200, 3 * MIB)]
    with art.testing.gate(stream):
        blocks.pop(1).fill(1, stream=stream)
        snapshot = pickle.loads(pickle.dumps(allocator.snapshot(), protocol=4))
        assert_consistent(allocator, blocks)
    assert snapshot["device_traces"] == [[]] * art.device_count()
    (small,) = (entry for entry in snapshot["segments"] if entry["segment_type"] == "small")
    assert [(block["state"], block["size"]) for block in small.pop("blocks")] == [
        ("active_allocated", 512),
        ("active_pending_free", 512),
        ("inactive", 2 * MIB - 1024),
    ]
    assert small == {
        "device": device.index,
        "address": blocks[0].ptr,
        "total_size": 2 * MIB,
        "allocated_size": 512,
        "active_size": 1024,
        "requested_size": 100,
        "stream": 0,
        "segment_type": "small",
        "segment_pool_id": (0, 0),
        "is_expandable": True,
        "frames": [],
    }


def test_snapshot_names_the_line_while_stacks_are_recorded(allocator):
    with art.trace(stacks=True):
        _kept = allocator.alloc(100)
    (segment,) = allocator.snapshot()["segments"]
    frame = segment["blocks"][0]["frames"][0]
    assert frame["filename"] == __file__
    assert "allocator.alloc(100)" in linecache.getline(__file__, frame["line"])


@pytest.mark.parametrize(
    ("nbytes", "error"),
    [
        (-1, ValueError),
        (1.5, TypeError),
        (2**63 - 1, OverflowError),
        (2**64 - 1, OverflowError),
        (2**60, art.OutOfMemoryError),
    ],
)
def test_a_bad_size_leaves_the_allocator_whole(allocator, nbytes, error):
    kept = allocator.alloc(100)
    with pytest.raises(error):
        allocator.alloc(nbytes)
    assert_consistent(allocator, [kept, allocator.alloc(100)])


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"limit": -1}, ValueError),
        ({"limit": "1G"}, TypeError),
        ({"slack": -0.1}, ValueError),
        ({"slack": float("nan")}, ValueError),
        ({"slack": None}, TypeError),
    ],
)
def test_bad_options(device, options, error):
    with pytest.raises(error, match=next(iter(options))):
        art.CachingAllocator(device, **options)


def test_a_stream_of_another_device_is_refused(allocator):
    with art.Device(1).create_stream() as foreign, pytest.raises(ValueError, match="device"):
        allocator.alloc(100, stream=foreign)


@pytest.mark.parametrize("closes", [True, False])
def test_buffers_outlive_their_allocator(device, stream, closes):
    before = driver_bytes(device)
    allocator = art.CachingAllocator(device.index)
    buffer = allocator.alloc(100)
    allocator.alloc(32 * MIB)
    if closes:
        allocator.close()
        allocator.close()
        with pytest.raises(ValueError, match="closed"):
            allocator.alloc(1)
    del allocator
    gc.collect()
    assert driver_bytes(device) - before == 2 * MIB
    buffer.fill(3)
    assert (buffer.numpy() == 3).all()
    buffer.close()
    assert driver_bytes(device) == before


def test_a_closed_allocator_keeps_memory_for_queued_work(device, stream):
    result = device.zeros(100, np.uint8)
    with art.testing.gate(stream):
        before = driver_bytes(device)
        with art.CachingAllocator(device) as allocator, allocator.alloc(100) as buffer:
            buffer.fill(5, stream=stream)
            result.copy_from(buffer, stream=stream)
        assert driver_bytes(device) - before == 2 * MIB
    stream.synchronize()
    assert (result.numpy() == 5).all()
    assert driver_bytes(device) == before


def test_closing_the_devices_own_allocator_only_empties_it(device):
    assert device.allocator is device.allocator
    device.alloc(64 * MIB)
    with device.allocator as allocator:
        pass
    assert allocator.stats().largest_free < 4 * MIB
    assert device.alloc(100).nbytes == 100


def test_threads_share_an_allocator(device, allocator):
    wrong = []

    def work(tag):
        draw = random.Random(tag)
        with device.create_stream() as stream:
            held = []
            for step in range(300):
                buffer = allocator.alloc(int(2 ** draw.uniform(6, 24)), stream=stream)
                buffer[-64:].fill(tag, stream=stream)
                held.append(buffer)
                if len(held) > 5:
                    wrong.extend(set(held.pop(draw.randrange(5))[-64:].numpy()) - {tag})
                if step % 100 == 0:
                    allocator.empty_cache()

    threads = [threading.Thread(target=work, args=(tag,)) for tag in range(1, 5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert not wrong
    allocator.empty_cache()
    assert allocator.stats().reserved == 0


def test_no_cache_frees_each_block_once_its_work_is_done(run_python):
    run_python(
        """
        import ascendrt as art
        device = art.Device(0)
        stream, stats = device.create_stream(), device.allocator.stats
        first, second = device.alloc(1000), device.alloc(1000)
        assert (stats().reserved, stats().driver_calls, first.ptr % 512) == (3072, 2, 0)
        first.close()
        assert stats().reserved == 1536
        with art.testing.gate(stream):
            second.fill(1, stream=stream)
            address = second.ptr
            second.close()
            assert stats().pending == stats().reserved == 1536
            assert device.alloc(1000, stream=stream).ptr != address
        stream.synchronize()
        assert stats().reserved == 0
        device.pinned(100, "u1")
        assert device.allocator.pinned_stats().reserved == 0
        """,
        env={"ASCENDRT_NO_CACHE": "1"},
    )
