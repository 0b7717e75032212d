"""The report: one HTML file that needs no network. Its charts are drawn by report.js."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import TextIO

from ascendrt._trace.events import Recording, stream_name
from ascendrt._trace.memory import Block, Memory, place_name
from ascendrt._trace.summary import (
    KernelTotal,
    Site,
    cautions,
    counted,
    format_bytes,
    format_time,
    kernel_totals,
    piling_up,
    sites,
    total_size,
)
from ascendrt._trace.tracks import Slice, Track, lay_out

_FOLDER = Path(__file__).parent
_MOST_ROWS = 50
_MOST_DEPTH = 8


def _style(part: Slice) -> str:
    if part.event.result:
        return "failed"
    if part.number is None or part.event.captured:
        return "call"
    return {
        "replay": "launch",
        "fill": "copy",
        "stream_wait": "wait",
        "alloc": "call",
        "free": "call",
    }.get(part.event.kind, part.event.kind)


def _details(part: Slice) -> str:
    event = part.event
    lines = [event.name if part.number is None else event.call]
    if event.blocks is not None:
        lines.append(counted(event.blocks, "block"))
    if event.nbytes is not None:
        lines.append(format_bytes(event.nbytes) + (" of arguments" if event.blocks else ""))
    if event.stream is not None:
        lines.append(stream_name(event))
    if event.result:
        lines.append(f"failed with {event.result}")
    if event.duration_ns is None:
        lines.append("had not ended")
    return "\n".join(line for line in (*lines, event.where) if line)


def _lanes(track: Track, looks: dict[tuple[str, str, str], int]) -> list[list[int]]:
    """Rows of (start, length, look) triples, such that no two in a row overlap."""
    lanes: list[list[int]] = []
    for part in track.slices:
        if part.event.kind == "step" or part.event.pool_used is not None:
            continue
        look = looks.setdefault((part.label, _style(part), _details(part)), len(looks))
        free = (lane for lane in lanes if lane[-3] + lane[-2] <= part.start_ns)
        if (lane := next(free, None)) is None:
            if len(lanes) == _MOST_DEPTH:
                continue
            lanes.append(lane := [])
        lane += (part.start_ns, part.end_ns - part.start_ns, look)
    return lanes


def _chart_data(recording: Recording, memory: Memory) -> str:
    tracks = lay_out(recording)
    several = len({track.process for track in tracks}) > 1

    def named(name: str, process: int) -> str:
        return f"{process}: {name}" if several else name

    looks: dict[tuple[str, str, str], int] = {}
    rows = [(named(track.name, track.process), _lanes(track, looks)) for track in tracks]
    data = {
        "tracks": [{"name": name, "lanes": lanes} for name, lanes in rows if lanes],
        "looks": list(looks),
        "steps": sorted(event.time_ns for event in recording.events if event.kind == "step"),
        "memory": [
            {
                "name": named(place_name(device), process),
                "levels": [value for level in levels for value in level],
            }
            for (process, device), levels in memory.levels().items()
            if any(level.in_use for level in levels)
        ],
    }
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def _table(headings: Sequence[str], numeric: int, rows: Iterable[Sequence[str]], count: int) -> str:
    """The cells are HTML already. The first `numeric` columns hold figures."""

    def row(tag: str, cells: Sequence[str]) -> str:
        starts = [f'<{tag} class="figure">'] * numeric + [f"<{tag}>"] * (len(cells) - numeric)
        joined = (f"{start}{cell}</{tag}>" for start, cell in zip(starts, cells, strict=True))
        return f"<tr>{''.join(joined)}</tr>\n"

    body = "".join(row("td", cells) for cells in rows)
    rest = _note(f"and {count - _MOST_ROWS:,} more") if count > _MOST_ROWS else ""
    return f'<div class="scroll"><table>{row("th", headings)}{body}</table></div>{rest}'


def _note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def _site_row(site: Site) -> list[str]:
    first = site.blocks[0]
    where = '<span class="note">no stack recorded</span>'
    if first.stack:
        innermost = first.stack[0]._replace(file=Path(first.stack[0].file).name)
        frames = escape("\n".join(map(str, first.stack)))
        where = f"<details><summary>{escape(str(innermost))}</summary><pre>{frames}</pre></details>"
    ranges = escape(" / ".join(first.ranges))
    if any(block.ranges != first.ranges for block in site.blocks):
        ranges += " and others"
    return [format_bytes(site.nbytes), f"{len(site.blocks):,}", site.place, where, ranges]


def _blocks_table(blocks: list[Block], otherwise: str) -> str:
    found = sites(blocks)
    if not found:
        return _note(otherwise)
    headings = ("Size", "Blocks", "Memory", "Allocated at", "Inside")
    return _table(headings, 2, map(_site_row, found[:_MOST_ROWS]), len(found))


def _kernel_row(total: KernelTotal, timed: bool) -> list[str]:
    counts = total.runs, total.replayed, total.captured, total.failed
    figures = [f"{count:,}" for count in counts]
    if timed and total.timed:
        figures += [format_time(total.device_ns), format_time(total.device_ns / total.timed)]
    elif timed:
        figures += ["", ""]
    return [*figures, f"<code>{escape(total.name)}</code>"]


def _kernels_table(recording: Recording) -> str:
    totals = kernel_totals(recording.events)
    if not totals:
        return _note("Nothing was launched.")
    timed = any(total.timed for total in totals)
    headings = ["Runs", "In replays", "Captured", "Refused"]
    headings += ["Total", "Mean", "Kernel or graph"] if timed else ["Kernel or graph"]
    rows = (_kernel_row(total, timed) for total in totals[:_MOST_ROWS])
    table = _table(headings, len(headings) - 1, rows, len(totals))
    times = f"Total and mean are in {recording.clock_name}. A replay is timed only as a whole."
    return table + (_note(times) if timed else "")


def _leaks(memory: Memory) -> str:
    leaks = memory.leaks()
    parts = [_blocks_table(leaks, "Every block that was allocated in the trace was freed in it.")]
    if growing := piling_up(leaks):
        parts.append("<h3>Of those, piling up from step to step</h3>")
        parts.append(_blocks_table(growing, ""))
    elif leaks:
        parts.append(
            _note(
                "These may be weights or caches. With step() marks, blocks that pile up from step "
                "to step are shown apart."
            )
        )
    if leaks and not any(block.stack for block in leaks):
        parts.append(_note("Trace with stacks=True, or --stacks, to see where each was allocated."))
    if step_leaks := memory.step_leaks():
        parts.append("<h3>Allocated in one step and still live at the end of the next</h3>")
        parts.append(_blocks_table(step_leaks, ""))
    return "".join(parts)


def _cards(recording: Recording, memory: Memory, peak_bytes: int) -> str:
    counts = Counter(event.kind for event in recording.events)
    events = [event for event in recording.events if not event.result]
    copied = sum(event.nbytes or 0 for event in events if event.kind == "copy")
    waited = sum(event.duration_ns or 0 for event in recording.events if event.kind == "wait")
    leaks = memory.leaks()
    kernels = [total for total in kernel_totals(recording.events) if not total.is_graph]
    runs, replayed = sum(total.runs for total in kernels), sum(total.replayed for total in kernels)
    ran = "kernel ran" if runs == 1 else "kernels ran"
    cards = [
        ("", f"{runs:,}", f"{ran}, {replayed:,} in replays" if replayed else ran),
        ("", format_bytes(copied), f"in {counted(counts['copy'], 'copy', 'copies')}"),
        ("", format_time(waited), f"in {counted(counts['wait'], 'wait')}"),
        ("", format_bytes(peak_bytes), "peak device memory"),
        ("", format_bytes(Site(leaks).nbytes), f"still live, in {counted(len(leaks), 'block')}"),
    ]
    if growing := piling_up(leaks):
        small = f"piling up, in {counted(len(growing), 'block')}"
        cards.append((" bad", format_bytes(Site(growing).nbytes), small))
    if counts["compile"]:
        spent = sum(event.duration_ns or 0 for event in events if event.kind == "compile")
        cards.append(("", format_time(spent), f"in {counted(counts['compile'], 'compilation')}"))
    return "".join(
        f'<div class="card{mood}"><b>{big}</b>{small}</div>' for mood, big, small in cards
    )


def write(recording: Recording, file: TextIO) -> None:
    memory = Memory(recording.events)
    peak = memory.device_peak()
    timed = any(event.device_end_ns is not None for event in recording.events)
    texts = {
        "title": recording.title,
        "facts": f"{counted(len(recording.events), 'event')} in "
        f"{format_time(recording.duration_ns)} on the {recording.backend} backend",
        "clock": f"Streams show when work ran, in {recording.clock_name}."
        if timed
        else "Streams show when work was submitted. Record device times to see when it ran.",
        "peak_facts": f"{total_size(peak.blocks)}, at {format_time(peak.time_ns)}"
        if peak.blocks
        else "",
    }
    page = Template((_FOLDER / "report.html").read_text("utf-8")).substitute(
        {name: escape(text) for name, text in texts.items()},
        style=(_FOLDER / "report.css").read_text("utf-8"),
        script=(_FOLDER / "report.js").read_text("utf-8"),
        data=_chart_data(recording, memory),
        cautions="".join(f'<p class="caution">{escape(text)}</p>' for text in cautions(recording)),
        cards=_cards(recording, memory, peak.nbytes),
        leaks=_leaks(memory),
        peak=_blocks_table(peak.blocks, "No device memory was allocated."),
        kernels=_kernels_table(recording),
    )
    file.write(page)
