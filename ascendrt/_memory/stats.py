"""An allocator's counters."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NoReturn


class MemoryStats(Mapping[str, int]):
    """An allocator's counters at one moment, as attributes and as a read-only mapping."""

    #: Bytes that live blocks asked for.
    requested: int
    #: The same with padding and rounding.
    allocated: int
    #: Bytes taken from the driver.
    reserved: int
    #: Bytes that were freed, and that queued work may still touch.
    pending: int
    peak_requested: int
    peak_allocated: int
    peak_reserved: int
    peak_pending: int
    #: Bytes in the largest idle block.
    largest_free: int
    #: Live blocks.
    blocks: int
    #: Calls that allocate, map, unmap or free.
    driver_calls: int
    #: Allocations that moved free pages to new addresses.
    remaps: int
    #: Allocations that met the limit or the end of memory, whether or not they recovered.
    shortages: int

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
