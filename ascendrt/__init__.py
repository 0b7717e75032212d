"""Typed, fast bindings for the Ascend ACL/RT runtime, with a CPU device to test on."""

import importlib
from typing import TYPE_CHECKING

try:
    from ascendrt._base import backend, device_count
except ModuleNotFoundError as error:
    if error.name != "ascendrt._base":
        raise
    raise ImportError(
        f"{__path__[0]} is a source tree that has not been built for this Python. Run `make` in "
        "the checkout; or `pip install .` there, and start Python from another folder"
    ) from None

from ascendrt._allocator import (
    CachingAllocator,
    DeviceArena,
    FftsAllocator,
    FftsBlock,
    allocator_library_path,
)
from ascendrt._buffer import Buffer, from_dlpack
from ascendrt._device import Device
from ascendrt._errors import (
    AscendError,
    BackendError,
    CheckError,
    CompileError,
    DeviceTimeoutError,
    KernelError,
    NotSupportedError,
    OutOfMemoryError,
)
from ascendrt._kernel import Kernel, LaunchConfig, inline
from ascendrt._memory_stats import MemoryStats
from ascendrt._signature import FFTS, PTR
from ascendrt._stream import Event, Graph, Stream

__version__ = "0.1.0"

__all__ = [
    "FFTS",
    "PTR",
    "AscendError",
    "BackendError",
    "Buffer",
    "CachingAllocator",
    "CheckError",
    "CompileError",
    "DevContext",
    "Device",
    "DeviceArena",
    "DeviceTimeoutError",
    "Event",
    "FftsAllocator",
    "FftsBlock",
    "Graph",
    "Kernel",
    "KernelError",
    "LaunchConfig",
    "MemoryStats",
    "Module",
    "NotSupportedError",
    "OpContext",
    "Operation",
    "OutOfMemoryError",
    "Stream",
    "Tiling",
    "Trace",
    "TraceEvent",
    "allocator_library_path",
    "backend",
    "device_count",
    "from_dlpack",
    "inline",
    "trace",
]

# These load on first use, which keeps the import quick.
_SUBMODULES = ("acl", "host", "rt", "testing", "tune")
_HOMES = {
    "DevContext": "_dev_context",
    "Module": "_module",
    "OpContext": "_operation",
    "Operation": "_operation",
    "Tiling": "_tiling",
    "Trace": "_trace",
    "TraceEvent": "_trace",
    "trace": "_trace",
}

if TYPE_CHECKING:
    from ascendrt import acl as acl
    from ascendrt import host as host
    from ascendrt import rt as rt
    from ascendrt import testing as testing
    from ascendrt._dev_context import DevContext
    from ascendrt._module import Module
    from ascendrt._operation import OpContext, Operation
    from ascendrt._tiling import Tiling
    from ascendrt._trace import Trace, TraceEvent, trace
else:

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return importlib.import_module(f"ascendrt.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'ascendrt' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"ascendrt.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *_SUBMODULES, *_HOMES})
