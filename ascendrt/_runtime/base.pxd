from libcpp.memory cimport shared_ptr

from ascendrt._cpp.driver cimport (
    Status, call_stack_depth, enter_python_call, kOk, leave_python_call
)
from ascendrt._cpp.memory cimport CAllocator
from ascendrt._cpp.runtime cimport CDevice


# Raises what the core's last_error() describes.
cdef int raise_last_error() except -1

cdef inline int check(Status status) except -1:
    return 0 if status == kOk else raise_last_error()

# Raises what the checker has found, as a wait does.
cdef int raise_findings() except -1

# Hands `error` to the core as kForeignError. check() raises that very object again.
cdef Status fail_with(object error) noexcept

# A reference that the core may drop on any thread.
cdef shared_ptr[void] share(object target) noexcept

cdef int note_call_stack() except -1

# Call it, with the GIL, before a launch, copy, allocation, free or wait.
cdef inline int note_caller() except -1:
    return 0 if call_stack_depth.load() == 0 else note_call_stack()

# Surround any `with gil` on a runtime thread. False once the interpreter is exiting.
cdef inline bint enter_python() noexcept nogil:
    return enter_python_call()

cdef inline void leave_python() noexcept nogil:
    leave_python_call()

# Seconds for a Deadline: None is never.
cdef double as_timeout(object timeout) except? -2

# Anything with __index__, but not a bool.
cdef object as_integer(object value, str name)

# A count of bytes or things, from 0 to the largest Py_ssize_t.
cdef Py_ssize_t as_size(object value, str name) except -1

# An int or a ctypes.c_void_p.
cdef size_t as_address(object value, str name) except? 1


# Something with a close(). Another thread may close it while a call has released the GIL, so
# such a call pins it, and the release waits for the last unpin. The GIL guards both fields.
cdef class Closable:
    cdef int _pins
    cdef bint _closed
    cdef object __weakref__

    # Runs first in close(), and may wait and raise.
    cdef int _finish(self) except -1
    # Drops what is held. A subclass's __dealloc__ does the same.
    cdef void _release(self) noexcept
    cdef int _refuse(self) except -1

cdef inline int ensure_open(Closable target) except -1:
    return target._refuse() if target._closed else 0

cdef inline int pin(Closable target) except -1:
    ensure_open(target)
    target._pins += 1
    return 0

cdef inline void unpin(Closable target) noexcept:
    target._pins -= 1
    if target._closed and target._pins == 0:
        target._release()


# What the modules below Device need of it.
cdef class DeviceBase:
    cdef CDevice* native
    cdef CAllocator* native_allocator
    cdef readonly int index
    cdef object __weakref__

# A Device, or an index.
cdef DeviceBase as_device(object device)
cdef void set_device_type(object device_type) noexcept
