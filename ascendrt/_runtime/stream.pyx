"""Streams, and the graphs that are captured from them."""

cimport cython
from cython.operator cimport dereference
from libc.stdint cimport uint32_t
from libcpp cimport bool as cbool
from libcpp.memory cimport shared_ptr
from libcpp.string cimport string
from libcpp.unordered_set cimport unordered_set
from libcpp.utility cimport move
from libcpp.vector cimport vector

from ascendrt._cpp.driver cimport Error, Status, fail, kForeignError, kOk, last_error
from ascendrt._cpp.memory cimport CGraphPool, begin_capture, new_graph_pool
from ascendrt._cpp.runtime cimport (
    ACL_ERROR_RT_NO_STREAM_RESOURCE, CEvent, CGraph, CTaskGroup, Deadline, Resource,
    abort_busy_streams, call_on_stream, order_streams
)
from ascendrt._runtime.base cimport (
    as_address, as_timeout, check, ensure_open, enter_python, leave_python, note_caller
)
from ascendrt._runtime.event cimport Event, create_event
from ascendrt._runtime.keeper cimport Keeper, add_survey, find_keeper, new_keeper

import ctypes
import gc
import traceback

# The addresses of all open Streams. The GIL guards it.
cdef unordered_set[size_t]* open_streams = new unordered_set[size_t]()


include "graph.pxi"
include "task_group.pxi"


cdef int queue_event(Event event, Stream stream, bint record) except -1:
    cdef Status status
    cdef Ref[CEvent] held = event._hold()
    cdef CStream* target = enter_stream(stream, None)
    with nogil:
        if record:
            status = held.get().record(dereference(target))
        else:
            status = held.get().hold(dereference(target))
    leave_stream(stream)
    return check(status)


cdef Status call_with_gil(void* function) noexcept with gil:
    cdef Error details
    try:
        (<Keeper>function).target()
    except BaseException as error:
        summary = traceback.format_exception_only(error)[0].strip()
        details.status = kForeignError
        details.message = f"a callback raised {summary}".encode("utf-8", "replace")
        details.payload = new_keeper(error).share()
        return fail(details)
    return kOk


cdef void anchor_all(tuple keepers) noexcept:
    if keepers is not None:
        for keeper in keepers:
            (<Keeper>keeper).anchor()


cdef void survey_streams() noexcept:
    cdef Stream stream
    cdef vector[const void*] kept
    for address in open_streams[0]:
        stream = <Stream><void*>address
        kept = stream.native.get().foreign_owners()
        found = [find_keeper(kept[at]) for at in range(kept.size())]
        stream._keepers = tuple([keeper for keeper in found if keeper is not None])
        for keeper in stream._keepers:
            (<Keeper>keeper).lift()


add_survey(survey_streams)


cdef Status call_python(void* function) noexcept nogil:
    cdef Status status = kOk
    if enter_python():
        status = call_with_gil(function)
        leave_python()
    return status


