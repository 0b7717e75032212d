"""Counts of a kernel's work on the host device, which would be the same on an NPU."""

from __future__ import annotations

import contextlib
import ctypes
import threading
from collections.abc import Iterator

import numpy as np

import ascendrt as art
from ascendrt import host

# As AscendrtCounts in kernel_abi.h has them.
_MEMORIES = ("GM", "UB", "L1", "L0A", "L0B", "L0C", "BIAS", "FIXBUF")
_NAMES = (
    *(f"peak {memory}" for memory in _MEMORIES),
    *(f"{source} to {target}" for source in _MEMORIES for target in _MEMORIES),
    "multiply-adds",
)
# The host device counts for one stream at a time. A kernel that hangs may go on adding, so the
# totals are never freed.
_lock = threading.Lock()
_totals = np.zeros(len(_NAMES), np.uint64)


@contextlib.contextmanager
def counting(stream: art.Stream, counts: dict[str, int]) -> Iterator[None]:
    """Add to `counts` what runs on `stream` inside the block. On CANN, nothing is added."""
    if art.backend() != "host":
        yield
        return
    count_in = ctypes.CDLL(str(host.library_path())).ascendrtKernelCountIn
    count_in.argtypes, count_in.restype = [ctypes.c_void_p, ctypes.c_void_p], None
    with _lock:
        _totals.fill(0)
        count_in(int(stream.handle), _totals.ctypes.data)
        try:
            yield
        finally:
            count_in(None, None)
        counts.update((name, int(n)) for name, n in zip(_NAMES, _totals, strict=True) if n)
