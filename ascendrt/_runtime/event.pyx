"""Events: points in a stream's work."""

cimport cython
from cython.operator cimport dereference
from libcpp cimport bool as cbool

from ascendrt._cpp.driver cimport Status
from ascendrt._cpp.runtime cimport Deadline
from ascendrt._runtime.base cimport as_timeout, check, ensure_open, note_caller

import ctypes
import importlib


@cython.final
cdef class Event(Closable):
    """A point in a stream's work. Made by `Stream.record` or `Device.create_event`."""

    def __init__(self):
        raise TypeError("events come from Stream.record and Device.create_event")

    cdef void _release(self) noexcept:
        self.native.reset()

    cdef Ref[CEvent] _hold(self) except *:
        ensure_open(self)
        note_caller()
        return self.native

    @property
    def handle(self):
        """The `aclrtEvent`."""
        ensure_open(self)
        return <size_t>self.native.get().handle()

    @property
    def _as_parameter_(self):
        return ctypes.c_void_p(self.handle)

    @property
    def is_done(self):
        """Whether the latest record has been reached. True if there was none."""
        cdef cbool done = False
        cdef Status status
        cdef Ref[CEvent] event = self._hold()
        with nogil:
            status = event.get().query(&done)
        check(status)
        return done

    def synchronize(self, timeout=None):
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
        cdef Status status
        cdef double seconds = as_timeout(timeout)
        cdef Ref[CEvent] event = self._hold()
        with nogil:
            status = event.get().synchronize(Deadline(seconds))
        check(status)

    def elapsed_ms(self, Event later_event not None):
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
        cdef Status status
        cdef float ms = 0
        cdef Ref[CEvent] first = self._hold()
        cdef Ref[CEvent] second = later_event._hold()
        with nogil:
            status = first.get().elapsed_ms(dereference(second.get()), &ms)
        check(status)
        return ms

    def share(self):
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
        return importlib.import_module("ascendrt._memory.sharing").share_event(self)

    def __repr__(self):
        if self._closed:
            return "<Event closed>"
        return f"<Event {self.handle:#x} on device {self.device.index}>"


cdef Event create_event(DeviceBase device):
    cdef Status status
    cdef Event event = Event.__new__(Event)
    event.device = device
    with nogil:
        status = CEvent.create(dereference(device.native), &event.native)
    check(status)
    return event
