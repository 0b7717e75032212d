"""Registers the test device with PyTorch."""

from __future__ import annotations

import sys
import warnings
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import torch
from torch.utils import backend_registration

from ascendrt.torch import _memory, _npu, _operators
from ascendrt.torch._fallback import run_on_cpu

_KEY = "PrivateUse1"
_EMPTY = ("empty.memory_format", "empty_strided")
_REARRANGING = (
    *("as_strided", "view", "_reshape_alias", "unfold", "view_as_real", "view_as_complex"),
    *("set_.source_Storage", "set_.source_Storage_storage_offset", "set_.source_Tensor"),
    "is_set_to",
)
# These have a kernel for any device, which expects more of a device than ours has.
_FORCED_TO_CPU = ("convolution", "_convolution", "convolution_backward")
# A registration lasts as long as its library.
_libraries: list[torch.library.Library] = []


def _operator(name: str) -> Any:
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def _register_kernels() -> None:
    library: Any = torch.library.Library  # Its methods have no annotations.
    aten, everything = library("aten", "IMPL"), library("_", "IMPL")
    _libraries.extend((aten, everything))
    everything.fallback(run_on_cpu, _KEY)
    for names, kernel in (
        (_EMPTY, _operators.empty),
        (_REARRANGING, _operators.rearrange),
        (_FORCED_TO_CPU, run_on_cpu),
    ):
        for name in names:
            aten.impl(name, partial(kernel, _operator(name)), _KEY)
    aten.impl("copy_", _operators.copy, _KEY)
    aten.impl("resize_", _operators.resize, _KEY)
    aten.impl("set_", _operators.reset, _KEY)
    aten.impl("record_stream", _memory.record_stream, _KEY)
    aten.impl("is_pinned", _memory.is_pinned, "CPU")
    aten.impl("_pin_memory", _operators.pin_memory, "CPU")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name in _EMPTY:
            aten.impl(name, _operators.pinning(_operator(name)), "CPU")


def _provide_torch_npu() -> None:
    """Tests begin with `import torch_npu`, and reach `torch.npu` through it too."""
    module = ModuleType("torch_npu", "A stand-in that ascendrt.torch.enable() has made.")
    vars(module).update(
        __spec__=ModuleSpec("torch_npu", None), __path__=[], __getattr__=_npu.__getattr__, npu=_npu
    )
    sys.modules.update({"torch_npu": module, "torch_npu.npu": _npu})


def register() -> None:
    backend_registration._setup_privateuseone_for_python_backend("npu", _npu)
    _register_kernels()
    _provide_torch_npu()
    torch.UntypedStorage.__new__ = staticmethod(_memory.new_storage)  # type: ignore[method-assign]
    # Autograd's own threads would not know the caller's current stream.
    torch.autograd.set_multithreading_enabled(False)
