import pytest
from support.memory import MIB, assert_holds

import ascendrt as art
from ascendrt.testing import gate

PAGE = 65536


@pytest.fixture
def windows(allocator):
    with art.FftsAllocator(allocator, 4) as made:
        yield made


def extent(block):
    return block.addr(0), block.block_size * block.window_size


@pytest.mark.parametrize(("nbytes", "pages"), [(0, 0), (1, 1), (65535, 1), (65536, 1), (65537, 2)])
def test_slots_are_whole_pages(windows, nbytes, pages):
    block = windows.alloc(nbytes)
    assert block.block_size == block.slot(3).nbytes == pages * PAGE


def test_slices_go_round_the_window(windows):
    block = windows.alloc(1024)
    base = block.addr(0)
    assert [block.addr(i) - base for i in range(8)] == [0, 65536, 131072, 196608] * 2
    assert block.slot(2**70 + 1).ptr == base + PAGE
    block.close()
    assert windows.alloc(1024).addr(0) == base


def test_blocks_cut_from_a_larger_one_do_not_overlap(allocator, windows):
    base = windows.alloc(MIB).addr(0)
    blocks = [windows.alloc(PAGE) for _ in range(2)]
    assert_holds(allocator, map(extent, blocks))
    slots = [block.slot(i) for block in blocks for i in range(4)]
    for tag, slot in enumerate(slots):
        slot.fill(tag)
    assert [set(slot.numpy()) for slot in slots] == [{tag} for tag in range(8)]
    del blocks, slots, slot
    assert windows.alloc(MIB).addr(0) == base


def test_a_block_keeps_its_window(windows):
    early = windows.alloc(1)
    windows.window_size = 2
    late = windows.alloc(1)
    assert (early.window_size, early.addr(3) - early.addr(0)) == (4, 3 * PAGE)
    assert (late.window_size, late.addr(3) - late.addr(0)) == (2, PAGE)


def test_page_size(allocator):
    assert art.FftsAllocator(allocator, 2, page_size=4096).alloc(5000).block_size == 8192
    for bad in (0, 16, 5000):
        with pytest.raises(ValueError, match="page_size"):
            art.FftsAllocator(allocator, 2, page_size=bad)


def test_a_batch_is_all_or_nothing(allocator, windows):
    allocator.limit = 32 * MIB
    for bad, error in (
        (6 * MIB, art.OutOfMemoryError),
        (2**62, OverflowError),
        (-1, ValueError),
        ("1", TypeError),
    ):
        with pytest.raises(error):
            windows.alloc_batch([MIB, 2 * MIB, bad])
        assert allocator.stats().blocks == 0
    blocks = windows.alloc_batch(range(0, 20 * 10_000, 10_000))
    assert [block.block_size // PAGE for block in blocks[::6]] == [0, 1, 2, 3]
    assert_holds(allocator, map(extent, blocks))


def test_bad_windows(allocator, windows):
    with pytest.raises(ValueError, match="window_size"):
        art.FftsAllocator(allocator, 0)
    with pytest.raises(ValueError, match="window_size"):
        windows.window_size = 0
    assert windows.window_size == 4
    with pytest.raises(OverflowError, match="window"):
        art.FftsAllocator(allocator, 2**50).alloc(1)
    with pytest.raises(TypeError, match="CachingAllocator"):
        art.FftsAllocator(allocator.device, 4)


def test_work_on_one_slot_keeps_the_whole_block(allocator, windows, stream):
    with gate(stream):
        with windows.alloc(1) as block:
            base = block.addr(0)
            block.slot(3).fill(1, stream=stream)
        windows.recycle()
        assert windows.alloc(1).addr(0) != base
    while not stream.is_done:
        pass
    windows.recycle()
    assert allocator.stats().pending == 0


def test_any_order_of_closing(allocator, windows):
    block = windows.alloc(1)
    slot = block.slot(1)
    allocator.close()
    with pytest.raises(ValueError, match="CachingAllocator is closed"):
        windows.alloc(1)
    windows.close()
    block.close()
    for call in (lambda: windows.alloc(1), windows.recycle, lambda: block.addr(0)):
        with pytest.raises(ValueError, match="closed"):
            call()
    slot.fill(4)
    assert set(slot.numpy()) == {4}
