import numpy as np
import pytest
from support.workbench import Workbench


@pytest.fixture(scope="module")
def bench(request, device, load_kernels):
    """The test module's STATEMENTS, compiled."""
    made = Workbench(device, load_kernels, request.module.STATEMENTS)
    with made.module, np.errstate(all="ignore"):
        yield made
