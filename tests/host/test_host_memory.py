import ctypes
import mmap

import numpy as np
import pytest
from support.host_library import D2H, H2D, INVALID, MIB, STALE, words

PAGE = 2 * MIB


@pytest.mark.parametrize(
    ("call", "size", "taken"),
    [
        ("aclrtMalloc", 1, 64),
        ("aclrtMalloc", 32, 64),
        ("aclrtMalloc", 33, 96),
        ("aclrtMallocAlign32", 33, 64),
    ],
)
def test_an_allocation_ends_after_its_padding(host, call, size, taken):
    before = host.free_memory()
    address = host.make(call, ..., size, 0)
    assert address % 64 == 0
    assert before - host.free_memory() == taken
    assert host.aclrtMemset(address, 1000, 0, taken) == 0
    assert host.aclrtMemset(address, 1000, 0, taken + 1) == INVALID
    assert "pass the end of their allocation by 1" in host.text()
    host.ok("aclrtFree", address)
    assert host.free_memory() == before


@pytest.mark.parametrize("size", [64, 4 * MIB])
def test_freed_and_wild_pointers_are_errors(host, size):
    live, freed = host.malloc(64), host.malloc(size)
    host.ok("aclrtFree", freed)
    read_only = mmap.mmap(-1, 4096, prot=mmap.PROT_READ)
    for bad in (freed, 0x1000, 2**64 - 4, np.frombuffer(read_only).ctypes.data):
        assert host.aclrtMemcpy(bad, 8, live, 8, D2H) == INVALID
        assert host.aclrtMemcpyAsync(bad, 8, live, 8, D2H, 0) == INVALID
        assert host.aclrtMemset(bad, 8, 0, 8) == INVALID
        assert host.aclrtValueWait(bad, 1, 0, 0) == INVALID
    assert host.aclrtGetDevice(0x1000) == INVALID
    host.ok("aclrtFree", live)


def test_memory_freed_under_queued_work_fails_the_stream(host):
    gate, target = host.malloc(8), host.malloc(MIB)
    host.write(gate, 0)
    host.ok("aclrtValueWait", gate, 1, 1, 0)
    host.ok("aclrtMemsetAsync", target, MIB, 0, MIB, 0)
    host.ok("aclrtFree", target)
    host.write(gate, 1)
    assert host.aclrtSynchronizeStream(0) == 507013
    host.ok("aclrtFree", gate)


def test_host_memory_is_filled_at_once_and_its_stores_release_a_wait(host):
    pinned = host.make("aclrtMallocHost", ..., 16)
    view = (ctypes.c_uint64 * 2).from_address(pinned)
    view[:] = 0, 0
    host.ok("aclrtValueWait", pinned, 5, 1, 0)
    host.ok("aclrtMemsetAsync", pinned + 8, 1, 0x1FF, 1, 0)
    assert view[1] == 0xFF
    assert host.aclrtSynchronizeStreamWithTimeout(0, 20) == 507046
    view[0] = 5
    host.ok("aclrtSynchronizeStreamWithTimeout", 0, 30_000)
    host.ok("aclrtFreeHost", pinned)


def test_a_2d_copy_keeps_to_its_pitches(host):
    source, result = np.arange(24, dtype=np.uint8).reshape(4, 6), np.zeros((4, 5), np.uint8)
    device = host.malloc(32)
    host.ok("aclrtMemcpy2d", device, 8, source.ctypes.data, 6, 3, 4, H2D)
    host.ok("aclrtMemcpy2dAsync", result.ctypes.data, 5, device, 8, 3, 4, D2H, 0)
    np.testing.assert_array_equal(result, np.pad(source[:, :3], ((0, 0), (0, 2))))
    assert host.aclrtMemcpy2d(device, 2**63, source.ctypes.data, 6, 3, 3, H2D) == INVALID
    host.ok("aclrtFree", device)


