"""Memory as a trace saw it: blocks, leaks, the peak, and the totals over time.

A block is what the program asked for, from a pool or from the driver. A pool's own pages hold
its blocks, so they count only as reserved memory.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ascendrt._trace.events import Frame, TraceEvent


@dataclass(slots=True)
class Block:
    """One allocation. `step` is the number of step marks that came before it."""

    address: int
    nbytes: int
    device: int | None  # None for pinned memory
    pooled: bool
    process: int
    allocated_ns: int
    step: int
    ranges: tuple[str, ...]  # that were open on its thread, outermost first
    stack: tuple[Frame, ...] = field(repr=False)
    where: str | None
    freed_ns: int | None = None
    freed_step: int | None = None


@dataclass(frozen=True)
class Peak:
    """The most memory that was in use at once, and the blocks it was in, largest first."""

    nbytes: int
    time_ns: int
    blocks: list[Block] = field(repr=False)


class Level(NamedTuple):
    time_ns: int
    in_use: int
    reserved: int


def place_name(device: int | None) -> str:
    return "pinned host" if device is None else f"device {device}"


def _changes_memory(event: TraceEvent) -> bool:
    return event.kind in ("alloc", "free") and event.duration_ns is not None and not event.result


def _is_open(scope: TraceEvent, time_ns: int) -> bool:
    return scope.duration_ns is None or scope.time_ns + scope.duration_ns >= time_ns


class Memory:
    """The lives of all blocks."""

    def __init__(self, events: Iterable[TraceEvent]) -> None:
        self.blocks: list[Block] = []
        self.steps: Counter[int] = Counter()  # marks, by process
        # Each event that changed anything, with the block that it began or ended.
        self.changes: list[tuple[TraceEvent, Block | None]] = []
        self._live: dict[tuple[int, bool, int | None], Block] = {}
        self._ranges: defaultdict[int, list[TraceEvent]] = defaultdict(list)
        for event in events:
            if event.kind == "step":
                self.steps[event.process] += 1
            elif event.kind == "range":
                self._open_ranges(event).append(event)
            elif _changes_memory(event):
                self.changes.append((event, self._follow(event)))

    def _open_ranges(self, event: TraceEvent) -> list[TraceEvent]:
        scopes = self._ranges[event.thread]
        scopes[:] = [scope for scope in scopes if _is_open(scope, event.time_ns)]
        return scopes

    def _follow(self, event: TraceEvent) -> Block | None:
        pooled = event.name == "pool"
        key = (event.process, pooled, event.address)
        if ended := self._live.pop(key, None):
            ended.freed_ns, ended.freed_step = event.time_ns, self.steps[event.process]
        if event.kind == "free":
            return ended
        if ended:  # the address is back, so its block went unseen, as in a device reset
            unseen = TraceEvent("free", event.name, event.time_ns, event.process, event.thread)
            self.changes.append((unseen, ended))
        if event.name == "library":
            return None
        block = self._live[key] = Block(
            address=event.address or 0,
            nbytes=event.nbytes or 0,
            device=event.device,
            pooled=pooled,
            process=event.process,
            allocated_ns=event.time_ns,
            step=self.steps[event.process],
            ranges=tuple(scope.name for scope in self._open_ranges(event)),
            stack=event.stack,
            where=event.where,
        )
        self.blocks.append(block)
        return block

    def leaks(self) -> list[Block]:
        return [block for block in self.blocks if block.freed_ns is None]

    def step_leaks(self) -> list[Block]:
        """Allocated between two step marks, and still live at the mark after those."""
        return [
            block
            for block in self.blocks
            if block.step >= 1
            and block.step + 2
            <= (self.steps[block.process] if block.freed_step is None else block.freed_step)
        ]

    def peak(self, chosen: Callable[[Block], bool]) -> Peak:
        changes = [(event, block) for event, block in self.changes if block and chosen(block)]
        total = highest = count = 0
        for seen, (event, block) in enumerate(changes, 1):
            total += block.nbytes if event.kind == "alloc" else -block.nbytes
            if total > highest:
                highest, count = total, seen
        live: dict[int, Block] = {}
        for event, block in changes[:count]:
            if event.kind == "alloc":
                live[id(block)] = block
            else:
                del live[id(block)]
        blocks = sorted(live.values(), key=lambda block: -block.nbytes)
        return Peak(highest, changes[count - 1][0].time_ns if count else 0, blocks)

    def device_peak(self) -> Peak:
        return self.peak(lambda block: block.device is not None)

    def levels(self) -> dict[tuple[int, int | None], list[Level]]:
        """The totals after each change, by process and device."""
        places = defaultdict(list)
        for event, block in self.changes:
            if block or event.nbytes is not None:
                places[event.process, (block or event).device].append((event, block))
        return {place: list(_levels(changes)) for place, changes in places.items()}


def _levels(changes: list[tuple[TraceEvent, Block | None]]) -> Iterator[Level]:
    time_ns = in_use = driver = pool = 0
    for event, block in changes:
        size = block.nbytes if block else event.nbytes or 0
        change = size if event.kind == "alloc" else -size
        if block:
            in_use += change
        if event.pool_reserved is not None:  # the pool also knows the pages it had before
            pool = event.pool_reserved
        elif block is None:
            pool += change
        elif not block.pooled:
            driver += change
        time_ns = max(time_ns, event.time_ns)
        yield Level(time_ns, in_use, max(in_use, driver + pool))
