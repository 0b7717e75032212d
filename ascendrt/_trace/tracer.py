"""`trace()` and the `Trace` that it gives."""

from __future__ import annotations

import operator
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ascendrt._device import Device
from ascendrt._runtime.base import backend
from ascendrt._trace import recorder as _recorder
from ascendrt._trace.events import Kind, Recording, TraceEvent
from ascendrt._trace.export import chrome, memscope, report
from ascendrt._trace.memory import Block, Memory, Peak
from ascendrt._trace.reading import DEFAULT_CAPACITY, Source
from ascendrt._trace.summary import counted, describe

Hook = Callable[[TraceEvent], object]

_WRITERS = {".csv": memscope.write, ".html": report.write, ".htm": report.write}


class _HookErrors:
    """A hook runs inside a runtime call, which cannot raise: its error is kept for close()."""

    def __init__(self) -> None:
        self.first: BaseException | None = None
        self.count = 0

    def add(self, error: BaseException) -> None:
        self.count += 1
        if self.first is None:
            self.first = error

    def raise_first(self) -> None:
        error, self.first = self.first, None
        if error is None:
            return
        try:
            if self.count > 1:
                message = f"launch hooks raised {self.count} times; only the first error is kept"
                warnings.warn(message, RuntimeWarning, stacklevel=4)
        finally:
            raise error

    def __del__(self) -> None:
        if self.first is not None:
            message = f"a launch hook raised, and no close() was left to raise it: {self.first!r}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)


class _Recorder:
    """The part of a Trace that records."""

    def __init__(self, source: Source, before: Hook | None, after: Hook | None) -> None:
        self.source = source
        self.errors = _HookErrors()
        self.session = _recorder.Session(source.log, before, after, self.errors.add)
        self.duration_ns: int | None = None  # once stopped

    def read(self) -> Recording:
        return self.source.read(backend(), Path(sys.argv[0]).name or "python", self.duration_ns)


