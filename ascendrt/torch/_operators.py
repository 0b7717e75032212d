"""The operators that allocate, resize and copy, for which the CPU's kernels would not do."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

import ascendrt as art
from ascendrt.torch import _memory, _npu
from ascendrt.torch._ordering import Access, await_turn, report

aten = torch.ops.aten


def _layout(op: Any, args: tuple[Any, ...], options: dict[str, Any]) -> torch.Tensor:
    """What a call of `empty` or `empty_strided` asks for, as a tensor with no memory."""
    like: torch.Tensor = op(*args, **options | {"device": "meta", "pin_memory": False})
    return like


def empty(op: Any, *args: Any, **options: Any) -> torch.Tensor:
    if options.get("pin_memory"):
        raise RuntimeError("Only dense CPU tensors can be pinned")
    return _memory.allocate(_layout(op, args, options), options.get("device"))


def pinning(op: Any) -> Callable[..., torch.Tensor]:
    """A CPU kernel for `op` that takes `pin_memory`, for which PyTorch has no hook in Python."""
    original = torch.library.get_kernel(op, "CPU")

    def kernel(*args: Any, **options: Any) -> torch.Tensor:
        if options.get("pin_memory"):
            return _memory.allocate_pinned(_layout(op, args, options))
        made: torch.Tensor = original.call_boxed(_memory.CPU_KEYS, *args, **options)
        return made

    return kernel


def pin_memory(tensor: torch.Tensor, device: object = None) -> torch.Tensor:
    return _memory.allocate_pinned(torch.empty_like(tensor)).copy_(tensor)


def rearrange(op: Any, *args: Any, **kwargs: Any) -> Any:
    """Views and `set_` touch no data, so the CPU's kernels serve any device."""
    return op.redispatch(_memory.CPU_KEYS, *args, **kwargs)


def reset(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.set_(tensor.new_empty(0).untyped_storage())


def resize(tensor: torch.Tensor, size: list[int], **options: Any) -> torch.Tensor:
    """A storage cannot grow, so the tensor moves to a new one and its old views stay behind."""
    like = torch.empty(size, dtype=tensor.dtype, device="meta")
    offset, old = int(tensor.storage_offset()), tensor.untyped_storage().nbytes()
    needed = (offset + like.numel()) * like.element_size()
    if like.numel() and needed > old:
        grown = torch.empty(needed, dtype=torch.uint8, device=tensor.device)
        if tensor.numel():
            _copy_on_cpu(
                grown[:old], grown.new_empty(0).set_(tensor.untyped_storage()), sparse=True
            )
        tensor.set_(grown.untyped_storage(), offset, (0,), (1,))
    rearrange(aten.resize_.default, tensor, size, **options)
    return tensor


def _copy_on_cpu(to: torch.Tensor, source: torch.Tensor, *, sparse: bool = False) -> None:
    ends = [(source, Access.SPARSE_READ if sparse else Access.READ), (to, Access.WRITE)]
    uses = [(end, access) for end, access in ends if end.device.type == "npu"]
    streams = [_npu._queue(end.device) for end, _ in uses]
    for stream in streams:
        await_turn(stream)
    aliases = _memory.CpuAliases()
    lowered = [aliases.of(end) if end.device.type == "npu" else end for end in (to, source)]
    lowered[0].copy_(lowered[1])
    # Between devices, each end counts as the work of its own device's current stream.
    for stream in set(streams):
        report(stream, "copy_", [use for use in uses if _npu._queue(use[0].device) is stream])


def _queue_copy(to: torch.Tensor, source: torch.Tensor, stream: art.Stream) -> bool:
    """Queue a copy between the device and pinned memory, if it is one of plain bytes."""
    if (to.dtype, to.shape) != (source.dtype, source.shape):
        return False
    to_bytes, source_bytes = _memory.queueable_bytes(to), _memory.queueable_bytes(source)
    if to_bytes is None or source_bytes is None:
        return False
    if isinstance(to_bytes, art.Buffer):
        to_bytes.copy_from(source_bytes, stream=stream)
    elif isinstance(source_bytes, art.Buffer):
        source_bytes.copy_to(to_bytes.data, stream=stream)
    return True


def copy(to: torch.Tensor, source: Any, non_blocking: bool = False) -> torch.Tensor:
    if not isinstance(source, torch.Tensor):  # The dispatcher has unwrapped a scalar.
        return to.fill_(source)
    if to.device.type == source.device.type:
        _copy_on_cpu(to, source)
        return to
    stream = _npu._queue((to if to.device.type == "npu" else source).device)
    if not (non_blocking and _queue_copy(to, source, stream)):
        _copy_on_cpu(to, source)
    if not non_blocking:
        stream.synchronize()
    return to
