"""The side of the pytest plugin that needs ascendrt, and not pytest."""

from __future__ import annotations

import contextlib
import gc
import sys
import threading
from collections.abc import Iterator, Sequence

from ascendrt._device import Device, opened_devices
from ascendrt._errors import AscendError, BackendError, CheckError, DeviceTimeoutError, KernelError
from ascendrt._runtime import base as _base
from ascendrt._runtime.stream import abort_device
from ascendrt._trace import trace
from ascendrt.testing._dev_context import DevContext

HOST_TIMEOUT = 60.0
NPU_TIMEOUT = 1.0
MOST_LISTED = 20
MOST_DISCARDED = 10_000
# How many seconds the runtime gets to stop hung work.
ABORT_TIMEOUT = 10.0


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
        self._is_stuck = False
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
            self._wait(self._timeout)
        except (CheckError, KernelError):
            self.discard_failures()
            raise
        except DeviceTimeoutError as error:
            launches = "; ".join(filter(None, self._stop_work()))
            self.discard_failures()
            outcome = "could not be stopped" if self._is_stuck else "was stopped"
            error.args = (
                f"the test left work that was not done after {self._timeout:g} s, and {outcome}"
                + (f"; launched since the last good wait: {launches}" if launches else ""),
            )
            raise

    def discard_failures(self) -> None:
        """Leave the devices idle, with nothing to report, if that is possible."""
        # It is bounded, as a stream in stop-on-failure mode repeats its fault for ever.
        has_stopped = False
        for _ in range(MOST_DISCARDED):
            try:
                return None if self._is_stuck else self._wait(self._timeout)
            except (CheckError, KernelError):
                pass
            except DeviceTimeoutError:
                if has_stopped:
                    self._is_stuck = True
                else:
                    self._stop_work()
                has_stopped = True
            except AscendError:
                break
        return None

    def is_stuck(self) -> bool:
        """Whether an earlier test's work, which could not be stopped, is still running."""
        if self._is_stuck:
            with contextlib.suppress(AscendError):
                self._wait(0)
                self._is_stuck = False
        return self._is_stuck

    def _stop_work(self) -> list[str]:
        """Abort the busy streams, and give the launches of each."""
        launches: list[str] = []

        def abort() -> None:
            with self.quietly():
                for device in opened_devices():
                    launches.extend(abort_device(device))

        # An abort waits for a running callback, which may be what hangs.
        thread = threading.Thread(target=abort, name="ascendrt abort", daemon=True)
        thread.start()
        thread.join(ABORT_TIMEOUT)
        self._is_stuck = thread.is_alive()
        return launches

    def _wait(self, timeout: float) -> None:
        for device in opened_devices():
            device.synchronize(timeout)
