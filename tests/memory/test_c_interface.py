import ctypes
import inspect

import numpy as np
import pytest
from support.memory import MIB

import ascendrt as art


def open_library(path):
    library = ctypes.CDLL(path)
    request = [ctypes.c_size_t, ctypes.c_int, ctypes.c_void_p]
    library.ascendrtAllocate.argtypes = request
    library.ascendrtAllocate.restype = ctypes.c_void_p
    library.ascendrtFree.argtypes = [ctypes.c_void_p, *request]
    library.ascendrtFree.restype = None
    library.ascendrtAllocatedBytes.restype = ctypes.c_size_t
    library.ascendrtReservedBytes.restype = ctypes.c_size_t
    library.ascendrtAllocatorError.restype = ctypes.c_char_p
    return library


@pytest.fixture
def library():
    library = open_library(art.allocator_library_path())
    yield library
    assert library.ascendrtEmptyCache(0) == 0
    assert library.ascendrtReservedBytes(0) == 0


def test_a_block_is_reused_only_on_its_stream(library, device, stream, other):
    first = library.ascendrtAllocate(4096, 0, stream)
    assert first % 512 == 0
    assert library.ascendrtAllocatedBytes(0) == 4608
    library.ascendrtFree(first, 4096, 0, stream)
    device.synchronize()
    for user, same in ((other, False), (None, False), (stream, True)):
        block = library.ascendrtAllocate(4096, 0, user)
        assert (block == first) == same
        library.ascendrtFree(block, 4096, 0, user)


def test_work_submitted_after_the_free_still_has_its_pages(library, device, stream):
    blocks = [library.ascendrtAllocate(32 * MIB, 0, stream) for _ in range(4)]
    for block in blocks[::2]:
        library.ascendrtFree(block, 32 * MIB, 0, stream)
    large = library.ascendrtAllocate(64 * MIB, 0, stream)
    assert library.ascendrtAllocate(2**50, 0, stream) is None
    device.allocator.empty_cache()
    for block in blocks[::2]:
        late = device.borrow_buffer(block + 16 * MIB, 64, np.uint8)
        late.fill(3, stream=stream)
        assert set(late.numpy()) == {3}
    for block in (*blocks[1::2], large):
        library.ascendrtFree(block, 0, 0, stream)


def test_size_zero_is_null_and_no_error(library):
    assert library.ascendrtAllocate(0, 0, None) is None
    library.ascendrtFree(None, 0, 0, None)
    assert library.ascendrtAllocatorError() is None


def test_a_bad_free_is_reported_and_ignored(library, device, capfd):
    kept, freed = (library.ascendrtAllocate(100, 0, None) for _ in range(2))
    library.ascendrtFree(freed, 100, 0, None)
    for pointer, index in ((freed, 0), (kept + 32, 0), (device.alloc(100).ptr, 0), (kept, 1)):
        library.ascendrtFree(pointer, 100, index, None)
        assert b"not a live block" in library.ascendrtAllocatorError()
        assert f"ascendrtFree: {pointer:#x}" in capfd.readouterr().err
        assert library.ascendrtAllocatedBytes(0) == 512
    library.ascendrtFree(kept, 100, 0, None)
    assert library.ascendrtAllocatorError() is None


@pytest.mark.parametrize(
    ("size", "index", "text"),
    [(2**64 - 1, 0, b"overflow"), (2**50, 0, b"more than the device"), (1, 99, b"device 99")],
)
def test_a_failed_allocation_says_why(library, size, index, text):
    assert library.ascendrtAllocate(size, index, None) is None
    assert text in library.ascendrtAllocatorError()


def test_the_library_needs_no_python_package(run_python):
    code = f"""import ctypes, sys
{inspect.getsource(open_library)}
assert open_library(sys.argv[1]).ascendrtAllocate(100, 0, None)
assert "ascendrt" not in sys.modules"""
    run_python(code, art.allocator_library_path())
