"""A trace's totals, for the terminal and for the report."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ascendrt._trace.events import Recording, TraceEvent
from ascendrt._trace.memory import Block, Memory, place_name

_MOST_LINES = 10


def format_bytes(count: float) -> str:
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count:.0f} B"


def format_time(ns: float) -> str:
    for unit, scale in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
        if ns >= scale:
            return f"{ns / scale:.1f} {unit}"
    return f"{ns:.0f} ns"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


@dataclass
class KernelTotal:
    name: str
    is_graph: bool = False
    runs: int = 0  # with those in replays, and without captured and refused launches
    replayed: int = 0
    captured: int = 0
    failed: int = 0
    timed: int = 0
    device_ns: int = 0


@dataclass
class Site:
    """Blocks that were allocated alike."""

    blocks: list[Block]

    @property
    def nbytes(self) -> int:
        return sum(block.nbytes for block in self.blocks)

    @property
    def place(self) -> str:
        first = self.blocks[0]
        return f"{place_name(first.device)}, {'pool' if first.pooled else 'driver'}"


def kernel_totals(events: Iterable[TraceEvent]) -> list[KernelTotal]:
    """A row for each kernel, and one for each graph, which alone has its replays' device times."""
    totals: dict[str, KernelTotal] = {}
    contents: defaultdict[tuple[int, int | None], Counter[str]] = defaultdict(Counter)
    for event in events:
        if event.kind not in ("launch", "replay"):
            continue
        if (total := totals.get(event.name)) is None:
            total = totals[event.name] = KernelTotal(event.name, event.kind == "replay")
        if event.result:
            total.failed += 1
        elif event.captured:
            total.captured += 1
            contents[event.process, event.graph][event.name] += 1
        else:
            total.runs += 1
            for name, count in contents[event.process, event.graph].items():
                totals[name].runs += count
                totals[name].replayed += count
        if event.device_start_ns is not None and event.device_end_ns is not None:
            total.timed += 1
            total.device_ns += event.device_end_ns - event.device_start_ns
    return sorted(totals.values(), key=lambda total: (-total.device_ns, -total.runs))


def sites(blocks: Iterable[Block]) -> list[Site]:
    """Largest first. Where no stack was recorded, the size is the best hint at the site."""
    groups = defaultdict(list)
    for block in blocks:
        groups[block.device, block.pooled, block.stack or (block.ranges, block.nbytes)].append(
            block
        )
    return sorted(map(Site, groups.values()), key=lambda site: -site.nbytes)


def piling_up(blocks: Iterable[Block]) -> list[Block]:
    """Those of `blocks` that were allocated alike in several steps. Weights are made in one."""
    groups = defaultdict(list)
    for block in blocks:
        if block.step >= 1:
            groups[block.process, block.device, block.stack or block.nbytes].append(block)
    # The last two steps' blocks may be a loop's current and previous results.
    growing = (group for group in groups.values() if len({block.step for block in group}) > 2)
    return [block for group in growing for block in group]


def total_size(blocks: list[Block]) -> str:
    return f"{format_bytes(Site(blocks).nbytes)} in {counted(len(blocks), 'block')}"


def cautions(recording: Recording) -> list[str]:
    notes = []
    if recording.dropped:
        notes.append(
            f"The trace was full and dropped {counted(recording.dropped, 'event')}, so leaks and "
            "peaks are those of the moment it filled. Raise its capacity."
        )
    if unfinished := [event for event in recording.events if event.duration_ns is None]:
        calls = sorted({f"{event.call} ({event.name})" for event in unfinished if event.call})
        if calls:
            notes.append(f"Had not returned at the end: {', '.join(calls[:_MOST_LINES])}.")
    captured = {(event.process, event.graph) for event in recording.events if event.captured}
    replays = (event for event in recording.events if event.kind == "replay")
    if unknown := sum((event.process, event.graph) not in captured for event in replays):
        notes.append(
            f"The kernels of {counted(unknown, 'graph replay')} are not counted, since the trace "
            "did not see the capture."
        )
    return notes


def _indented(lines: list[str]) -> list[str]:
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES:,} more"]
    return ["  " + line for line in lines]


def _kernel_line(total: KernelTotal, clock_name: str) -> str:
    line = f"{total.runs:>9,}  {total.name}"
    line += f", {total.replayed:,} in replays" if total.replayed else ""
    line += f", {total.captured:,} captured" if total.captured else ""
    line += f", {total.failed:,} refused" if total.failed else ""
    return line + (f", {format_time(total.device_ns)} of {clock_name}" if total.timed else "")


def describe(recording: Recording) -> str:
    counts = Counter(
        event.kind
        for event in recording.events
        if not (event.kind in ("alloc", "free") and event.name == "library")
    )
    memory = Memory(recording.events)
    leaks, step_leaks = memory.leaks(), memory.step_leaks()
    totals = [
        counted(counts["launch"], "launch", "launches"),
        *([counted(counts["replay"], "graph replay")] if counts["replay"] else []),
        counted(counts["alloc"], "allocation"),
        counted(counts["free"], "free"),
        counted(counts["copy"], "copy", "copies"),
        counted(counts["wait"], "wait"),
        *([counted(counts["compile"], "compilation")] if counts["compile"] else []),
    ]
    kernels = kernel_totals(recording.events)
    lines = [
        f"{counted(len(recording.events), 'event')} in {format_time(recording.duration_ns)} on "
        f"the {recording.backend} backend: {', '.join(totals)}",
        *_indented([_kernel_line(total, recording.clock_name) for total in kernels]),
        f"Peak device memory: {total_size(memory.device_peak().blocks)}",
        f"Live at the end: {total_size(leaks) if leaks else 'none'}",
        *_indented(
            [
                f"{total_size(site.blocks)} ({site.place}) {site.blocks[0].where or ''}".rstrip()
                for site in sites(leaks)
            ]
        ),
        *([f"Leaks between steps: {total_size(step_leaks)}"] if step_leaks else []),
        *cautions(recording),
    ]
    # A name must not move the terminal's cursor.
    return "\n".join(line if line.isprintable() else repr(line)[1:-1] for line in lines)
