"""Chrome's trace event format, which Perfetto opens. A trace can be read back from it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TextIO, get_args

from ascendrt._trace.events import HANDLE_FIELDS, Frame, Kind, Recording, TraceEvent, known_fields
from ascendrt._trace.memory import Memory, place_name
from ascendrt._trace.tracks import Slice, lay_out

FORMAT = "ascendrt trace"
VERSION = 2  # Version 1 had no stream_id and no compile events.
_FIRST_STREAM_ID = 1 << 30  # above every thread id
_HEADER_FIELDS = ("dropped", "backend", "title", "started_ns", "duration_ns")

_Entry = dict[str, object]
_Stacks = dict[tuple[Frame, ...], int]


def _slice_entry(part: Slice, stacks: _Stacks) -> _Entry:
    event = part.event
    entry: _Entry = {"name": part.label, "ts": part.start_ns / 1000}
    if event.kind in ("mark", "step") or event.pool_used is not None:
        entry |= {"ph": "i", "s": "p" if event.kind == "step" else "t"}
    else:
        entry |= {"ph": "X", "dur": (part.end_ns - part.start_ns) / 1000}
    if part.number is None:
        return entry | {"cat": "submit", "args": {"submits": event.name}}
    details = {"number": part.number, **known_fields(event)}
    if event.stack:
        details |= {"where": event.where, "stack": stacks.setdefault(event.stack, len(stacks))}
    return entry | {"cat": event.kind, "args": details}


def _entries(recording: Recording, stacks: _Stacks) -> Iterator[_Entry]:
    tracks = lay_out(recording)
    for process in sorted({track.process for track in tracks}):
        name = f"{recording.title} ({recording.backend} backend)"
        yield {"ph": "M", "name": "process_name", "pid": process, "tid": 0, "args": {"name": name}}
    for position, track in enumerate(tracks):
        place = {"pid": track.process, "tid": track.thread or _FIRST_STREAM_ID + position}
        name = track.name
        if track.thread is None:
            name += f", {recording.clock_name if track.on_device_clock else 'as submitted'}"
        yield {"ph": "M", "name": "thread_name", **place, "args": {"name": name}}
        yield {"ph": "M", "name": "thread_sort_index", **place, "args": {"sort_index": position}}
        for part in track.slices:
            yield _slice_entry(part, stacks) | place
    for (process, device), levels in Memory(recording.events).levels().items():
        counter = {"ph": "C", "name": f"{place_name(device)} memory", "pid": process, "tid": 0}
        for level in levels:
            values = {"in use": level.in_use, "reserved": level.reserved}
            yield counter | {"ts": level.time_ns / 1000, "args": values}


def write(recording: Recording, file: TextIO) -> None:
    encode = json.JSONEncoder(separators=(",", ":")).encode
    stacks: _Stacks = {}
    file.write('{"displayTimeUnit":"ns","traceEvents":[')
    for number, entry in enumerate(_entries(recording, stacks)):
        file.write(("," if number else "") + "\n" + encode(entry))
    header = {name: getattr(recording, name) for name in _HEADER_FIELDS}
    header = {"format": FORMAT, "version": VERSION, **header, "stacks": list(stacks)}
    file.write(f'\n],"otherData":{encode(header)}}}\n')


def read(file: TextIO) -> Recording:
    try:
        document = json.load(file)
        header = document["otherData"]
        if header["format"] != FORMAT:
            raise ValueError(f"its format is {header['format']!r}")
        if header["version"] <= VERSION:
            stacks = [tuple(Frame(*frame) for frame in stack) for stack in header["stacks"]]
            events = {}
            for entry in document["traceEvents"]:
                details = entry.get("args", {})
                if "number" not in details:
                    continue
                number = details.pop("number")
                if details["kind"] not in get_args(Kind):
                    raise ValueError(f"an event is of kind {details['kind']!r}")
                if details.pop("where", None) is not None:
                    details["stack"] = stacks[details["stack"]]
                details |= {key: int(details[key], 16) for key in HANDLE_FIELDS if key in details}
                events[number] = TraceEvent(**details)
            ordered = [events[number] for number in sorted(events)]
            return Recording(ordered, **{name: header[name] for name in _HEADER_FIELDS})
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{file.name} is not a JSON trace of ascendrt's: {problem}") from error
    raise ValueError(
        f"{file.name} is in trace format {header['version']}, and this ascendrt reads up to "
        f"{VERSION}: upgrade ascendrt"
    )
