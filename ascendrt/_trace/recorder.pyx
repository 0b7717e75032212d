"""The C++ recorder: its log, and the sessions that write to one."""

from cpython.exc cimport PyErr_SetInterrupt
from libc.errno cimport errno
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libcpp.memory cimport shared_ptr, unique_ptr
from libcpp.string_view cimport string_view

from ascendrt._cpp.runtime cimport load_library
from ascendrt._cpp.trace cimport (
    Call, CLog, CSession, Entry, Hooks, Kind, Options, Outcome, Record, Result, function_name,
    kHasStream, kLibraryMemory, kMostRecords, kPinnedMemory, kPoolBlock, kUnknownSize, monotonic_ns,
    prepare, start, stop
)
from ascendrt._runtime.base cimport check, note_caller, share

import os


MOST_EVENTS = kMostRecords
KINDS = (
    "launch", "replay", "alloc", "free", "copy", "fill", "wait", "stream_wait", "range", "mark",
    "step", "compile",
)


cdef str decode(string_view text):
    return text.data()[:text.size()].decode("utf-8", "backslashreplace") if text.size() else ""


cdef class Log:
    """Room for `capacity` events: in the empty file `descriptor`, or else in private memory."""

    cdef shared_ptr[CLog] native
    cdef object make_event, make_stack
    cdef dict texts, stacks, functions

    def __init__(self, make_event, make_stack, uint64_t capacity, int32_t stack_depth,
                 bint device_times, int descriptor=-1):
        cdef Options options
        options.capacity = capacity
        options.stack_depth = stack_depth
        options.device_times = device_times
        if descriptor < 0:
            with nogil:
                prepare()
        self.native.reset(CLog.create(options, descriptor).release())
        cdef int problem = errno
        if self.native.get() == NULL:
            raise OSError(problem, f"no room for {capacity} events: {os.strerror(problem)}")
        self.make_event, self.make_stack = make_event, make_stack
        self.texts, self.stacks, self.functions = {}, {}, {0: None}

    @property
    def dropped(self):
        return self.native.get().dropped()

    @property
    def dropped_texts(self):
        return self.native.get().dropped_texts()

    def elapsed_ns(self):
        return monotonic_ns() - self.native.get().origin().ns

    def read(self):
        """The events so far, each with the number of the clock that its device times are on."""
        cdef CLog* log = self.native.get()
        cdef Record* record
        cdef uint64_t index
        cdef list events = [], clocks = []
        cdef uint64_t count = log.size()
        cdef double tick_ns = log.origin().tick_ns()
        for index in range(count):
            record = <Record*>log.at(index)
            if record == NULL or <uint8_t>record.call.kind > <uint8_t>Kind.kCompile:
                continue
            name_id, stack_id = record.call.name, record.call.stack
            if name_id not in self.texts:
                self.texts[name_id] = decode(log.text(record.call.name))
            if stack_id not in self.stacks:
                self.stacks[stack_id] = self.make_stack(decode(log.text(record.call.stack)))
            events.append(self.event(record, self.texts[name_id], self.stacks[stack_id], tick_ns))
            clocks.append(record.outcome.clock.load())
        return events, clocks

    cdef object event(self, Record* record, str name, tuple stack, double tick_ns):
        cdef Call* call = &record.call
        cdef Outcome* outcome = &record.outcome
        cdef int64_t end = outcome.end.load()
        cdef int64_t origin = self.native.get().origin().ticks
        cdef int64_t start_ns = <int64_t>((call.start - origin) * tick_ns)
        function = call.function
        if function not in self.functions:
            self.functions[function] = function_name(call.function).decode()
        kind = KINDS[<uint8_t>call.kind]
        if kind == "alloc" or kind == "free":
            name = "pool" if call.flags & kPoolBlock else (
                "library" if call.flags & kLibraryMemory else "driver"
            )
        event = self.make_event(
            kind, name, start_ns, call.process, call.thread, self.functions[function], stack
        )
        if end != 0:
            event.duration_ns = max(0, <int64_t>((end - origin) * tick_ns) - start_ns)
            if call.function != 0:
                event.result = outcome.result.load()
            if outcome.device.load() >= 0:
                event.device = outcome.device.load()
            if outcome.stream_id.load() >= 0:
                event.stream_id = outcome.stream_id.load()
            event.graph = outcome.graph.load() or None
        if call.flags & kHasStream:
            event.stream = call.stream
        if call.size != kUnknownSize:
            event.nbytes = call.size
        if call.kind == Kind.kLaunch:
            event.blocks = call.blocks
        else:
            event.address = call.address or None
            event.source = call.source or None
            event.pinned = call.flags & kPinnedMemory != 0
        if call.flags & kPoolBlock:
            event.pool_used = outcome.first.load()
            event.pool_reserved = outcome.second.load()
        elif outcome.clock.load() != 0:
            event.device_start_ns = outcome.first.load()
            event.device_end_ns = outcome.second.load()
        return event


cdef void call_hook(
    void* context, int which, const Record* record, const char* name, string_view stack
) noexcept with gil:
    hooks = <tuple>context
    cdef Log log = hooks[2]
    try:
        frames = log.make_stack(decode(stack))
        tick_ns = log.native.get().origin().tick_ns()
        hooks[which](log.event(<Record*>record, decode(string_view(name)), frames, tick_ns))
    except KeyboardInterrupt:
        PyErr_SetInterrupt()  # Ctrl-C is heard again as soon as the launch has returned
    except BaseException as error:
        hooks[3](error)


cdef void run_before(
    void* context, const Record& record, const char* name, string_view stack
) noexcept nogil:
    call_hook(context, 0, &record, name, stack)


cdef void run_after(
    void* context, const Record& record, const char* name, string_view stack
) noexcept nogil:
    call_hook(context, 1, &record, name, stack)


cdef class Range:
    cdef unique_ptr[Entry] entry

    def end(self):
        cdef Result result
        if self.entry.get() != NULL:
            self.entry.get().end(result)
            self.entry.reset()


def begin_compile(bytes name):
    """Begin a "compile" event in every open trace."""
    cdef Range made = Range.__new__(Range)
    note_caller()
    made.entry.reset(new Entry())
    made.entry.get().annotate(NULL, Kind.kCompile, string_view(name, len(name)))
    return made


cdef class Session:
    """Records this process into `log` until stop(). What a hook raises goes to `on_error`."""

    cdef CSession* native

    def __cinit__(self, Log log not None, before, after, on_error):
        cdef Hooks hooks
        check(load_library())
        if before is not None:
            hooks.before = run_before
        if after is not None:
            hooks.after = run_after
        if before is not None or after is not None:
            hooks.context = share((before, after, log, on_error))
        check(start(log.native, hooks, &self.native))

    def __dealloc__(self):
        if self.native != NULL:
            stop(self.native)

    def stop(self):
        cdef CSession* session = self.native
        self.native = NULL
        if session != NULL:
            with nogil:
                stop(session)

    def annotate(self, str kind, bytes name):
        """Record a mark or a step, or begin a range."""
        cdef Range made = Range.__new__(Range)
        cdef Kind chosen = <Kind><uint8_t>KINDS.index(kind)
        note_caller()
        if self.native == NULL:
            raise ValueError("the Trace is closed")
        made.entry.reset(new Entry())
        made.entry.get().annotate(self.native, chosen, string_view(name, len(name)))
        return made
