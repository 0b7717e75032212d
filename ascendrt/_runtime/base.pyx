"""What all the extension modules share: errors, closing, and the ties to the interpreter."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.long cimport PyLong_AsLongAndOverflow
from cpython.number cimport PyNumber_Index
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdint cimport uint32_t
from libcpp cimport bool as cbool
from libcpp.optional cimport optional
from libcpp.string cimport string
from libcpp.utility cimport move
from libcpp.vector cimport vector

from ascendrt._cpp cimport driver as core
from ascendrt._cpp.driver cimport (
    CallStack, Frame, begin_exit, checker_enabled, enable_checker, fail, ignore_kinds,
    keep_call_stack, read_check_setting, set_call_stack, set_interrupt_check, stop_waits,
    take_report
)
from ascendrt._cpp.runtime cimport (
    count_devices, deferred_count, event_count, graph_count, is_being_debugged, load_library,
    poll_and_collect, stream_count, warn_of_unreported_failures
)

import atexit
import ctypes
import os
import threading
import warnings

from ascendrt import _errors


cdef extern from "Python.h":
    void* PyEval_GetFrame()
    int Py_AtExit(void (*function)() noexcept nogil)


cdef extern from "pythread.h" nogil:
    unsigned long PyThread_get_thread_ident()

cdef extern from *:
    """
    static std::shared_ptr<void> shared_with(void* target, void (*drop)(void*)) {
      return std::shared_ptr<void>(target, drop);
    }
    """
    shared_ptr[void] shared_with(void* target, void (*drop)(void*) noexcept nogil)


cdef dict ERROR_TYPES = {
    core.kRuntimeError: _errors.AscendError,
    core.kOutOfMemory: _errors.OutOfMemoryError,
    core.kWaitTimeout: _errors.DeviceTimeoutError,
    core.kKernelError: _errors.KernelError,
    core.kNotSupported: _errors.NotSupportedError,
    core.kBackendError: _errors.BackendError,
    core.kCheckError: _errors.CheckError,
    core.kValueError: ValueError,
    core.kTypeError: TypeError,
    core.kOverflowError: OverflowError,
}
cdef str PACKAGE_FOLDER = os.path.dirname(_errors.__file__) + os.sep
cdef dict call_stacks = {}
cdef object device_class = None
cdef unsigned long main_thread = threading.main_thread().ident


cdef str text(const string& raw):
    return raw.decode("utf-8", "replace")


cdef object make_error(core.Error& details):
    if details.status == core.kForeignError:
        error = <object>details.payload.get()  # It is an exception, or the Keeper of one.
        return error if isinstance(error, BaseException) else error.exception(text(details.message))
    error = ERROR_TYPES[details.status](text(core.describe(details)))
    cdef const char* name = core.code_name(details.code)
    if details.code != 0:
        error.code = details.code
        error.call = text(details.call)
        error.name = name.decode() if name != NULL else None
    if not details.kind.empty():
        error.kind = text(details.kind)
    if not details.launches.empty():
        error.launches = tuple([text(launch) for launch in details.launches])
    for fact in details.facts:
        setattr(error, text(fact.first), fact.second)
    return error


cdef int raise_last_error() except -1:
    # Moved out first: making the exception can run a destructor that fails too.
    cdef core.Error details = move(core.last_error())
    raise make_error(details)


cdef int raise_findings() except -1:
    return check(take_report())


cdef Status fail_with(object error) noexcept:
    cdef core.Error details
    details.status = core.kForeignError
    details.message = f"a callback raised {type(error).__name__}".encode()
    details.payload = share(error)
    return fail(details)


cdef void drop_with_gil(void* target) noexcept with gil:
    Py_DECREF(<object>target)


cdef void drop_shared(void* target) noexcept nogil:
    if enter_python():
        drop_with_gil(target)
        leave_python()


cdef shared_ptr[void] share(object target) noexcept:
    Py_INCREF(target)
    return shared_with(<void*>target, drop_shared)


cdef const CallStack* describe_frames(list frames) except NULL:
    cdef vector[Frame] described
    cdef Frame entry
    for frame in frames:
        entry.file = frame.f_code.co_filename.encode("utf-8", "replace")
        entry.function = frame.f_code.co_name.encode("utf-8", "replace")
        entry.line = frame.f_lineno or 0
        described.push_back(entry)
    return keep_call_stack(described)


cdef int note_call_stack() except -1:
    cdef list frames = [], path = []
    cdef int depth = call_stack_depth.load()
    # Not sys._getframe, which can crash in a destructor that runs while a frame is being left.
    cdef void* innermost = PyEval_GetFrame()
    frame = None if innermost == NULL else <object>innermost
    while frame is not None and len(frames) < depth:
        code = frame.f_code
        if not (<str>code.co_filename).startswith(PACKAGE_FOLDER):
            frames.append(frame)
            path += (id(code), frame.f_lasti)  # far quicker to get than the line
        frame = frame.f_back
    key = tuple(path)
    known = call_stacks.get(key)
    if known is None:
        # The code objects are kept, so that their ids are not used again.
        codes = [frame.f_code for frame in frames]
        known = call_stacks[key] = (<size_t>describe_frames(frames), codes)
    set_call_stack(<const CallStack*><size_t>(<tuple>known)[0])
    return 0


cdef double as_timeout(object timeout) except? -2:
    if timeout is None:
        return -1
    if isinstance(timeout, bool) or not hasattr(timeout, "__float__"):
        raise TypeError(f"timeout must be seconds or None, not {type(timeout).__name__}")
    if not timeout >= 0:
        raise ValueError(f"timeout must be at least 0 seconds, or None, not {timeout}")
    return timeout


cdef object as_integer(object value, str name):
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    return PyNumber_Index(value)


cdef Py_ssize_t as_size(object value, str name) except -1:
    cdef Py_ssize_t size
    cdef int overflow
    if type(value) is not int:
        value = as_integer(value, name)
    size = PyLong_AsLongAndOverflow(value, &overflow)
    if overflow > 0:
        raise OverflowError(f"{name} is too large: {value}")
    if size < 0:
        raise ValueError(f"{name} must not be negative: {value}")
    return size


cdef size_t as_address(object value, str name) except? 1:
    if type(value) is not int:
        if isinstance(value, ctypes.c_void_p):
            return value.value or 0
        value = as_integer(value, name)
    try:
        return value
    except OverflowError:
        raise OverflowError(f"{name} is not a 64-bit address: {value}") from None


cdef class Closable:
    """Closable()\n--\n
    Something that holds a resource. It is a context manager, and closes when it is dropped.
    """

    def close(self):
        """Release what this holds. Closing again does nothing."""
        if self._closed:
            return
        self._closed = True
        self._pins += 1
        try:
            note_caller()
            self._finish()
        finally:
            unpin(self)

    def __enter__(self):
        ensure_open(self)
        return self

    def __exit__(self, *exception):
        self.close()

    def __reduce__(self):
        raise TypeError(f"a {type(self).__name__} cannot be pickled or copied")

    cdef int _finish(self) except -1:
        return 0

    cdef void _release(self) noexcept:
        pass

    cdef int _refuse(self) except -1:
        raise ValueError(f"the {type(self).__name__} is closed")


cdef class DeviceBase:
    pass


cdef DeviceBase as_device(object device):
    return device if isinstance(device, DeviceBase) else device_class(device)


cdef void set_device_type(object device_type) noexcept:
    global device_class
    device_class = device_type


def backend():
    """Which runtime is in use: "cann" or "host". Starts nothing."""
    check(load_library())
    return core.backend_name().decode()


def device_count():
    """How many devices there are. Starts nothing."""
    cdef uint32_t count = 0
    check(count_devices(&count))
    return count


def checking():
    """Whether the checker is on."""
    return checker_enabled()


def debugged():
    """Whether a debugger is attached to the process."""
    return is_being_debugged()


def check_setting():
    """What ASCENDRT_CHECK says, or None. It loads no library."""
    cdef optional[cbool] setting
    check(read_check_setting(&setting))
    return setting.value() if setting.has_value() else None


def launch_blocking():
    """Whether ASCENDRT_LAUNCH_BLOCKING is on."""
    check(load_library())
    return core.settings().launch_blocking


def set_checking(bint on):
    """Switch the checker on or off for the process."""
    check(load_library())
    check(enable_checker(on))


def ignore_findings(uint32_t kinds):
    """Set the bits of the kinds that the checker drops."""
    check(load_library())
    ignore_kinds(kinds)


def census():
    """What the core holds once it has released all that it can, for leak checks."""
    with nogil:
        poll_and_collect()
    return {
        "streams": stream_count(),
        "events": event_count(),
        "graphs": graph_count(),
        "deferred": deferred_count(),
    }


cdef Status run_signal_handlers() noexcept with gil:
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        return fail_with(error)
    return kOk


cdef Status check_signals() noexcept nogil:
    # Only the main thread runs handlers, and only it may take the GIL during exit.
    return run_signal_handlers() if PyThread_get_thread_ident() == main_thread else kOk


cdef void warn_with_gil(const char* message) noexcept with gil:
    warnings.warn(text(message), RuntimeWarning, stacklevel=1)


cdef void show_warning(const char* message) noexcept nogil:
    if enter_python():
        warn_with_gil(message)
        leave_python()


def _prepare_exit():
    with nogil:
        warn_of_unreported_failures()
        begin_exit()


set_interrupt_check(check_signals)
core.set_warning_handler(show_warning)
atexit.register(_prepare_exit)
Py_AtExit(stop_waits)  # This comes after every atexit function, as those may join a waiting thread.
