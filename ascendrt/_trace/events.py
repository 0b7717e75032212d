"""What a trace is made of."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Literal, NamedTuple

Kind = Literal[
    "launch",
    "replay",
    "alloc",
    "free",
    "copy",
    "fill",
    "wait",
    "stream_wait",
    "range",
    "mark",
    "step",
    "compile",
]
HANDLE_FIELDS = ("stream", "address", "source")


class Frame(NamedTuple):
    """A frame of a call stack. One of native code has line 0, and its address as `function`."""

    file: str
    function: str
    line: int

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}" if self.line else f"{self.file} {self.function}"

    def __str__(self) -> str:
        return f"{self.where} in {self.function}" if self.line else self.where


@dataclass(slots=True, repr=False)
class TraceEvent:
    """One thing that happened. Times are nanoseconds since the trace began.

    A field that does not apply, or is not known, is None. `name` is a kernel's, a range's or a
    compiled file's, a copy's direction, what a wait was for, or whose memory it is: "pool",
    "driver" (the program's own call) or "library" (a pool's pages, and what ascendrt keeps for
    itself).
    """

    kind: Kind
    name: str
    time_ns: int
    process: int
    thread: int
    call: str | None = None  # the runtime's function
    stack: tuple[Frame, ...] = ()  # innermost first
    duration_ns: int | None = None  # on the host; None if the call had not returned
    result: int | None = None  # the runtime's code
    device: int | None = None
    stream: int | None = None  # the handle; 0 is the default stream
    blocks: int | None = None
    nbytes: int | None = None  # of a launch's arguments, a block, a copy or a fill
    address: int | None = None  # of a block, a copy's target, or the event that is waited for
    source: int | None = None
    pinned: bool = False
    graph: int | None = None  # which graph was replayed, or captured this in place of running it
    device_start_ns: int | None = None
    device_end_ns: int | None = None
    pool_used: int | None = None
    pool_reserved: int | None = None
    stream_id: int | None = None  # the runtime's number, by which errors and the checker name it

    @property
    def where(self) -> str | None:
        """The innermost frame, as "file:line"."""
        return self.stack[0].where if self.stack else None

    @property
    def captured(self) -> bool:
        """Whether this went into a graph, and so runs only when that is replayed."""
        return self.graph is not None and self.kind != "replay"

    def __repr__(self) -> str:
        details = {**known_fields(self), "where": self.where}
        shown = (
            f"{name}={value if name in HANDLE_FIELDS else repr(value)}"
            for name, value in details.items()
            if value is not None
        )
        return f"TraceEvent({', '.join(shown)})"


_FIELD_NAMES = [field.name for field in fields(TraceEvent) if field.name != "stack"]


def known_fields(event: TraceEvent) -> dict[str, object]:
    """All that is set but the stack, with handles and addresses in hexadecimal."""
    known = {
        name: value
        for name in _FIELD_NAMES
        if (value := getattr(event, name)) is not None and value is not False
    }
    for name in HANDLE_FIELDS:
        if name in known:
            known[name] = hex(known[name])
    return known


def stream_name(event: TraceEvent) -> str:
    """As the checker names it, or by its handle where the trace does not have its number."""
    if event.stream_id is not None:
        return f"stream {event.stream_id}" + ("" if event.stream else " (default)")
    return f"stream {event.stream:#x}" if event.stream else "default stream"


@dataclass(frozen=True)
class Recording:
    """A trace at one moment."""

    events: list[TraceEvent]
    dropped: int
    backend: str
    title: str
    started_ns: int  # since 1970
    duration_ns: int

    @property
    def clock_name(self) -> str:
        return (
            "host-device time (a CPU's, not an NPU's)" if self.backend == "host" else "device time"
        )
