"""A trace as CSV, in msMemScope's columns."""

from __future__ import annotations

import csv
from collections.abc import Iterator
from typing import NamedTuple, TextIO

from ascendrt._trace.events import Recording, TraceEvent

COLUMNS = [
    "ID",
    "Event",
    "Event Type",
    "Name",
    "Timestamp(ns)",
    "Process Id",
    "Thread Id",
    "Device Id",
    "Ptr",
    "Attr",
    "Call Stack(Python)",
    "Call Stack(C)",
]
_MISSING = "N/A"


class _Row(NamedTuple):
    time_ns: int
    category: str
    subtype: str
    event: TraceEvent
    extra: dict[str, object]


def _as_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    starts_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return "'" + text if starts_formula else text


def _rows(recording: Recording) -> Iterator[_Row]:
    allocations: dict[tuple[int, bool, int | None], int] = {}
    for number, event in enumerate(recording.events):
        time_ns = event.time_ns
        if event.kind in ("alloc", "free") and not event.result:
            key = event.process, event.name == "pool", event.address
            if event.kind == "alloc":
                allocations[key] = number
            extra: dict[str, object] = {"allocation_id": allocations.get(key), "owner": event.name}
            subtype = "PTA" if event.name == "pool" else "HOST" if event.pinned else "HAL"
            yield _Row(
                time_ns, "MALLOC" if event.kind == "alloc" else "FREE", subtype, event, extra
            )
        elif event.kind == "launch":
            yield _Row(time_ns, "KERNEL_LAUNCH", "KERNEL_LAUNCH", event, {"taskId": number})
            if event.device_start_ns is not None and event.device_end_ns is not None:
                extra = {"taskId": number, "backend": recording.backend}
                yield _Row(event.device_start_ns, "KERNEL_LAUNCH", "KERNEL_START", event, extra)
                yield _Row(event.device_end_ns, "KERNEL_LAUNCH", "KERNEL_END", event, extra)
        elif event.kind == "range":
            yield _Row(time_ns, "MSTX", "Range_start", event, {})
            if event.duration_ns is not None:
                yield _Row(time_ns + event.duration_ns, "MSTX", "Range_end", event, {})
        elif event.kind in ("mark", "step"):
            yield _Row(time_ns, "MSTX", "Mark", event, {})
        else:  # msMemScope has no word for these
            yield _Row(
                time_ns, "RUNTIME", event.kind.upper(), event, {"duration": event.duration_ns}
            )


def _attributes(row: _Row) -> str:
    event = row.event
    values = {
        **row.extra,
        "addr": event.address and hex(event.address),
        "size": event.nbytes,
        "total": event.pool_reserved,
        "used": event.pool_used,
        "streamId": event.stream,
        "blocks": event.blocks,
        "graph": event.graph,
        "call": event.call,
        "result": event.result,
    }
    return "{" + ",".join(f"{key}:{item}" for key, item in values.items() if item is not None) + "}"


def write(recording: Recording, file: TextIO) -> None:
    writer = csv.writer(file)
    writer.writerow(COLUMNS)
    for number, row in enumerate(sorted(_rows(recording), key=lambda row: row.time_ns)):
        event = row.event
        stack = _as_text("\n".join(map(str, event.stack)))
        is_python = bool(event.stack) and event.stack[0].line != 0
        writer.writerow(
            (
                number,
                row.category,
                row.subtype,
                _MISSING if row.category in ("MALLOC", "FREE") else _as_text(event.name),
                recording.started_ns + row.time_ns,
                event.process,
                event.thread,
                _MISSING if event.device is None else event.device,
                hex(event.address) if event.address else _MISSING,
                _attributes(row),
                stack if is_python else "",
                "" if is_python else stack,
            )
        )
