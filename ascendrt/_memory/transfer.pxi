# A reference of the caller's own, which a close() on another thread leaves alone.
cdef Ref[Allocation] hold_memory(Buffer buffer) except *:
    ensure_live(buffer)
    note_caller()
    return Ref[Allocation](buffer.memory)


cdef Span device_span(Buffer buffer, bint writing) except *:
    cdef Span span
    if writing and buffer._read_only:
        raise ValueError("the destination is a read-only tensor")
    span.data, span.resource, span.on_device = buffer.data, buffer.memory, True
    return span


cdef object as_host_array(object source, str name):
    if isinstance(source, (np.ndarray, np.generic, list, tuple, int, float)):
        array = np.asarray(source)
    elif isinstance(source, (ctypes.Structure, ctypes.Union)):
        array = np.frombuffer(source, BYTE)
    elif PyObject_CheckBuffer(source):
        array = np.asarray(memoryview(source))
        if array.dtype == "S1":  # C's char, as in a ctypes string buffer
            array = array.view(BYTE)
    elif hasattr(source, "__dlpack__"):
        if is_device_tensor(source):
            raise TypeError(f"{name} is device memory, and host memory is needed")
        array = np.from_dlpack(source)
    elif hasattr(source, "__array__"):
        array = np.asarray(source)
    else:
        raise TypeError(f"{name} must be an array, not {type(source).__name__}")
    if array.dtype.hasobject:
        raise TypeError(f"{name} holds Python objects, which device memory cannot")
    return array


cdef Buffer as_buffer(object tensor, DeviceBase device, str name):
    cdef Buffer buffer = tensor if isinstance(tensor, Buffer) else import_tensor(tensor, name)
    if buffer.device is not device:
        raise ValueError(
            f"{name} is on device {buffer.device.index}, and this call is on device "
            f"{device.index}: copy through the host"
        )
    return buffer


# One axis of uint8 is raw bytes, which go with any type; one axis of the same type goes with any
# shape.
cdef int check_match(Buffer buffer, object other, str name) except -1:
    ensure_live(buffer)
    mine, theirs = buffer.shape, other.shape
    raw = (len(mine) == 1 and buffer.dtype == BYTE) or (len(theirs) == 1 and other.dtype == BYTE)
    if buffer.dtype != other.dtype and not raw:
        raise TypeError(f"{name} and the buffer differ in type: {other.dtype} and {buffer.dtype}")
    if buffer.nbytes != other.nbytes or (mine != theirs and len(mine) > 1 and len(theirs) > 1):
        raise ValueError(
            f"{name} and the buffer differ in shape: {theirs} ({other.nbytes} bytes) and {mine} "
            f"({buffer.nbytes} bytes)"
        )
    return 0


cdef int run_copy(Buffer buffer, Span to, Span source, object stream) except -1:
    cdef Status status
    cdef CDevice* device = buffer.device.native
    cdef CStream* target = enter_optional_stream(stream, buffer.device)
    with nogil:
        status = copy_memory(dereference(device), to, source, buffer.nbytes, target)
    leave_stream(stream)
    return check(status)


cdef int copy_on_device(Buffer to, Buffer source, str other_name, object stream) except -1:
    if other_name == "src":
        check_match(to, source, other_name)
    else:
        check_match(source, to, other_name)
    cdef Ref[Allocation] _to_held = hold_memory(to)
    cdef Ref[Allocation] _source_held = hold_memory(source)
    return run_copy(to, device_span(to, True), device_span(source, False), stream)


# `array` is dense, and has the buffer's size.
cdef int copy_with_host(Buffer buffer, object array, bint to_device, object stream) except -1:
    cdef Py_buffer exported
    cdef Span host
    cdef Ref[Allocation] _held = hold_memory(buffer)
    cdef Span device = device_span(buffer, to_device)
    PyObject_GetBuffer(array, &exported, PyBUF_SIMPLE)
    try:
        host.data, host.resource = <char*>exported.buf, pinned_memory_of(array)
        if to_device:
            return run_copy(buffer, device, host, stream)
        return run_copy(buffer, host, device, stream)
    finally:
        PyBuffer_Release(&exported)


cdef int fill_buffer(Buffer buffer, bytes element, object stream) except -1:
    cdef Status status
    cdef const char* bits = element
    cdef size_t element_size = len(element)
    cdef Ref[Allocation] _held = hold_memory(buffer)
    cdef Span span = device_span(buffer, True)
    cdef CDevice* device = buffer.device.native
    cdef CStream* target = enter_optional_stream(stream, buffer.device)
    with nogil:
        status = fill_memory(dereference(device), span, buffer.nbytes, bits, element_size, target)
    leave_stream(stream)
    return check(status)


cdef int wait_for_buffer(Buffer buffer) except -1:
    cdef Status status = kOk
    cdef Ref[Allocation] memory = hold_memory(buffer)
    if memory.get() != NULL:
        with nogil:
            status = wait_for_uses(dereference(memory.get()))
    return check(status)
