"""`make test-torch` runs these with --ascend-torch, so each is also clean under the checker."""

import pytest
import torch


@pytest.fixture(scope="session", autouse=True)
def both_devices(_ascend_torch):
    torch.npu.default_stream(1)
