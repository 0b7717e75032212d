"""Typed, fast bindings for the Ascend ACL/RT runtime, with a CPU device to test on."""

import importlib
from typing import TYPE_CHECKING

try:
    from ascendrt._runtime.base import backend, device_count
except ModuleNotFoundError as error:
    if error.name != "ascendrt._runtime.base":
        raise
    raise ImportError(
        f"{__path__[0]} is a source tree that has not been built for this Python. Run `make` in "
        "the checkout; or `pip install .` there, and start Python from another folder"
    ) from None

from ascendrt import _moved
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
from ascendrt._launch.config import LaunchConfig
from ascendrt._launch.kernel import Kernel, inline
from ascendrt._launch.signature import FFTS, PTR
from ascendrt._memory.allocator import CachingAllocator, allocator_library_path
from ascendrt._memory.buffer import Buffer, from_dlpack
from ascendrt._memory.stats import MemoryStats
from ascendrt._runtime.event import Event
from ascendrt._runtime.stream import Graph, GraphPool, Stream, TaskGroup

__version__ = "0.1.0"
_moved.register()

__all__ = [
    "FFTS",
    "PTR",
    "AscendError",
    "BackendError",
    "Buffer",
    "BufferHandle",
    "CachingAllocator",
    "CheckError",
    "CompileError",
    "DevContext",
    "Device",
    "DeviceArena",
    "DeviceTimeoutError",
    "Event",
    "EventHandle",
    "FftsAllocator",
    "FftsBlock",
    "Graph",
    "GraphPool",
    "Kernel",
    "KernelError",
    "LaunchConfig",
    "MemoryStats",
    "Module",
    "NotSupportedError",
    "OpContext",
    "Operation",
    "Operator",
    "OperatorCall",
    "OutOfMemoryError",
    "Stream",
    "TaskGroup",
    "Tiling",
    "Trace",
    "TraceEvent",
    "allocator_library_path",
    "backend",
    "device_count",
    "from_dlpack",
    "get_include",
    "inline",
    "trace",
]

# These load on first use, which keeps the import quick.
_SUBMODULES = ("acl", "host", "rt", "testing", "torch", "tune")
_HOMES = {
    "BufferHandle": "_memory.handles",
    "DevContext": "testing._dev_context",
    "DeviceArena": "_memory.arena",
    "EventHandle": "_memory.handles",
    "FftsAllocator": "_memory.ffts",
    "FftsBlock": "_memory.ffts",
    "Module": "_launch.module",
    "OpContext": "_ops.op_context",
    "Operation": "_ops.operation",
    "Operator": "_ops.operator",
    "OperatorCall": "_ops.operator",
    "Tiling": "_ops.tiling",
    "Trace": "_trace",
    "TraceEvent": "_trace",
    "get_include": "_paths",
    "trace": "_trace",
}

if TYPE_CHECKING:
    from ascendrt import acl as acl
    from ascendrt import host as host
    from ascendrt import rt as rt
    from ascendrt import testing as testing
    from ascendrt import torch as torch
    from ascendrt._launch.module import Module
    from ascendrt._memory.arena import DeviceArena
    from ascendrt._memory.ffts import FftsAllocator, FftsBlock
    from ascendrt._memory.handles import BufferHandle, EventHandle
    from ascendrt._ops.op_context import OpContext
    from ascendrt._ops.operation import Operation
    from ascendrt._ops.operator import Operator, OperatorCall
    from ascendrt._ops.tiling import Tiling
    from ascendrt._paths import get_include
    from ascendrt._trace import Trace, TraceEvent, trace
    from ascendrt.testing._dev_context import DevContext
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
