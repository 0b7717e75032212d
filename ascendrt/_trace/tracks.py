"""Where each event is drawn: on its stream's track or on its thread's."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from ascendrt._trace.events import Recording, TraceEvent, stream_name

_QUEUED = ("launch", "replay", "copy", "fill", "stream_wait")
# The process, the device, the handle and the number.
_StreamKey = tuple[int, int, int, int | None]


@dataclass(slots=True)
class Slice:
    start_ns: int
    end_ns: int
    event: TraceEvent
    number: int | None  # in the events; None for the call behind work that has device times

    @property
    def label(self) -> str:
        event = self.event
        if self.number is None:
            return event.call or ""
        if event.kind in ("alloc", "free"):
            return f"{event.name} {event.kind}"
        if event.kind == "compile":
            return f"compile {event.name}"
        if event.kind in ("wait", "stream_wait"):
            return f"wait for {event.name}"
        return f"capture {event.name}" if event.captured else event.name


@dataclass
class Track:
    process: int
    thread: int | None  # None for a stream
    name: str
    slices: list[Slice]  # by start; on a stream they never overlap
    on_device_clock: bool = False


def _stream_tracks(streams: dict[_StreamKey, list[Slice]]) -> list[Track]:
    tracks = []
    for (process, device, *_), slices in sorted(streams.items(), key=lambda item: item[0][:2]):
        name = stream_name(slices[0].event)
        slices.sort(key=lambda part: part.start_ns)
        for earlier, later in pairwise(slices):  # two threads can submit at once
            earlier.end_ns = min(earlier.end_ns, later.start_ns)
        timed = slices[0].event.device_start_ns is not None
        tracks.append(
            Track(process, None, f"device {device} {name}" if device >= 0 else name, slices, timed)
        )
    return tracks


def lay_out(recording: Recording) -> list[Track]:
    """Streams come first. One shows when work ran if that is known, or else when it was queued."""
    streams: defaultdict[_StreamKey, list[Slice]] = defaultdict(list)
    threads: defaultdict[tuple[int, int], list[Slice]] = defaultdict(list)
    events = recording.events
    timed = {(event.process, event.stream) for event in events if event.device_end_ns is not None}
    for number, event in enumerate(events):
        end = recording.duration_ns
        if event.duration_ns is not None:
            end = event.time_ns + event.duration_ns
        call = Slice(event.time_ns, end, event, number)
        thread = event.process, event.thread
        if event.stream is None or event.kind not in _QUEUED or event.captured or event.result:
            threads[thread].append(call)
            continue
        device = -1 if event.device is None else event.device
        stream = event.process, device, event.stream, event.stream_id
        if event.device_start_ns is not None and event.device_end_ns is not None:
            streams[stream].append(Slice(event.device_start_ns, event.device_end_ns, event, number))
            call.number = None
            threads[thread].append(call)
        elif (event.process, event.stream) in timed:
            threads[thread].append(call)
        else:
            streams[stream].append(call)
    tracks = _stream_tracks(streams)
    for (process, thread_id), slices in threads.items():
        slices.sort(key=lambda part: (part.start_ns, -part.end_ns))
        name = "main thread" if thread_id == process else f"thread {thread_id}"
        tracks.append(Track(process, thread_id, name, slices))
    return tracks
