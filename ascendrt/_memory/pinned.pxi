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
    cdef Element element = as_element(dtype)
    cdef Py_ssize_t nbytes = count_bytes(extents, element)
    cdef PinnedMemory pinned = PinnedMemory()
    note_caller()
    with nogil:
        status = allocate_pinned(dereference(device.native), nbytes or 1, &pinned.memory)
    check(status)
    return np.ndarray(extents, element.dtype, buffer=pinned)


# This is NULL for memory that does not come from Device.pinned, or not by way of NumPy.
cdef Allocation* pinned_memory_of(object array) except? NULL:
    while type(array) is not PinnedMemory:
        if PyObject_TypeCheck(array, <PyTypeObject*>NDARRAY):
            if (<NumpyArray*><PyObject*>array).base == NULL:
                return NULL
            array = <object>(<NumpyArray*><PyObject*>array).base
        elif isinstance(array, memoryview):
            array = array.obj
        else:
            return NULL
    return (<PinnedMemory>array).memory
