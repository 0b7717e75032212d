import gc
import os
import sys
from pathlib import Path

import pytest
from support import process
from support.fixtures import device, stream  # noqa: F401

import ascendrt as art
from ascendrt._runtime import base as _base

os.environ.setdefault("ASCENDRT_CACHE_DIR", str(Path(__file__).parent.parent / "build/kernels"))

# `make test-torch` names these folders, and only then are they collected.
collect_ignore = ["torch_device", "torch_tests"]


def pytest_runtest_setup(item):
    if item.get_closest_marker("host_only") and art.backend() != "host":
        pytest.skip("needs the host backend")


@pytest.fixture(scope="session")
def load_kernels(device):  # noqa: F811
    """Builds beforehand and loads, which works on either backend. `on` picks another device."""
    from support.kernels import build_kernels  # noqa: PLC0415

    return lambda source, on=device, **options: on.load(build_kernels(source, **options))


@pytest.fixture(scope="session")
def run_python():
    return process.run_python


def _holdings():
    held = _base.census()
    for opened in art._device.opened_devices():
        held[f"blocks on device {opened.index}"] = opened.allocator.stats().blocks
        held[f"pinned blocks of device {opened.index}"] = opened.allocator.pinned_stats().blocks
    return held


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    item.has_failed = report.failed or getattr(item, "has_failed", False)
    return report


@pytest.fixture(autouse=True)
def no_leaks(request):
    """What a test and its own fixtures made is gone afterwards."""
    before = _holdings()
    yield
    if request.node.has_failed:
        return  # the traceback holds its objects
    request.node.funcargs.clear()

    def growth():
        now = _holdings()
        return {
            what: now[what] - before.get(what, 0) for what in now if now[what] > before.get(what, 0)
        }

    if growth():
        sys.last_value = sys.last_traceback = None
        gc.collect()
        for opened in art._device.opened_devices():
            opened.synchronize(timeout=30)
        assert not growth()
