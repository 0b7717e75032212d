"""Seeing to it that a sweep measures one version of its source."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterable, Iterator

from ascendrt._compile import cache

# It is not a member, because a SourceWatch is pickled with its job.
_LOCK = threading.Lock()


class SourceChangedError(ValueError):
    """A file was edited during the sweep. No candidate is to blame for that."""


class SourceWatch:
    """Remembers each file that a sweep's builds read, as it was when it was first seen."""

    def __init__(self, files: Iterable[str] = ()) -> None:
        self._seen = {(file, True): cache.fingerprint(file, by_content=True) for file in files}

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
