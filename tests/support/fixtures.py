"""The fixtures that the tests and the benchmarks share."""

import pytest

import ascendrt as art


@pytest.fixture(scope="session")
def device():
    return art.Device(0)


@pytest.fixture
def stream(device):
    with device.create_stream() as made:
        yield made