@cython.final
@cython.no_gc_clear
cdef class Stream(Closable):
    """A queue of device work that runs in order.

    Streams come from `Device.create_stream` and `Device.borrow_stream`. `close` waits for the
    queued work and raises what failed; dropping a stream does not wait.

    Attributes
    ----------
    device : Device
        The device that runs the work.
    """

    def __init__(self):
        raise TypeError("streams come from Device.create_stream and Device.borrow_stream")

    def __dealloc__(self):
        Stream._release(self)

    cdef void _release(self) noexcept:
        open_streams.erase(<size_t><void*>self)
        anchor_all(self._keepers)
        with nogil:
            self.native.reset()
        self._flushes = self._keepers = None

    cdef int _finish(self) except -1:
        cdef Status status
        with nogil:
            status = self.native.get().finish()
        return check(status)

    cdef int _flush(self) except -1:
        cdef size_t now = as_address(self._flushes.npu_stream, "npu_stream")
        if now != 0 and not self._closed and now != <size_t>self.native.get().handle():
            raise ValueError("the borrowed object's npu_stream has changed: borrow it again")
        return 0

    @property
    def handle(self):
        """The `aclrtStream`. Work queued through it is not tracked: see `Buffer.record_stream`."""
        cdef size_t handle = <size_t>enter_stream(self, None).handle()
        leave_stream(self)
        return handle

    @property
    def _as_parameter_(self):
        return ctypes.c_void_p(self.handle)

    @property
    def is_done(self):
        """Whether all queued work has ended. A fault is left for the next wait."""
        cdef cbool done = False
        cdef Status status
        cdef CStream* stream = enter_stream(self, None)
        with nogil:
            status = stream.query(&done)
        leave_stream(self)
        check(status)
        return done

    @property
    def name(self):
        """The label that was given to `Device.create_stream`, or None. `repr` shows it."""
        return self._name

    @property
    def priority(self):
        """The stream's priority, from 0, the highest, to 7."""
        cdef uint32_t priority = 0
        cdef Status status
        cdef CStream* stream = enter_stream(self, None)
        with nogil:
            status = stream.read_priority(&priority)
        leave_stream(self)
        check(status)
        return priority

    @property
    def is_capturing(self):
        """Whether work on it is being captured instead of run, by us or by its lender."""
        cdef cbool capturing = False
        cdef Status status
        cdef CStream* stream = enter_stream(self, None)
        with nogil:
            status = stream.read_capturing(&capturing)
        leave_stream(self)
        check(status)
        return capturing

    def task_group(self):
        """`with stream.task_group() as group:` marks captured launches that can be replaced.

        The block lies inside a capture of this stream, and has only launches on it.
        `TaskGroup.replace` later gives them other arguments.

        Raises
        ------
        ValueError
            On entering, if the stream is not capturing.
        """
        ensure_open(self)
        return new_task_group(self)

    def synchronize(self, timeout=None):
        """Block until all queued work has ended. Ctrl-C interrupts it.

        Parameters
        ----------
        timeout : float, optional
            The most seconds to wait; 0 only polls. By default there is no limit.

        Raises
        ------
        DeviceTimeoutError
            If the time passes first. The work goes on.
        KernelError
            If a kernel faulted. A callback's exception and a `CheckError` are raised here too.
        """
        cdef Status status
        cdef double seconds = -1 if timeout is None else as_timeout(timeout)
        note_caller()
        cdef CStream* stream = enter_stream(self, None)
        with nogil:
            status = stream.synchronize(Deadline(seconds))
        leave_stream(self)
        check(status)

    def record(self, Event event=None):
        """Record an event after the work queued so far. This does not wait.

        Parameters
        ----------
        event : Event, optional
            The event to record again. By default a new one is made.

        Returns
        -------
        Event
            The event that was recorded.
        """
        ensure_open(self)
        if event is None:
            event = create_event(self.device)
        queue_event(event, self, True)
        return event

    def wait(self, event_or_stream):
        """Make later work on this stream wait. The host does not wait.

        Parameters
        ----------
        event_or_stream : Event or Stream
            An event, whose latest record is awaited, or a stream, for all that it has queued.
        """
        cdef Status status
        cdef CStream* earlier
        cdef CStream* later
        if isinstance(event_or_stream, Event):
            queue_event(<Event>event_or_stream, self, False)
            return
        if not isinstance(event_or_stream, Stream):
            given = type(event_or_stream).__name__
            raise TypeError(f"wait takes an Event or a Stream, not {given}")
        note_caller()
        earlier = enter_stream(event_or_stream, None)
        try:
            later = enter_stream(self, None)
            with nogil:
                status = order_streams(dereference(earlier), dereference(later))
            leave_stream(self)
            check(status)
        finally:
            leave_stream(event_or_stream)

    def call(self, function):
        """Queue a call of `function()`, on a runtime thread and in stream order.

        Parameters
        ----------
        function : callable
            It may not allocate, submit or wait. What it raises is raised by the stream's next
            wait.
        """
        cdef Status status
        if not callable(function):
            raise TypeError(f"function must be callable, not {type(function).__name__}")
        note_caller()
        cdef shared_ptr[void] data = new_keeper(function).share()
        cdef CStream* stream = enter_stream(self, None)
        with nogil:
            status = call_on_stream(dereference(stream), call_python, move(data))
        leave_stream(self)
        check(status)

    def capture(self, pool=None):
        """Record a block's work instead of running it: `with stream.capture() as graph`.

        Buffers that are allocated with `stream=` inside the block are the graph's temporaries:
        once one is dropped, later ones reuse its memory. Allocate inputs before the block.

        Parameters
        ----------
        pool : GraphPool, optional
            Where the temporaries come from, to share them with other graphs.

        Raises
        ------
        AscendError
            If the stream, or another graph of the pool, is being captured already.
        """
        ensure_open(self)
        return Capture(self, pool)

    def __repr__(self):
        if self._closed:
            return "<Stream closed>"
        borrowed = ", borrowed" if self.native.get().is_borrowed() else ""
        handle = <size_t>self.native.get().handle()
        number = f"{self.native.get().id()} at " if self.native.get().id() >= 0 else ""
        name = "" if self._name is None else f"{self._name!r}, "
        return f"<Stream {name}{number}{handle:#x} on device {self.device.index}{borrowed}>"


