"""The memory of the test device's tensors, and of pinned ones."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import ascendrt as art
from ascendrt.torch import _npu

# PyTorch keeps a storage's Python object, with its attributes, for as long as the storage lives.
_BLOCK, _PINNED = "_ascendrt_block", "_ascendrt_pinned"
CPU_KEYS = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)


class _Block:
    """The buffer behind a storage.

    By PyTorch's rule, freed memory may still be in use on the stream that it was allocated on, and
    on those given to `record_stream`. That covers launches through ctypes, which nobody sees.
    """

    def __init__(self, buffer: art.Buffer, stream: art.Stream) -> None:
        self.buffer, self.streams = buffer, {stream}

    def __del__(self) -> None:
        with contextlib.suppress(art.AscendError, ValueError):  # The process forked, or is exiting.
            for stream in self.streams:
                self.buffer.record_stream(stream)


def _over(data: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """A tensor over the bytes `data`, with the type and layout of `like`. It is not a view."""
    with torch._C._AutoDispatchBelowADInplaceOrView():
        typed = data.view(like.dtype)
        made: torch.Tensor = torch.ops.aten.as_strided.default.redispatch(
            CPU_KEYS, typed, like.shape, like.stride(), 0
        )
    return made


def _bytes_for(like: torch.Tensor) -> int:
    steps = zip(like.shape, like.stride(), strict=True)
    last = sum((size - 1) * stride for size, stride in steps) if like.numel() else -1
    return (last + 1) * like.element_size()


def allocate(like: torch.Tensor, device: _npu.DeviceLike) -> torch.Tensor:
    """An uninitialised device tensor with the type, shape and strides of `like`."""
    stream = _npu._queue(device)
    try:
        buffer = stream.device.alloc(_bytes_for(like), stream=stream)
    except art.OutOfMemoryError as error:
        raise torch.OutOfMemoryError(f"NPU out of memory. {error}") from error
    tensor = _over(torch._C._from_dlpack(buffer.__dlpack__(stream=-1)), like)
    setattr(tensor.untyped_storage(), _BLOCK, _Block(buffer, stream))
    return tensor


def new_storage(cls: type, *args: Any, **options: Any) -> Any:
    """`UntypedStorage.__new__`. For our device, PyTorch would call an allocator that is null."""
    device = options.get("device")
    if torch.device(device or "cpu").type != "npu":
        return torch._C.StorageBase.__new__(cls, *args, **options)
    (content,) = args or (0,)
    if isinstance(content, int):
        return torch.empty(content, dtype=torch.uint8, device=device).untyped_storage()
    return torch.tensor(content, dtype=torch.uint8, device=device).untyped_storage()


def allocate_pinned(like: torch.Tensor) -> torch.Tensor:
    array = art.Device(_npu.current_device()).pinned(_bytes_for(like), np.uint8)
    tensor = _over(torch.from_numpy(array), like)
    setattr(tensor.untyped_storage(), _PINNED, array)
    return tensor


def is_pinned(tensor: torch.Tensor, device: object = None) -> bool:
    return hasattr(tensor.untyped_storage(), _PINNED)


def record_stream(tensor: torch.Tensor, stream: torch.Stream) -> None:
    if block := getattr(tensor.untyped_storage(), _BLOCK, None):
        block.streams.add(_npu._underlying(stream))


def queueable_bytes(tensor: torch.Tensor) -> art.Buffer | NDArray[np.uint8] | None:
    """The bytes of a dense tensor in our device or pinned memory; None for any other."""
    storage = tensor.untyped_storage()
    block = getattr(storage, _BLOCK, None)
    whole: Any = block.buffer if block else getattr(storage, _PINNED, None)
    if whole is None or not tensor.is_contiguous() or tensor.is_conj() or tensor.is_neg():
        return None
    start = int(tensor.storage_offset()) * tensor.element_size()
    part: art.Buffer | NDArray[np.uint8] = whole[start : start + tensor.nbytes]
    return part


class CpuAliases:
    """CPU tensors over the memory of device tensors, which on the host device is plain memory.

    Views of one storage get one CPU storage, so that an operator sees which arguments overlap.
    """

    def __init__(self) -> None:
        self._storages: dict[int, torch.UntypedStorage] = {}

    def of(self, tensor: torch.Tensor) -> torch.Tensor:
        storage = tensor.untyped_storage()
        address, cpu = storage.data_ptr(), torch.device("cpu")
        if address not in self._storages:
            wrap: Any = torch._C._construct_storage_from_data_pointer
            self._storages[address] = wrap(address, cpu, storage.nbytes())
        alias = torch.empty(0, dtype=tensor.dtype, device=cpu)
        alias.set_(self._storages[address], tensor.storage_offset(), tensor.shape, tensor.stride())
        torch._C._set_conj(alias, tensor.is_conj())
        torch._C._set_neg(alias, tensor.is_neg())
        return alias