def test_physical_memory_keeps_its_contents_and_lives_while_mapped(host):
    before = host.free_memory()
    base, first, second = host.reserve(3 * PAGE), host.physical(PAGE), host.physical(1)
    assert before - host.free_memory() == 2 * PAGE
    host.ok("aclrtMapMem", base, PAGE, 0, first, 0)
    assert host.aclrtMapMem(base, PAGE, 0, second, 0) == INVALID
    assert host.aclrtMapMem(base + 3 * PAGE, PAGE, 0, second, 0) == INVALID
    assert host.aclrtMemset(base + PAGE - 4, 8, 1, 8) == INVALID
    host.ok("aclrtMapMem", base + PAGE, PAGE, 0, second, 0)
    host.write(base + PAGE - 4, 0x1122334455667788)
    host.ok("aclrtUnmapMem", base + PAGE)
    host.ok("aclrtMapMem", base + 2 * PAGE, PAGE, 0, second, 0)
    host.ok("aclrtFreePhysical", second)
    assert host.read(base + 2 * PAGE) == 0x11223344
    assert host.aclrtFreePhysical(second) == STALE
    assert host.aclrtReleaseMemAddress(base) == INVALID
    assert before - host.free_memory() == 2 * PAGE
    for address in (base, base + 2 * PAGE):
        host.ok("aclrtUnmapMem", address)
    host.ok("aclrtFreePhysical", first)
    host.ok("aclrtReleaseMemAddress", base)
    assert host.free_memory() == before


def test_a_copy_between_devices_needs_peer_access(run_host):
    """It needs a fresh process, since a Buffer's copy leaves peer access on."""
    run_host("""
        host.ok("aclrtSetDevice", 0)
        near = host.malloc(8)
        host.write(near, 42)
        host.make("aclrtCreateContext", ..., 1)
        far = host.malloc(8)
        assert host.aclrtMemcpy(far, 8, near, 8, D2D) == INVALID
        assert "aclrtDeviceEnablePeerAccess" in host.text()
        host.ok("aclrtDeviceEnablePeerAccess", 0, 0)
        host.ok("aclrtMemcpy", far, 8, near, 8, D2D)
        assert host.read(far) == 42
        host.ok("aclrtDeviceDisablePeerAccess", 0)
        assert host.aclrtMemcpy(far, 8, near, 8, D2D) == INVALID
    """)


def test_a_pageable_copy_consumes_a_fault(host, image):
    binary, address = host.load(image), host.malloc(8)
    host.launch(binary, "k_fail", 0)
    assert host.aclrtMemcpyAsync(words(0), 8, address, 8, D2H, 0) == 507015
    host.ok("aclrtSynchronizeStream", 0)
    host.ok("aclrtBinaryUnLoad", binary)
    host.ok("aclrtFree", address)


def test_untouched_memory_costs_no_ram_and_a_reset_frees_it(run_host):
    run_host("""
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE")

        host.ok("aclrtSetDevice", 0)
        total, before = host.free_memory(), resident()
        host.write(host.malloc(24 << 30) + (20 << 30), 1)
        base = host.reserve(32 << 30)
        pages = range(base, base + (32 << 30), 2 * MIB)
        for page in pages:
            host.ok("aclrtMapMem", page, 2 * MIB, 0, host.physical(2 * MIB), 0)
        assert total - host.free_memory() == (56 << 30) + 32
        assert host.aclrtMalloc(words(0), 8 << 30, 0) == OUT_OF_MEMORY
        assert resident() - before < 256 * MIB
        host.ok("aclrtResetDevice", 0)
        host.ok("aclrtSetDevice", 0)
        assert total - host.free_memory() == 32 << 30
    """)


def test_half_conversions_round_as_numpy_does_but_saturate(host):
    to_float, to_half = host.library.aclFloat16ToFloat, host.library.aclFloatToFloat16
    to_float.restype, to_half.restype = ctypes.c_float, ctypes.c_uint16
    bits = np.r_[0:0x7C00:7, 0x3FF, 0x400, 0x7BFF, 0x8000, 0xFBFF].astype(np.uint16)
    exact = bits.view(np.float16).astype(np.float32)
    np.testing.assert_array_equal([to_float(int(each)) for each in bits], exact)
    ties = (exact.view(np.uint32) + 0x1000).view(np.float32)
    values = np.r_[exact, ties, -ties, 1e-10, 1e10, np.inf, -np.inf].astype(np.float32)
    expected = values.clip(-65504, 65504).astype(np.float16).view(np.uint16)
    np.testing.assert_array_equal([to_half(ctypes.c_float(each)) for each in values], expected)
    assert to_half(ctypes.c_float(np.nan)) == 0x7BFF
    assert [to_float(each) for each in (0x7C00, 0xFC00, 0x7E00)] == [65536, -65536, 98304]
