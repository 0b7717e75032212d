import numpy as np
import pytest
from support.kernels import build_kernels
from support.memory import MIB, overlap

import ascendrt as art
from ascendrt._memory import l2_cache as _l2_cache
from ascendrt.testing import gate


@pytest.fixture
def arena(device, stream):
    with art.DeviceArena(device, stream) as made:
        yield made


def test_arguments_are_packed_on_64_bytes(device, arena):
    before = device.allocator.stats().requested
    buffers = arena.arguments([100, 0, 64, 65])
    base = buffers[0].ptr
    assert [buffer.ptr for buffer in buffers] == [base, 0, base + 128, base + 192]
    assert [buffer.nbytes for buffer in buffers] == [100, 0, 64, 65]
    assert device.allocator.stats().requested - before == 320
    assert arena.arguments([320])[0].ptr == base


def test_an_empty_layout_needs_no_memory(device, arena):
    before = device.allocator.stats().blocks
    assert arena.arguments([]) == []
    assert [buffer.nbytes for buffer in (*arena.arguments([0, 0]), arena.workspace(0))] == [0, 0, 0]
    assert device.allocator.stats().blocks == before


@pytest.mark.parametrize("later", [[64], [MIB]], ids=["fits", "grows"])
def test_an_earlier_layout_is_stale(arena, stream, later):
    (buffer,) = arena.arguments([256])
    view = buffer.view(np.float32)[4:]
    arena.arguments(later)
    for stale in (buffer, view):
        for use in (stale.numpy, lambda s=stale: s.ptr, lambda s=stale: arena.write(s, b"1")):
            with pytest.raises(ValueError, match="earlier layout"):
                use()


def test_a_stale_buffer_does_not_keep_its_slab(device, arena):
    before = device.allocator.stats().requested
    buffers = [arena.arguments([size * MIB]) for size in (1, 2, 3)]
    assert device.allocator.stats().requested - before == buffers[-1][0].nbytes


def test_the_workspace_lasts_until_it_grows_or_is_freed(arena):
    first = arena.workspace(4096)
    arena.arguments([MIB])
    assert arena.workspace(100).ptr == first.ptr
    second = arena.workspace(8192)
    with pytest.raises(ValueError, match="grown"):
        first.numpy()
    arena.free_workspace()
    arena.free_workspace()
    with pytest.raises(ValueError, match="freed"):
        second.numpy()


def test_queued_work_keeps_its_workspace_through_growth(device, arena, stream):
    result = device.alloc(1024)
    with gate(stream):
        small = arena.workspace(1024)
        place = device.borrow_buffer(small.ptr, 1024, np.uint8)
        place.fill(1, stream=stream)  # as through a raw address, which the slab does not see
        result.copy_from(place, stream=stream)
        assert not overlap(arena.workspace(8 * MIB), place)
        assert not overlap(device.alloc(1024), place)
    assert (result.numpy() == 1).all()


def test_alternating_workspaces_need_no_driver_calls(device, arena, stream):
    sizes = [0, 1024, 8 * MIB]
    for size in sizes:
        arena.workspace(size)
    calls = device.allocator.stats().driver_calls
    for step in range(10_000):
        arena.workspace(sizes[step % 3])[:8].fill(1, stream=stream)
    assert device.allocator.stats().driver_calls == calls


def test_a_new_layout_follows_another_streams_use_of_the_old(device, arena, stream, other):
    result = device.alloc(64)
    (old,) = arena.arguments([64])
    old.fill(1)
    with gate(other):
        result.copy_from(old, stream=other)
        arena.arguments([64])[0].fill(2, stream=stream)
        assert not stream.is_done
    assert (result.numpy() == 1).all()


def test_write_stays_inside_its_buffer(device, arena):
    first, second = arena.arguments([100, 64])
    arena.write(second, bytes(range(64)))
    arena.write(first, np.arange(50, dtype=np.uint16))
    arena.write(first.view(np.uint16), np.arange(100, 110, dtype=np.uint16)[::2])
    with pytest.raises(ValueError, match="101 bytes"):
        arena.write(first, bytes(101))
    with pytest.raises(ValueError, match="not from this arena"):
        arena.write(device.alloc(100), b"1")
    with pytest.raises(TypeError, match="data"):
        arena.write(first, "text")
    assert list(first.view(np.uint16).numpy()) == [100, 102, 104, 106, 108, *range(5, 50)]
    assert list(second.numpy()) == list(range(64))


