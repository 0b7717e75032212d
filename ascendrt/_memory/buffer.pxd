from ascendrt._cpp.memory cimport CAllocator
from ascendrt._cpp.runtime cimport Allocation
from ascendrt._memory.dtypes cimport Element
from ascendrt._memory.sources cimport Reader
from ascendrt._runtime.base cimport Closable, DeviceBase


cdef class Buffer(Closable):
    cdef Allocation* memory  # It is one reference, or NULL for an empty or closed buffer.
    cdef char* data
    cdef readonly Py_ssize_t nbytes
    cdef readonly DeviceBase device
    cdef Element element
    cdef tuple _shape  # None stands for one axis.
    cdef bint _read_only
    # A Closable whose closing ends this buffer and its views too, or None. Its _refuse() words
    # the error.
    cdef Closable _lease


# A uint8 buffer over part of `memory`, with a reference of its own.
cdef Buffer wrap_memory(DeviceBase device, Allocation* memory, char* data, Py_ssize_t nbytes)

# A uint8 buffer from `allocator`. `stream` is a Stream or None.
cdef Buffer allocate(CAllocator* allocator, DeviceBase device, Py_ssize_t nbytes, object stream)


# Raises if the buffer, or what it was leased from, is closed.
cdef inline int ensure_live(Buffer buffer) except -1:
    if buffer._closed:
        buffer._refuse()
    if buffer._lease is not None and buffer._lease._closed:
        buffer._lease._refuse()
    return 0


# An uninitialised buffer of that shape and type, from the device's allocator.
cdef Buffer allocate_array(DeviceBase device, object shape, object dtype, object stream)

cdef int fill_buffer(Buffer buffer, object value, object stream) except -1

# A device copy of a host array or of a device tensor.
cdef Buffer upload(DeviceBase device, object source, object stream)

cdef Buffer borrow_buffer(DeviceBase device, address, shape, dtype, owner)
cdef object pinned_array(DeviceBase device, object shape, object dtype)

# A Buffer over a device tensor, or a NumPy array over one in host memory.
cdef object as_buffer_or_array(object tensor, object name)

# A Buffer over a tensor, for the length of one call. `name` starts the text of an error.
cdef Buffer import_tensor(Reader reader, object tensor, object name)