cdef Stream blank_stream(DeviceBase device):
    cdef Stream stream = Stream.__new__(Stream)
    stream.device = device
    return stream


cdef Stream opened(Stream stream):
    open_streams.insert(<size_t><void*>stream)
    return stream


cdef Stream create_stream(DeviceBase device, int priority=0):
    cdef Status status
    cdef Stream stream = blank_stream(device)
    with nogil:
        status = CStream.create(dereference(device.native), &stream.native, priority)
    if is_out_of_streams(status):
        with nogil:
            status = CStream.create(dereference(device.native), &stream.native, priority)
    check(status)
    return opened(stream)


cdef bint is_out_of_streams(Status status) except -1:
    """If that is the failure, this collects the streams and graphs that only cycles hold."""
    if status == kOk or last_error().code != ACL_ERROR_RT_NO_STREAM_RESOURCE:
        return False
    gc.collect()
    return True


cdef Stream borrow_stream(DeviceBase device, object source):
    cdef Status status
    cdef size_t handle
    cdef shared_ptr[void] owner
    cdef Stream stream = blank_stream(device)
    if isinstance(source, Stream):
        stream.native = Ref[CStream](enter_stream(source, device))
        stream._flushes = (<Stream>source)._flushes
        leave_stream(source)
        return opened(stream)
    lent = getattr(source, "npu_stream", None)
    if lent is not None:
        stream._flushes = source
    handle = as_address(source if lent is None else lent, "a stream without npu_stream")
    if type(source) is not int:
        owner = new_keeper(source).share()
    with nogil:
        status = CStream.borrow(dereference(device.native), <void*>handle, owner, &stream.native)
    check(status)
    return opened(stream)


def abort_stream(stream):
    """Drop the stream's queued work, and stop its running kernel."""
    cdef Status status
    cdef string launches
    cdef CStream* target = enter_stream(stream, None)
    with nogil:
        status = target.abort(&launches)
    leave_stream(stream)
    check(status)


def abort_device(DeviceBase device not None):
    """Abort each busy stream, and give a list of the launches that each had under way."""
    cdef Status status
    cdef vector[string] launches
    with nogil:
        status = abort_busy_streams(dereference(device.native), &launches)
    check(status)
    return [names.decode("utf-8", "replace") for names in launches]


cdef int refuse_stream(object stream, DeviceBase device) except -1:
    if not isinstance(stream, Stream):
        raise TypeError(
            f"stream must be a Stream, not {type(stream).__name__} "
            "(Device.borrow_stream wraps another library's)"
        )
    ensure_open(<Stream>stream)
    raise ValueError(
        f"stream is of device {(<Stream>stream).device.index}, and this call is on device "
        f"{device.index}"
    )
