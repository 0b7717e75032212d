"""The side of the pytest plugin that needs ascendrt, and not pytest."""

from __future__ import annotations

import contextlib
import gc
import sys
from collections.abc import Iterator, Sequence

from ascendrt._device import Device, opened_devices
from ascendrt._errors import AscendError, BackendError, CheckError, KernelError
from ascendrt._runtime import base as _base
from ascendrt._trace import trace
from ascendrt.testing._dev_context import DevContext

HOST_TIMEOUT = 60.0
NPU_TIMEOUT = 1.0
MOST_LISTED = 20
MOST_DISCARDED = 10_000


def _holdings() -> dict[str, int]:
    held = _base.census()
    del held["deferred"]
    held["blocks"] = sum(device.allocator.stats().blocks for device in opened_devices())
    return held


class LeakWatch:
    """Finds what was made after it started, and is still there."""

    def __init__(self) -> None:
        self._before = _holdings()
        self._trace = trace(stacks=1)

    def restart(self) -> None:
        """Excuse the memory that has been allocated so far."""
        self._trace.close()
        self._trace = trace(stacks=1)

    def leaks(self) -> list[str]:
        if not self._find():
            return []
        sys.last_value = sys.last_traceback = None
        gc.collect()
        return self._find()

    def __enter__(self) -> LeakWatch:
        return self

    def __exit__(self, *exception: object) -> None:
        self._trace.close()

    def _find(self) -> list[str]:
        growth = {what: count - self._before[what] for what, count in _holdings().items()}
        found = []
        if not self._trace.dropped:  # otherwise only their number is known
            del growth["blocks"]
            found = [
                f"{block.nbytes} bytes of {'pinned' if block.device is None else 'device'} memory"
                + (f", allocated at {block.where}" if block.where else "")
                for block in self._trace.leaks()
            ]
        if len(found) > MOST_LISTED:
            found[MOST_LISTED:] = [f"{len(found) - MOST_LISTED} more blocks"]
        return found + [f"{what}: {count}" for what, count in growth.items() if count > 0]


class Session:
    """The settings of one test run."""

    def __init__(self, *, backend: str | None, timeout: float | None, check: bool) -> None:
        loaded = _base.backend()
        if backend not in (None, "auto", loaded):
            raise BackendError(f"--ascend-backend={backend} came too late: {loaded} is loaded")
        self.on_host = loaded == "host"
        self._timeout = timeout or (HOST_TIMEOUT if self.on_host else NPU_TIMEOUT)
        # Where ASCENDRT_CHECK is set, the core has already followed it.
        self._check = check and (_base.checking() or self._checks_by_default())

    def _checks_by_default(self) -> bool:
        return self.on_host and _base.check_setting() is None

    @contextlib.contextmanager
    def opened(self, index: int) -> Iterator[Device]:
        was_checking = _base.checking()
        _base.set_checking(self._check)
        try:
            yield Device(index)
        finally:
            _base.set_checking(was_checking)

    def make_context(self, device: Device) -> DevContext:
        return DevContext(device, timeout=self._timeout)

    def watch_leaks(self) -> LeakWatch:
        return LeakWatch()

    def ignoring(self, kinds: Sequence[str]) -> contextlib.AbstractContextManager[None]:
        from ascendrt._runtime.checking import ignoring  # noqa: PLC0415 (only the marker needs it)

        return ignoring(*kinds)

    def quietly(self) -> contextlib.AbstractContextManager[None]:
        """For cleaning up after a test that has already failed."""
        return contextlib.suppress(AscendError)

    def settle(self) -> None:
        """Wait for the work that is left, and raise its first failure. No later test gets any."""
        try:
            self._wait()
        except (CheckError, KernelError):
            self.discard_failures()
            raise

    def discard_failures(self) -> None:
        # Bounded, as a stream in stop-on-failure mode repeats its fault for ever.
        with self.quietly():
            for _ in range(MOST_DISCARDED):
                with contextlib.suppress(CheckError, KernelError):
                    return self._wait()

    def _wait(self) -> None:
        for device in opened_devices():
            device.synchronize(self._timeout)
