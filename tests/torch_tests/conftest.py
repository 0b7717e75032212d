"""These tests need real PyTorch, so `make test-torch` runs them and `make test` does not."""

from pathlib import Path
from types import SimpleNamespace

import pytest
import torch


@pytest.fixture(scope="session")
def npu_backend():
    """PyTorch's spare backend under the name that torch_npu gives it, and with no operators."""
    if not hasattr(torch, "npu"):
        torch.utils.backend_registration._setup_privateuseone_for_python_backend(rename="npu")


@pytest.fixture(scope="session")
def kernels(load_kernels):
    module = load_kernels(Path(__file__).parents[1] / "objects/kernels.cpp")
    return SimpleNamespace(**{name: module.kernel(name) for name in module.kernels})
