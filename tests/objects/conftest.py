from pathlib import Path
from types import SimpleNamespace

import pytest
from support.kernels import build_kernels


@pytest.fixture(scope="session")
def binary():
    return build_kernels(Path(__file__).with_name("kernels.cpp"))


@pytest.fixture(scope="session")
def module(device, binary):
    return device.load(binary)


@pytest.fixture(scope="session")
def kernels(module):
    return SimpleNamespace(**{name: module.kernel(name) for name in module.kernels})


@pytest.fixture
def other(device):
    """A second stream."""
    with device.create_stream() as made:
        yield made
