import pytest
from support import standin

import ascendrt as art


@pytest.fixture
def allocator(device):
    with art.CachingAllocator(device) as made:
        yield made


@pytest.fixture
def other(device):
    with device.create_stream() as made:
        yield made


@pytest.fixture(scope="session")
def cann(tmp_path_factory):
    return standin.install(tmp_path_factory.mktemp("standin"))
