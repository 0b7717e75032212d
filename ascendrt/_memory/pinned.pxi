@cython.final
@cython.internal
cdef class PinnedMemory:
    """What a pinned array and all its views have as their base."""

    cdef Allocation* memory

    def __dealloc__(self):
        if self.memory != NULL:
            self.memory.release()

    def __getbuffer__(self, Py_buffer* exported, int flags):
        if self.memory == NULL:
            raise BufferError("pinned memory comes from Device.pinned")
        PyBuffer_FillInfo(exported, self, self.memory.data, self.memory.size, False, flags)


cdef object pinned_array(DeviceBase device, object shape, object dtype):
    cdef Status status
    cdef tuple extents = as_shape(shape)
    dtype = as_dtype(dtype)
    cdef Py_ssize_t nbytes = count_bytes(extents, dtype)
    cdef PinnedMemory pinned = PinnedMemory()
    note_caller()
    with nogil:
        status = allocate_pinned(dereference(device.native), nbytes or 1, &pinned.memory)
    check(status)
    return np.ndarray(extents, dtype, buffer=pinned)


# NULL for any other memory, which is then treated as pageable.
cdef Allocation* pinned_memory_of(object array) except? NULL:
    while isinstance(array, (np.ndarray, memoryview)):
        array = array.obj if isinstance(array, memoryview) else array.base
    return (<PinnedMemory>array).memory if isinstance(array, PinnedMemory) else NULL
