import ctypes
from typing import NoReturn, final

from ascendrt._device import Device
from ascendrt._memory.handles import EventHandle
from ascendrt._runtime.base import Closable
from ascendrt.acl import aclrtEvent

@final
class Event(Closable):
    """A point in a stream's work. Made by `Stream.record` or `Device.create_event`."""
    def __init__(self, *args: NoReturn, **kwargs: NoReturn) -> None: ...
    @property
    def device(self) -> Device:
        """The device that it belongs to."""
    @property
    def handle(self) -> aclrtEvent:
        """The `aclrtEvent`."""
    @property
    def _as_parameter_(self) -> ctypes.c_void_p: ...
    @property
    def is_done(self) -> bool:
        """Whether the latest record has been reached. True if there was none."""
    def synchronize(self, timeout: float | None = None) -> None:
        """Block until the latest record has been reached.

        A fault before it is left for the stream's next wait.

        Parameters
        ----------
        timeout : float, optional
            The most seconds to wait; 0 polls. By default there is no limit.

        Raises
        ------
        DeviceTimeoutError
            If the time runs out. The work goes on.
        """
    def elapsed_ms(self, later_event: Event) -> float:
        """Return the milliseconds of device time from this event to another. It waits for both.

        Parameters
        ----------
        later_event : Event
            An event of the same device.

        Raises
        ------
        AscendError
            If either has not been recorded.
        """
    def share(self) -> EventHandle:
        """A picklable handle, whose `open()` gives this event in another process.

        Either process may then record it or wait for it. A wait is for the latest record that any
        of them has queued. Keep this event open until the others have opened theirs.

        Returns
        -------
        EventHandle

        Raises
        ------
        ValueError
            If the event was not made with `shareable=True`.
        """
