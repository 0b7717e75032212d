"""Seeing to it that a sweep measures one version of its source."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ascendrt._compile import cache

# It is not a member, because a SourceWatch is pickled with its job.
_LOCK = threading.Lock()
_DIGEST_LENGTH = 12
# So that they fit one cell of a spreadsheet. Any others are noted in the next rows.
_MOST_HEADERS_IN_A_ROW = 100


class SourceChangedError(ValueError):
    """A file was edited during the sweep. No candidate is to blame for that."""


class SourceWatch:
    """Remembers each file that a sweep's builds read, as it was when it was first seen."""

    def __init__(self, files: Iterable[str] = ()) -> None:
        self._seen = {(file, True): cache.fingerprint(file, by_content=True) for file in files}
        self._given = set(self._seen)

    def headers(self) -> dict[str, str]:
        """The digest of each of the user's headers that has been read so far."""
        with _LOCK:
            seen = {key: digest for key, digest in self._seen.items() if key not in self._given}
        return {
            os.path.abspath(file): digest[:_DIGEST_LENGTH]
            for (file, is_own), digest in seen.items()
            if is_own and digest
        }

    @contextlib.contextmanager
    def building(self) -> Iterator[None]:
        """Raise SourceChangedError, in place of the block's result or error, after an edit."""
        self._check({})
        with cache.watching() as files:
            try:
                yield
            finally:
                self._check(files)

    def _check(self, more: dict[str, bool]) -> None:
        with _LOCK:
            for entry in dict.fromkeys([*self._seen, *more.items()]):
                now = cache.fingerprint(*entry)
                if self._seen.setdefault(entry, now) != now:
                    raise SourceChangedError(
                        f"{entry[0]} changed during the sweep. The rows so far are all of the "
                        "earlier version: restore that to resume, or start a new CSV file"
                    )


class SavedHeaders:
    """The headers that a CSV file has noted, each in the first row that was built with it.

    Their paths are relative to the source's folder, so that a project can be moved.
    """

    def __init__(self, source: object) -> None:
        self._folder = source.parent if isinstance(source, Path) else Path()
        self._noted: set[str] = set()

    def first_changed(self, saved: Mapping[str, str]) -> str | None:
        """Take note of a saved row's. One that this machine does not have cannot be compared."""
        self._noted.update(saved)
        for name, digest in saved.items():
            now = cache.fingerprint(os.path.abspath(self._folder / name), by_content=True)
            if now is not None and not now.startswith(digest):
                return name
        return None

    def to_save(self, read: Mapping[str, str]) -> dict[str, str]:
        named = ((os.path.relpath(path, self._folder), digest) for path, digest in read.items())
        new = dict([pair for pair in named if pair[0] not in self._noted][:_MOST_HEADERS_IN_A_ROW])
        self._noted.update(new)
        return new
