"""A result as the cells of a CSV row, and back.

A row is one line. Its checksum covers the cells that are read back, which a spreadsheet has no
reason to respell; the other cells only repeat them, for people and for CATLASS's scripts.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from typing import cast

from ascendrt.tune._job import Row, digest
from ascendrt.tune._results import Result, Status
from ascendrt.tune._space import from_json, to_json

_FORMAT_NAME, _VERSION = "ascendrt-tune-", 2
CHECKSUM_LENGTH = len(digest())

_CATLASS = ("case_id", "task_duration(us)", "device_id", "operation", "description")
_FRONT = (*_CATLASS, "status", "backend", "chip", "min(us)", "max(us)")
# The checksum is last, so a row that was cut short cannot pass for a whole one.
_BACK = ("message", "node", "samples(us)", "parameters", "fingerprint", "format", "checksum")
_REPEATS = ("task_duration(us)", "description", "min(us)", "max(us)")
_CHECKED = tuple(name for name in (*_FRONT, *_BACK[:-1]) if name not in _REPEATS)
# Format 2 adds these columns. A file that was begun without them goes on in format 1.
ADDED = _COUNTS, _HEADERS = "counts(json)", "headers(json)"
NEEDED = (*_CHECKED, "checksum")

# Text that a spreadsheet may take for a formula, a number, a date or a truth value.
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_MISREAD = re.compile(rf"[^a-z_]|(true|false)\s*$|{_MONTH}[\W\d]*\d[\W\d]*$", re.IGNORECASE)
_ESCAPE = re.compile(r"\\(?:[\\nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})")


def _escaped(text: str) -> str:
    """Unprintable characters as in Python. So is a space at the end, which editors drop."""
    cell = "".join(c if c.isprintable() and c != "\\" else ascii(c)[1:-1] for c in text)
    return f"{cell[:-1]}\\x20" if cell.endswith(" ") else cell


def _unescaped(cell: str) -> str:
    return _ESCAPE.sub(lambda match: match[0].encode().decode("unicode_escape"), cell)


def text_cell(text: str) -> str:
    """`text` on one line, behind an apostrophe where a spreadsheet might not keep it as text."""
    cell = _escaped(text)
    if cell.startswith("'"):
        cell = f"\\x27{cell[1:]}"  # so that it is the same text if a spreadsheet drops our mark
    return f"'{cell}" if _MISREAD.match(cell) else cell


def cell_text(cell: str) -> str:
    return _unescaped(cell.removeprefix("'"))


def _parameter_column(name: str) -> str:
    return (
        f"{name} (parameter)"
        if name.strip().lower() in (*_FRONT, *_BACK, *ADDED)
        else text_cell(name)
    )


def header(parameters: Iterable[str]) -> list[str]:
    return [*_FRONT, *sorted(map(_parameter_column, parameters)), *ADDED, *_BACK]


def _value_cell(value: object) -> str:
    if isinstance(value, int | float):
        return json.dumps(value).replace("-Infinity", "'-Infinity")
    return text_cell(str(value))


def _microseconds(time: float | None) -> str:
    return "" if time is None else f"{time:.3f}"


def to_cells(row: Row, version: int = _VERSION) -> dict[str, str]:
    result = row.result
    texts = {
        "operation": result.kernel,
        "status": result.status,
        "backend": result.backend,
        "chip": result.chip,
        "message": result.message,
        "node": result.node,
        "fingerprint": row.fingerprint,
        "format": f"{_FORMAT_NAME}{version}",
        "description": str(result.candidate),
    }
    cells = {
        **{_parameter_column(name): _value_cell(value) for name, value in result.candidate.items()},
        **{column: text_cell(text) for column, text in texts.items()},
        "case_id": str(result.case_id),
        "device_id": str(result.device),
        "task_duration(us)": _microseconds(result.median_us),
        "min(us)": _microseconds(result.min_us),
        "max(us)": _microseconds(result.max_us),
        "samples(us)": json.dumps(result.samples_us),
        _COUNTS: json.dumps(dict(result.counts)),
        _HEADERS: json.dumps(dict(row.headers)),
        "parameters": to_json(result.candidate),
    }
    return {**cells, "checksum": _checksum(cells)}


def _is_format_2(cells: Mapping[str, str]) -> bool:
    return cells["format"].removeprefix("'") != f"{_FORMAT_NAME}1"


def _checksum(cells: Mapping[str, str]) -> str:
    columns = (*_CHECKED, *ADDED) if _is_format_2(cells) else _CHECKED
    return digest(*(cells.get(column, "").removeprefix("'") for column in columns))


def check_version(cells: Mapping[str, str]) -> None:
    match = re.fullmatch(rf"{_FORMAT_NAME}(\d+)", cells.get("format", ""))
    if match and int(match[1]) > _VERSION:
        raise ValueError(
            f"it is in format {match[1]}, and this ascendrt reads up to {_VERSION}; upgrade it"
        )


def from_cells(cells: Mapping[str, str]) -> Row:
    if any(column not in cells for column in NEEDED):
        raise ValueError("cells are missing; delete the row to have its candidate measured again")
    if cells["checksum"] != _checksum(cells):
        raise ValueError(
            "the row was changed after it was written, perhaps by a spreadsheet; delete it to have "
            "its candidate measured again"
        )
    result = Result(
        case_id=int(cells["case_id"]),
        candidate=from_json(cells["parameters"]),
        status=cast(Status, cells["status"]),
        samples_us=tuple(json.loads(cells["samples(us)"])),
        message=cell_text(cells["message"]),
        kernel=cell_text(cells["operation"]),
        device=int(cells["device_id"]),
        node=cell_text(cells["node"]),
        backend=cell_text(cells["backend"]),
        chip=cell_text(cells["chip"]),
        counts=json.loads(cells[_COUNTS]) if _is_format_2(cells) else {},
    )
    headers = json.loads(cells[_HEADERS]) if _is_format_2(cells) else {}
    return Row(result, cells["fingerprint"], headers)
