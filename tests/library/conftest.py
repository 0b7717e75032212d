import numpy as np
import pytest
from support.workbench import Workbench

import ascendrt as art
from ascendrt._runtime import base as _base

# The temporary buffer lies past the regions that a run copies in and out.
TMP = "LocalTensor<uint8_t>(TBuffAddr{kRegion, 4 * kRegion})"


@pytest.fixture(scope="module")
def bench(request, device):
    """The test module's STATEMENTS, which all run under the checker."""
    if art.backend() != "host":
        pytest.skip("needs the host backend")
    statements = {
        key: f"PipeBarrier<PIPE_ALL>(); {text.replace('TMP', TMP)}; PipeBarrier<PIPE_ALL>()"
        for key, text in request.module.STATEMENTS.items()
    }
    was_on = _base.checking()
    _base.set_checking(True)
    try:
        made = Workbench(device, device.compile, statements)
        with made.module, np.errstate(all="ignore"):
            yield made
    finally:
        _base.set_checking(was_on)