class Trace:
    """What `trace()` records, or `Trace.load()` reads.

    The results can be read while it records, and after it is closed.
    """

    def __init__(self, content: Recording | _Recorder) -> None:
        self._content = content

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Trace:
        """Read a trace that was saved as JSON.

        Parameters
        ----------
        path : str or Path

        Raises
        ------
        ValueError
            If the file is not a trace, or is of a newer version.
        """
        with Path(path).open(encoding="utf-8") as file:
            return cls(chrome.read(file))

    def close(self) -> None:
        """Stop recording, and raise the first exception that a launch hook raised."""
        if recorder := self._running():
            recorder.duration_ns = recorder.source.log.elapsed_ns()
            recorder.session.stop()
            recorder.errors.raise_first()

    def __enter__(self) -> Trace:
        if not self._running():
            raise ValueError("the Trace is closed")
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        if self._running():
            return "<Trace, recording>"
        return f"<Trace of {counted(len(self.events), 'event')}, {self.dropped:,} dropped>"

    @contextmanager
    def range(self, name: str) -> Iterator[None]:
        """Name the time that this thread spends in a `with` block. Ranges nest.

        Parameters
        ----------
        name : str

        Raises
        ------
        ValueError
            If the trace is closed.
        """
        scope = self._annotate("range", name)
        try:
            yield
        finally:
            scope.end()

    def mark(self, name: str) -> None:
        """Name this moment.

        Parameters
        ----------
        name : str

        Raises
        ------
        ValueError
            If the trace is closed.
        """
        self._annotate("mark", name)

    def step(self, name: str = "step") -> None:
        """Mark the boundary between two iterations, for `leaks(between_steps=True)`.

        Parameters
        ----------
        name : str

        Raises
        ------
        ValueError
            If the trace is closed.
        """
        self._annotate("step", name)

    @property
    def events(self) -> list[TraceEvent]:
        """All that was recorded, in the order in which it was."""
        return self._recording().events

    @property
    def dropped(self) -> int:
        """How many events came after the trace was full."""
        content = self._content
        return content.source.log.dropped if isinstance(content, _Recorder) else content.dropped

    @property
    def backend(self) -> str:
        """Where it ran: "cann" or "host". Device times of the latter are a CPU's."""
        return backend() if isinstance(self._content, _Recorder) else self._content.backend

    def leaks(self, *, between_steps: bool = False) -> list[Block]:
        """The blocks that were allocated in the trace and not freed in it, oldest first.

        With `between_steps`: those that were allocated between two step marks and were still
        live at the next, whether or not they were freed later.
        """
        memory = self._memory()
        if not between_steps:
            return memory.leaks()
        if (marks := max(memory.steps.values(), default=0)) < 3:
            raise ValueError(f"leaks between steps need 3 step() marks, and there are {marks}")
        return memory.step_leaks()

    def peak_memory(self, device: Device | int | None = None, *, pinned: bool = False) -> Peak:
        """The most memory in use at once: on one device, on all, or in pinned host memory.

        Parameters
        ----------
        device : Device or int, optional
            By default all devices count together.
        pinned : bool
            Whether to count pinned host memory instead.

        Raises
        ------
        ValueError
            If both are given.
        """
        if device is None:
            return self._memory().peak(lambda block: (block.device is None) == pinned)
        if pinned:
            raise ValueError("pinned memory belongs to no device: give device or pinned, not both")
        index = device.index if isinstance(device, Device) else operator.index(device)
        return self._memory().peak(lambda block: block.device == index)

    def summary(self) -> str:
        """A few lines of totals, as `ascendrt trace` prints them."""
        return describe(self._recording())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a report for `.html`, msMemScope's columns for `.csv`, or else Chrome JSON.

        Parameters
        ----------
        path : str or Path
            Its suffix chooses the format. A file that is there is replaced.
        """
        target = Path(path)
        recording = self._recording()
        with target.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            _WRITERS.get(target.suffix.lower(), chrome.write)(recording, file)

    def _running(self) -> _Recorder | None:
        content = self._content
        return content if isinstance(content, _Recorder) and content.duration_ns is None else None

    def _annotate(self, kind: Kind, name: str) -> _recorder.Range:
        if not isinstance(name, str):
            raise TypeError(f"name must be a str, not {type(name).__name__}")
        if "\0" in name:
            raise ValueError("name must not contain a NUL character")
        if not (recorder := self._running()):
            raise ValueError("the Trace is closed")
        return recorder.session.annotate(kind, name.encode("utf-8", "backslashreplace"))

    def _recording(self) -> Recording:
        content = self._content
        if not isinstance(content, _Recorder):
            return content
        if content.duration_ns is None:
            return content.read()
        self._content = recording = content.read()
        return recording

    def _memory(self) -> Memory:
        recording = self._recording()
        if recording.dropped:
            warnings.warn(
                f"the trace dropped {counted(recording.dropped, 'event')}, so this is how memory "
                "stood when it filled: raise its capacity",
                RuntimeWarning,
                stacklevel=3,
            )
        return Memory(recording.events)


def trace(
    *,
    stacks: bool | int = False,
    device_times: bool = False,
    capacity: int = DEFAULT_CAPACITY,
    before_launch: Hook | None = None,
    after_launch: Hook | None = None,
) -> Trace:
    """Record every launch, allocation, free, copy and wait of all threads, until it is closed.

    Parameters
    ----------
    stacks : bool or int
        Also record Python call stacks: True for 32 frames, or how many.
    device_times : bool
        Also record when queued work started and ended on the device.
    capacity : int
        The most events to keep. Later ones are counted in `dropped`.
    before_launch : callable, optional
        Called with each launch's event on the launching thread, before the launch. It may not
        allocate, submit or wait. What it raises is raised on closing.
    after_launch : callable, optional
        The same, once the launch has been queued or refused.

    Returns
    -------
    Trace
        It is a context manager.
    """
    for name, hook in (("before_launch", before_launch), ("after_launch", after_launch)):
        if hook is not None and not callable(hook):
            raise TypeError(f"{name} must be callable or None, not {type(hook).__name__}")
    return Trace(_Recorder(Source(capacity, stacks, device_times), before_launch, after_launch))
