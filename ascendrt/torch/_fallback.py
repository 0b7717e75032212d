"""Runs an operator's CPU kernel on device tensors, in stream order."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import torch

from ascendrt.torch import _memory, _npu
from ascendrt.torch._ordering import Access, await_turn, report

# An operator with an argument of such a name may leave parts of its other inputs unread.
_SELECTORS = {"index", "indices", "mask", "condition", "beta"}
# Arguments that may stay on the CPU, as on a card.
_HOST_ARGUMENTS = {"indices", "lengths", "batch_sizes", "src"}
# The host needs the results of these operators, so an NPU waits for them too.
_WAITING_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_CPU = torch.device("cpu")


class _Argument(NamedTuple):
    access: Access
    is_tensor: bool
    is_out: bool


@functools.cache
def _arguments(op: Any) -> dict[str, _Argument]:
    listed = op._schema.arguments
    read = Access.SPARSE_READ if _SELECTORS & {each.name for each in listed} else Access.READ
    return {
        each.name: _Argument(
            Access.WRITE if each.is_write else read,
            str(each.type) == "Tensor",
            each.is_write and each.kwarg_only,
        )
        for each in listed
    }


def _waits(op: Any, given: dict[str, Any]) -> bool:
    if op.overloadpacket is torch.ops.aten.index:  # Only a mask makes the shape depend on data.
        return any(each is not None and each.dtype == torch.bool for each in given["indices"])
    return not _WAITING_TAGS.isdisjoint(op.tags) and given.get("output_size") is None


class _Call:
    """Moves one call's arguments to the CPU's side, and its results back."""

    def __init__(self, op: Any) -> None:
        self._op, self._aliases = op, _memory.CpuAliases()
        self.devices: dict[torch.device, None] = {}
        self.uses: list[tuple[torch.Tensor, Access]] = []
        # The written arguments, as the CPU's kernel and as the caller see them.
        self._written: list[tuple[torch.Tensor, torch.Tensor]] = []

    def lower(self, name: str, value: Any) -> Any:
        argument = _arguments(self._op)[name]
        if isinstance(value, list | tuple):
            return [self.lower(name, each) for each in value]
        if isinstance(value, torch.device) and value.type == "npu":
            self.devices[torch.device("npu", _npu._index(value))] = None
            return _CPU
        if not isinstance(value, torch.Tensor):
            return self._as_tensor(value) if argument.is_tensor and value is not None else value
        if value.device.type != "npu":
            if value.dim() > 0 and name not in _HOST_ARGUMENTS:
                self.devices[value.device] = None
            return value
        self.devices[value.device] = None
        self.uses.append((value, argument.access))
        # PyTorch passes an empty tensor or a scalar for a result whose shape it does not know yet,
        # and an alias could not grow.
        if argument.is_out and (value.numel() == 0 or value.dim() == 0):
            alias = torch.empty(value.shape, dtype=value.dtype, device=_CPU)
        else:
            alias = self._aliases.of(value)
        if argument.access == Access.WRITE:
            self._written.append((alias, value))
        return alias

    def _as_tensor(self, number: Any) -> Any:
        """The dispatcher turns a wrapped scalar into a number, which few operators take back."""
        if torch._C._should_allow_numbers_as_tensors(self._op.overloadpacket.__name__):
            return number
        widest: Any = type(number)
        return torch.tensor(number, dtype=widest, device=_CPU)

    def finish_writes(self) -> None:
        for alias, tensor in self._written:
            if alias.untyped_storage().data_ptr() != tensor.untyped_storage().data_ptr():
                tensor.resize_(alias.shape)
                self._store(tensor, alias)
            elif (alias.shape, alias.stride()) != (tensor.shape, tensor.stride()):
                tensor.as_strided_(alias.shape, alias.stride())

    def lift(self, result: Any) -> Any:
        if isinstance(result, list | tuple):
            return type(result)(self.lift(each) for each in result)
        if not isinstance(result, torch.Tensor):
            return result
        for alias, tensor in self._written:
            if alias is result:
                return tensor
        if result.layout != torch.strided:
            raise NotImplementedError(f"the npu test device has no {result.layout} tensors")
        tensor = _memory.allocate(torch.empty_like(result), next(iter(self.devices)))
        self._store(tensor, result)
        self.uses.append((tensor, Access.WRITE))
        return tensor

    def _store(self, tensor: torch.Tensor, values: torch.Tensor) -> None:
        # New memory may be that of a tensor which another thread's queued work still uses.
        await_turn(_npu._queue(tensor.device))
        self._aliases.of(tensor).copy_(values)


def run_on_cpu(op: Any, *args: Any, **kwargs: Any) -> Any:
    """The kernel of every operator that has no other. It returns when the work is done."""
    call = _Call(op)
    positional = dict(zip(_arguments(op), args, strict=False))
    lowered = [call.lower(name, value) for name, value in positional.items()]
    named = {name: call.lower(name, value) for name, value in kwargs.items()}
    if len(call.devices) > 1:
        raise RuntimeError(
            f"Expected all tensors to be on the same device, but {op} found at least two devices, "
            + " and ".join(map(str, call.devices))
        )
    stream = _npu._queue(next(iter(call.devices), None))
    await_turn(stream)
    result = op(*lowered, **named)
    call.finish_writes()
    result = call.lift(result)
    report(stream, op.overloadpacket.__name__, call.uses)
    if _waits(op, positional | kwargs):
        stream.synchronize()
    return result
