"""The raw layer beside ctypes (with argtypes) on the same library, and each way to launch."""

import ctypes
from itertools import repeat

import pytest
from support import raw_launches

from ascendrt import acl
from ascendrt._runtime import driver as _driver

CALLS = 20_000


@pytest.fixture
def library(device):
    device.synchronize()  # binds this thread
    return ctypes.CDLL(_driver.library_path())


def test_get_device(library, compare):
    ours, theirs = acl.aclrtGetDevice, library.aclrtGetDevice
    theirs.argtypes = [ctypes.POINTER(ctypes.c_int32)]

    def with_ascendrt():
        for _ in repeat(None, CALLS):
            found = ours()
        assert found == 0

    def with_ctypes():
        index = ctypes.c_int32()
        pointer = ctypes.byref(index)
        for _ in repeat(None, CALLS):
            if theirs(pointer):
                raise RuntimeError("aclrtGetDevice failed")
            found = index.value
        assert found == 0

    compare(with_ascendrt, {"ctypes": with_ctypes}, operations=CALLS)


@pytest.mark.parametrize("given", ["address", "buffer"])
def test_memcpy_of_64_bytes(device, library, compare, given):
    ours, theirs = acl.aclrtMemcpy, library.aclrtMemcpy
    theirs.argtypes = [*[ctypes.c_void_p, ctypes.c_size_t] * 2, ctypes.c_int]
    data, kind = (ctypes.c_uint8 * 64)(*range(64)), acl.ACL_MEMCPY_HOST_TO_DEVICE
    source = ctypes.addressof(data) if given == "address" else data
    with device.zeros(64, "uint8") as buffer:
        target = buffer.ptr

        def with_ascendrt():
            for _ in repeat(None, CALLS):
                ours(target, 64, source, 64, kind)

        def with_ctypes():
            for _ in repeat(None, CALLS):
                if theirs(target, 64, source, 64, kind):
                    raise RuntimeError("aclrtMemcpy failed")

        with_ascendrt()
        assert buffer.numpy().tobytes() == bytes(data)
        compare(with_ascendrt, {"ctypes": with_ctypes}, operations=CALLS)


@pytest.mark.parametrize("way", raw_launches.TEN_WAYS)
def test_launches(stream, benchmark, report, way):
    rounds = 7
    with raw_launches.launcher(stream.handle, 1) as launcher:
        launch = launcher.ways[way]

        def launch_and_wait():
            for _ in repeat(None, CALLS):
                launch()
            acl.aclrtSynchronizeStream(stream.handle)

        benchmark.pedantic(launch_and_wait, rounds=rounds, warmup_rounds=1)
        assert launcher.total() == (rounds + 1) * CALLS
    report(f"{CALLS / benchmark.stats.stats.median / 1e6:.2f} million launches a second")
