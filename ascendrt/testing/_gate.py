"""Holding a stream, so that a race has a fixed order."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from ascendrt._errors import DeviceTimeoutError
from ascendrt._runtime.gate import Hold
from ascendrt._runtime.stream import Stream


class Gate:
    """A held stream. Made by `gate`."""

    def __init__(self, stream: Stream) -> None:
        self._hold = Hold(stream)
        self._is_open = False

    @property
    def is_open(self) -> bool:
        """Whether the gate has been opened."""
        return self._is_open

    def open(self) -> None:
        """Let the stream go on. Any thread may call it, and again."""
        self._is_open = True
        self._hold.release()

    def __repr__(self) -> str:
        return f"<Gate {'open' if self._is_open else 'shut'}>"


@contextlib.contextmanager
def gate(stream: Stream, timeout: float | None = 30) -> Iterator[Gate]:
    """Hold the work that the block queues on a stream, until `open()` or the end of the block.

    Parameters
    ----------
    stream : Stream
        The stream to hold.
    timeout : float or None
        After this many seconds the gate opens by itself, so that a test fails instead of hanging.

    Raises
    ------
    DeviceTimeoutError
        At the end of the block, if the gate had to open by itself.
    """
    if timeout is not None and not 0 < timeout <= threading.TIMEOUT_MAX:
        raise ValueError(f"timeout must be a positive number of seconds or None, not {timeout}")
    held = Gate(stream)
    ended, expired = threading.Event(), threading.Event()

    def watch() -> None:
        if not ended.wait(timeout) and not held.is_open:
            expired.set()
            held.open()

    watchdog = threading.Thread(target=watch, name="ascendrt gate", daemon=True)
    watchdog.start()
    try:
        yield held
    finally:
        ended.set()
        watchdog.join()
        held.open()
    if expired.is_set():
        raise DeviceTimeoutError(f"the gate was still shut after {timeout} s, and opened by itself")
