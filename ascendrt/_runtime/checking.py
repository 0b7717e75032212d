"""Switching kinds of the checker's findings off."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ascendrt._runtime import base as _base

# In the order of the host device's bits.
KINDS = (
    "race",
    "use-after-free",
    "out-of-bounds",
    "uninitialized",
    "bad-pointer",
    "leak",
    "pipe",
    "flag",
    "cache-line",
    "state",
    "overflow",
)

_ignored: list[str] = []


def _apply() -> None:
    _base.ignore_findings(sum(1 << KINDS.index(kind) for kind in set(_ignored)))


@contextlib.contextmanager
def ignoring(*kinds: str) -> Iterator[None]:
    """Drop findings of these kinds, in the whole process, while the block runs."""
    for kind in kinds:
        if kind not in KINDS:
            raise ValueError(f"{kind!r} is not a kind of finding; they are {', '.join(KINDS)}")
    _ignored.extend(kinds)
    _apply()
    try:
        yield
    finally:
        for kind in kinds:
            _ignored.remove(kind)
        _apply()
