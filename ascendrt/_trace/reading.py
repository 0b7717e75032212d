"""From the recorder's log to events: what one record leaves out is taken from the others."""

from __future__ import annotations

import operator
import time
import warnings
from collections import defaultdict

from ascendrt._trace import recorder as _recorder
from ascendrt._trace.events import Frame, Recording, TraceEvent

DEFAULT_CAPACITY = 1_000_000
DEFAULT_DEPTH = 32
MOST_FRAMES = 1000
_MOST_NAMED_KERNELS = 4


def _count(value: int, name: str, least: int, most: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if not least <= value <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {value}")
    return operator.index(value)


def _frames(text: str) -> tuple[Frame, ...]:
    parts = iter(text.split("\0"))
    return tuple(
        Frame(file, function, int(line))
        for file, function, line in zip(parts, parts, parts, strict=False)
    )


class Source:
    """A new log, and what is needed to read it as a Recording."""

    def __init__(
        self, capacity: int, stacks: bool | int, device_times: bool, descriptor: int = -1
    ) -> None:
        capacity = _count(capacity, "capacity", 1, _recorder.MOST_EVENTS)
        if isinstance(stacks, bool):
            stacks = DEFAULT_DEPTH if stacks else 0
        depth = _count(stacks, "stacks", 0, MOST_FRAMES)
        self.log = _recorder.Log(TraceEvent, _frames, capacity, depth, device_times, descriptor)
        self._started_ns = time.time_ns() - self.log.elapsed_ns()

    def read(self, backend: str, title: str, duration_ns: int | None = None) -> Recording:
        events, clocks = self.log.read()
        if self.log.dropped_texts:
            message = f"the trace had no room for {self.log.dropped_texts} names or stacks"
            warnings.warn(message + ": raise its capacity", RuntimeWarning, stacklevel=2)
        _align_device_times(events, clocks)
        _fill_in_devices(events)
        _fill_in_stream_ids(events)
        _fill_in_frees(events)
        _name_replays(events)
        if duration_ns is None:
            duration_ns = self.log.elapsed_ns()
        ends = (event.device_end_ns or event.time_ns + (event.duration_ns or 0) for event in events)
        duration_ns = max(duration_ns, max(ends, default=0))
        return Recording(events, self.log.dropped, backend, title, self._started_ns, duration_ns)


def _align_device_times(events: list[TraceEvent], clocks: list[int]) -> None:
    """Move each device clock to the earliest place at which nothing starts before its call."""
    timed = defaultdict(list)
    for event, clock in zip(events, clocks, strict=True):
        if event.device_start_ns is not None and event.device_end_ns is not None:
            timed[event.process, clock].append((event, event.device_start_ns, event.device_end_ns))
    for group in timed.values():
        shift = max(event.time_ns - start for event, start, _ in group)
        for event, start, end in group:
            event.device_start_ns, event.device_end_ns = start + shift, end + shift


def _fill_in_devices(events: list[TraceEvent]) -> None:
    """A wait or a refused call is on its stream's device: as last seen, or else as first seen."""
    for ordered in (events, events[::-1]):
        devices: dict[tuple[int, int], int] = {}
        for event in ordered:
            if not event.stream or event.pinned:
                continue
            if event.device is None:
                event.device = devices.get((event.process, event.stream))
            else:
                devices[event.process, event.stream] = event.device


def _fill_in_stream_ids(events: list[TraceEvent]) -> None:
    """Only work that was queued has asked for its stream's number."""
    for ordered in (events, events[::-1]):
        ids: dict[tuple[int, int | None, int | None], int] = {}
        for event in ordered:
            key = event.process, event.device, event.stream
            if event.stream_id is None:
                event.stream_id = ids.get(key)
            else:
                ids[key] = event.stream_id


def _fill_in_frees(events: list[TraceEvent]) -> None:
    """The driver's free is told only an address."""
    live: dict[tuple[int, int | None], TraceEvent] = {}
    for event in events:
        if event.result != 0:
            continue
        if event.kind == "alloc":
            live[event.process, event.address] = event
        elif event.kind == "free" and (made := live.pop((event.process, event.address), None)):
            event.name, event.nbytes = made.name, made.nbytes
            event.device, event.pinned = made.device, made.pinned


def _name_replays(events: list[TraceEvent]) -> None:
    kernels: defaultdict[tuple[int, int | None], dict[str, None]] = defaultdict(dict)
    for event in events:
        if event.kind == "launch" and event.captured and event.result == 0:
            kernels[event.process, event.graph][event.name] = None
        elif event.kind == "replay" and event.graph is not None:
            names = list(kernels[event.process, event.graph])
            if len(names) > _MOST_NAMED_KERNELS:
                names[_MOST_NAMED_KERNELS:] = ["..."]
            event.name = f"graph {event.graph}" + (f" ({', '.join(names)})" if names else "")
