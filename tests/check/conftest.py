from pathlib import Path
from types import SimpleNamespace

import pytest

import ascendrt as art
from ascendrt._runtime import base as _base


@pytest.fixture(scope="module")
def checker(device):
    if art.backend() != "host":
        pytest.skip("needs the host backend")
    was_on = _base.checking()
    _base.set_checking(True)
    yield
    _base.set_checking(was_on)


@pytest.fixture(scope="module")
def kernels(device, checker):
    with device.compile(Path(__file__).with_name("kernels.cpp")) as module:
        yield SimpleNamespace(**{name: module.kernel(name) for name in module.kernels})


@pytest.fixture
def world(device, kernels):
    with device.create_stream() as first, device.create_stream() as second:
        yield SimpleNamespace(device=device, a=first, b=second, **vars(kernels))
