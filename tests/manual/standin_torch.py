"""Just enough of torch and torch_npu for the manual's code to make its calls to ascendrt."""

import ctypes
import sys
from types import SimpleNamespace

import ascendrt as art


class Tensor:
    """Reaches ascendrt only through DLPack, as a torch tensor does."""

    def __init__(self, count, value):
        buffer = art.Device(0).full(count, value, "f4")
        self.__dlpack__, self.__dlpack_device__ = buffer.__dlpack__, buffer.__dlpack_device__


def pluggable_allocator(path, *functions):
    return [getattr(ctypes.CDLL(path), name) for name in functions]


def install():
    stream = art.Device(0).create_stream()
    theirs = SimpleNamespace(npu_stream=stream.handle, owner=stream)
    memory = SimpleNamespace(
        NPUPluggableAllocator=pluggable_allocator, change_current_allocator=lambda _: None
    )
    sys.modules["torch"] = SimpleNamespace(
        npu=SimpleNamespace(current_device=lambda: 0, current_stream=lambda: theirs),
        rand=lambda count, device: Tensor(count, 0.5),
        zeros=lambda count, device: Tensor(count, 0),
    )
    sys.modules["torch_npu"] = sys.modules["torch_npu.npu"] = SimpleNamespace(memory=memory)
    sys.modules["torch_npu.npu.memory"] = memory
