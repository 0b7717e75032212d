"""The CSV file. It is only ever added to, except that a last row that was cut short is dropped."""

from __future__ import annotations

import codecs
import csv
import fcntl
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ascendrt.tune import _rows
from ascendrt.tune._job import Row
from ascendrt.tune._results import Results

# So that they fit one cell of a spreadsheet, which holds 32,767 characters.
MOST_SAMPLES = 2000


class _Content(NamedTuple):
    columns: list[str]
    rows: list[Row]
    length: int  # in bytes, without a row that was cut short


def _line(cells: Iterable[str]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue().encode()


def _cells(line: bytes, errors: str = "strict") -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line.decode("utf-8", errors)]), [])]


def _is_cut_short(line: bytes, columns: Sequence[str]) -> bool:
    if line.endswith((b"\n", b"\r")) or not line.partition(b",")[0].isdigit():
        return False
    cells = _cells(line, "replace")  # the cut may be inside a character
    *before, checksum = cells
    at = columns.index("checksum")
    return len(before) < at or (len(before) == at and len(checksum) < _rows.CHECKSUM_LENGTH)


def _parse(data: bytes, path: Path) -> _Content:
    lines = data.removeprefix(codecs.BOM_UTF8).splitlines(keepends=True) or [b""]
    rows: dict[int, Row] = {}
    number = 1
    try:
        columns = _cells(lines[0])
        if len(lines) > 1:
            _rows.check_version(dict(zip(columns, _cells(lines[1], "replace"), strict=False)))
        if missing := [name for name in _rows.NEEDED if columns.count(name) != 1]:
            raise ValueError(
                f"this is not the header of a sweep's results: it needs one column {missing[0]!r}"
                "; if a spreadsheet saved the file, save it with commas and the header first"
            )
        cut = lines.pop() if len(lines) > 1 and _is_cut_short(lines[-1], columns) else b""
        for line in lines[1:]:
            number += 1
            cells = dict(zip(columns, _cells(line), strict=False))
            if any(cells.values()):
                _rows.check_version(cells)
                row = _rows.from_cells(cells)
                if rows.setdefault(row.result.case_id, row).result != row.result:
                    raise ValueError(f"case {row.result.case_id} has two rows; delete one")
    except UnicodeDecodeError:
        raise ValueError(f"{path}, line {number}: it is not UTF-8; save it as CSV UTF-8") from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}, line {number}: {error}") from None
    return _Content(columns, list(rows.values()), len(data) - len(cut))


def load(path: str | os.PathLike[str]) -> Results[object]:
    """The results in the CSV of a sweep, which may be unfinished or still running.

    Parameters
    ----------
    path : str or Path

    Raises
    ------
    ValueError
        If the file is not a sweep's, or a row was changed. The message gives the line.
    """
    path = Path(path)
    data = path.read_bytes()  # the header comes with the first row
    results = Results(row.result for row in (_parse(data, path).rows if data else ()))
    if len({(result.backend, result.chip) for result in results}) > 1:
        raise ValueError(f"{path} mixes results from different chips or backends")
    return results


class Store:
    """A sweep's file, locked against other sweeps. Nothing in it changes before the first `add`."""

    def __init__(self, path: str | os.PathLike[str], parameters: Iterable[str]) -> None:
        self.path = Path(path)
        if self.path.exists() and not self.path.is_file():
            raise ValueError(f"csv must name a regular file, and {self.path} is not one")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self.path.open("a+b")
        try:
            self._lock()
            self._read(_rows.header(parameters))
        except BaseException:
            self._file.close()
            raise

    def _lock(self) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ValueError(f"another sweep is writing to {self.path}") from None

    def _read(self, header: list[str]) -> None:
        self._file.seek(0)
        data, first_line = self._file.read(), _line(header)
        if first_line.startswith(data):
            content, self._lacking = _Content(header, [], len(data)), first_line[len(data) :]
        else:
            content = _parse(data, self.path)
            self._lacking = b"" if data.endswith((b"\n", b"\r"), 0, content.length) else b"\n"
        self._columns, self.rows = content.columns, content.rows
        self._cut_at = content.length if content.length < len(data) else None

    def add(self, row: Row) -> None:
        if self._cut_at is not None:
            self._file.truncate(self._cut_at)
        has_added = all(name in self._columns for name in _rows.ADDED)
        cells = _rows.to_cells(row) if has_added else _rows.to_cells(row, 1)
        self._file.write(self._lacking + _line(cells.get(name, "") for name in self._columns))
        self._cut_at, self._lacking = None, b""
        self._file.flush()
        os.fsync(self._file)

    def close(self) -> None:
        self._file.close()