@pytest.mark.parametrize(
    ("sizes", "error"),
    [
        ([1, -1], ValueError),
        ([2**64 - 1], OverflowError),
        ([2**62] * 4, OverflowError),
        ([101 << 30], art.OutOfMemoryError),
        (64, TypeError),
    ],
)
def test_a_bad_layout_leaves_the_present_one(arena, sizes, error):
    (buffer,) = arena.arguments([4])
    arena.write(buffer, b"kept")
    with pytest.raises(error):
        arena.arguments(sizes)
    assert buffer.numpy().tobytes() == b"kept"


def test_the_workspace_makes_way_for_the_arguments(device, arena):
    workspace = arena.workspace(64 * MIB)
    device.allocator.limit = device.allocator.stats().allocated + 32 * MIB
    try:
        assert arena.arguments([64 * MIB])[0].nbytes == 64 * MIB
    finally:
        device.allocator.limit = None
    with pytest.raises(ValueError, match="to fit the arguments"):
        workspace.numpy()


def test_closing(device):
    with art.DeviceArena(device.index) as arena:
        buffer = arena.workspace(64)
        assert arena.ffts_address == device.ffts_address != 0
    for use in (buffer.numpy, lambda: arena.arguments([1]), lambda: arena.stream.handle):
        with pytest.raises(ValueError, match="closed"):
            use()


def test_clearing_l2_reads_copies_and_prefetches(run_python, cann):
    run_python(
        """
        import sys
        from support.standin import Control
        import ascendrt as art
        from ascendrt._memory import l2_cache as _l2_cache

        _l2_cache.build_reader = lambda device: device.load(sys.argv[1])
        control, device = Control(), art.Device(0)
        chip = device.properties
        arena = art.DeviceArena(device)
        for blocks in (None, 100):
            control.forget()
            arena.clear_l2_cache(blocks)
            words = ("LaunchKernel", "MemcpyAsync", "CmoAsync")
            launch, copy, prefetch = (c for c in control.calls() if any(w in c.name for w in words))
            assert launch.arguments[1] == (blocks or chip.cube_cores)
            assert copy.arguments[3] == prefetch.arguments[1] == chip.l2_bytes
            assert len({copy.arguments[0], copy.arguments[2], prefetch.arguments[0]}) == 3
        """,
        build_kernels(_l2_cache.READER_SOURCE),
        env=cann.env,
    )


@pytest.mark.host_only
def test_the_l2_reader_covers_its_buffer(device, stream):
    with art.CachingAllocator(device) as allocator, _l2_cache.build_reader(device) as module:
        page = allocator.alloc(2 * MIB - 32)
        page.fill(0)
        reader = module.kernel("l2_read")
        reader.launch(stream, 7, page, MIB // 512)
        stream.synchronize()
        reader.launch(stream, 7, page, 2 * MIB // 512 + 1)  # one piece into unmapped addresses
        with pytest.raises((art.KernelError, art.CheckError)):
            stream.synchronize()


@pytest.mark.host_only
def test_a_new_layout_is_clean_under_the_checker_when_another_stream_is_done(run_python):
    code = """
        import ascendrt as art
        device = art.Device(0)
        other = device.create_stream()
        with art.DeviceArena(device) as arena:
            for turn in range(200):
                (buffer,) = arena.arguments([64])
                buffer.fill(1, stream=arena.stream)
                other.wait(arena.stream)
                buffer.fill(2, stream=other)
                device.allocator.alloc(64, stream=other).fill(3, stream=other)
                while device.allocator.stats().pending:  # learns that `other` is done, by polls
                    device.allocator.empty_cache()
        device.synchronize()
    """
    assert not run_python(code, env={"ASCENDRT_CHECK": "1"}).stderr
