import contextlib
import threading
from pathlib import Path

import numpy as np
import pytest

import ascendrt as art


@pytest.fixture(scope="session")
def kernels(load_kernels):
    with load_kernels(Path(__file__).with_name("kernels.cpp")) as module:
        yield module


@pytest.fixture
def context(device, stream):
    with art.OpContext(device, stream) as made:
        yield made


@pytest.fixture
def storing(kernels):
    """storing(context, value) is an operation that stores its tiling, `value`."""

    def make(context, value, **options):
        tiling = art.Tiling(1, np.int32(value))
        return art.Operation(context, kernels.kernel("store"), lambda y: tiling, **options)

    return make


@pytest.fixture
def gate_on_timer():
    """Holds a stream for a moment, for a test that blocks until it goes on."""

    @contextlib.contextmanager
    def hold(stream):
        with art.testing.gate(stream) as held:
            timer = threading.Timer(0.1, held.open)
            timer.start()
            yield held
            timer.join()

    return hold
