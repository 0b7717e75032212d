"""An allocator's counters."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NoReturn


class MemoryStats(Mapping[str, int]):
    """An allocator's counters at one moment, as attributes and as a read-only mapping."""

    requested: int
    """Bytes that live blocks asked for."""
    allocated: int
    """The same with padding and rounding."""
    reserved: int
    """Bytes taken from the driver."""
    pending: int
    """Bytes that were freed, and that queued work or a graph may still touch."""
    peak_requested: int
    """The highest value of `requested` since the peaks were reset."""
    peak_allocated: int
    """The highest value of `allocated` since the peaks were reset."""
    peak_reserved: int
    """The highest value of `reserved` since the peaks were reset."""
    peak_pending: int
    """The highest value of `pending` since the peaks were reset."""
    largest_free: int
    """Bytes in the largest idle block."""
    blocks: int
    """Live blocks."""
    driver_calls: int
    """Calls that allocate, map, unmap or free."""
    remaps: int
    """Allocations that moved free pages to new addresses."""
    shortages: int
    """Allocations that met the limit or the end of memory, whether or not they recovered."""

    def __init__(self, **counters: int) -> None:
        vars(self).update(counters)

    def __setattr__(self, name: str, value: NoReturn) -> NoReturn:
        raise AttributeError("MemoryStats is read-only")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("MemoryStats is read-only")

    def __getitem__(self, name: str) -> int:
        value: int = vars(self)[name]
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def __repr__(self) -> str:
        return f"MemoryStats({', '.join(f'{name}={value}' for name, value in self.items())})"
