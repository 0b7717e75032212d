# Copies and fills.

# A reference of the caller's own, which a close() on another thread leaves alone.
cdef inline Ref[Allocation] hold_memory(Buffer buffer) except *:
    ensure_live(buffer)
    note_caller()
    return Ref[Allocation](buffer.memory)


cdef inline Span device_span(Buffer buffer, bint writing) except *:
    cdef Span span
    if writing and buffer._read_only:
        raise ValueError("the destination is a read-only tensor")
    span.data, span.resource, span.on_device = buffer.data, buffer.memory, True
    return span


# One axis of uint8 is raw bytes, which go with any type; one axis of the same type goes with any
# shape. `shape` may be None for one axis.
cdef int check_match(
    Buffer buffer, Element element, tuple shape, Py_ssize_t nbytes, str name
) except -1:
    ensure_live(buffer)
    cdef Py_ssize_t my_axes = count_axes(buffer), their_axes = 1 if shape is None else len(shape)
    cdef bint raw = my_axes == 1 and buffer.element.is_byte or their_axes == 1 and element.is_byte
    if element is not buffer.element and not raw and element.dtype != buffer.element.dtype:
        raise TypeError(f"{name} and the buffer differ in type: {element.dtype} and {buffer.dtype}")
    if buffer.nbytes != nbytes or (my_axes > 1 and their_axes > 1 and buffer._shape != shape):
        theirs = (nbytes // (element.size or 1),) if shape is None else shape
        raise ValueError(
            f"{name} and the buffer differ in shape: {theirs} ({nbytes} bytes) and {buffer.shape} "
            f"({buffer.nbytes} bytes)"
        )
    return 0


cdef int run_copy(Buffer buffer, Span to, Span source, object stream) except -1:
    cdef Status status
    if type(stream) is Batch:
        return check((<Batch>stream).native.add(to, source, buffer.nbytes))
    cdef CDevice* device = buffer.device.native
    cdef CStream* target = enter_optional_stream(stream, buffer.device)
    with nogil:
        status = copy_memory(dereference(device), to, source, buffer.nbytes, target)
    leave_stream(stream)
    return check(status)


cdef int connect(DeviceBase one, DeviceBase other) except -1:
    cdef Status status
    with nogil:
        status = connect_peers(dereference(one.native), dereference(other.native))
    return check(status)


# In these functions `inward` says that `buffer` is the destination.
cdef int copy_on_device(
    Buffer buffer, Buffer other, bint inward, str name, object stream
) except -1:
    check_match(buffer, other.element, other._shape, other.nbytes, name)
    cdef Ref[Allocation] _held = hold_memory(buffer)
    cdef Ref[Allocation] _other_held = hold_memory(other)
    cdef Span mine = device_span(buffer, inward)
    cdef Span theirs = device_span(other, not inward)
    if other.device is not buffer.device:
        connect(buffer.device, other.device)
        if getattr(stream, "device", None) is other.device:
            buffer = other
    return run_copy(buffer, mine if inward else theirs, theirs if inward else mine, stream)


# `view` is dense, and has the buffer's size.
cdef int copy_with_host(
    Buffer buffer, object keeper, const View* view, bint inward, object stream
) except -1:
    cdef Span host
    cdef Ref[Allocation] loan
    cdef Ref[Allocation] _held = hold_memory(buffer)
    cdef Span device = device_span(buffer, inward)
    if type(stream) is Batch:
        (<Batch>stream).kept.append(keeper)
    host.data, host.resource = view.data, pinned_memory_of(keeper)
    if host.resource == NULL and stream is not None:
        if is_page_locked(dereference(buffer.device.native), view.data, view.nbytes):
            loan = Ref[Allocation].adopt(lend(keeper, view))
            host.resource = loan.get()
    return run_copy(buffer, device if inward else host, host if inward else device, stream)


cdef int copy_with_view(
    Buffer buffer, object keeper, View* view, bint inward, str name, object stream
) except -1:
    if view.device != HOST:
        return copy_on_device(buffer, import_view(keeper, view), inward, name, stream)
    if view.read_only and not inward:
        raise ValueError(f"{name} is read-only")
    cdef Element element = <Element>view.element
    if view.dense:
        check_match(buffer, element, None if view.ndim == 1 else shape_of(view), view.nbytes, name)
        return copy_with_host(buffer, keeper, view, inward, stream)
    strided = array_over(keeper, view)
    dense = strided.copy("C") if inward else np.empty(strided.shape, strided.dtype)
    copy_with_view(buffer, open_source(dense, view, name), view, inward, name, stream)
    if not inward and type(stream) is Batch:
        (<Batch>stream).scatters.append((strided, dense))
    elif not inward:
        strided[...] = dense
    return 0


cdef inline int check_destination(object dst) except -1:
    if not PyObject_CheckBuffer(dst) and not is_tensor(reader_of(dst), dst):
        raise TypeError(f"dst must be an array or a Buffer, not {type(dst).__name__}")
    if not PyObject_TypeCheck(dst, <PyTypeObject*>NDARRAY) and isinstance(dst, np.generic):
        raise ValueError("dst is read-only")
    return 0


cdef int copy_with(Buffer buffer, object other, bint inward, str name, object stream) except -1:
    cdef View view
    if type(other) is Buffer:
        return copy_on_device(buffer, <Buffer>other, inward, name, stream)
    return copy_with_view(buffer, open_source(other, &view, name), &view, inward, name, stream)


cdef Buffer upload(DeviceBase device, object source, object stream):
    cdef View view
    cdef Buffer buffer
    if type(source) is not Buffer:
        keeper = open_source(source, &view, "array")
        if view.device != HOST:
            source = import_view(keeper, &view)
        else:
            if not view.dense:
                keeper = open_source(array_over(keeper, &view).copy("C"), &view, "array")
            dtype = (<Element>view.element).dtype
            buffer = allocate_array(device, shape_of(&view), dtype, stream)
            copy_with_host(buffer, keeper, &view, True, stream)
            return buffer
    buffer = allocate_array(device, source.shape, (<Buffer>source).element.dtype, stream)
    copy_on_device(buffer, <Buffer>source, True, "array", stream)
    return buffer


cdef int fill_buffer(Buffer buffer, object value, object stream) except -1:
    cdef Status status
    cdef bytes element = element_bytes(value, buffer.element)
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


cdef int assign(Buffer buffer, object value) except -1:
    """A number goes to every element, and each number of a list is checked as `fill` checks it."""
    if isinstance(value, (int, float, complex, np.generic)):
        return fill_buffer(buffer, value, None)
    if isinstance(value, (list, tuple)):
        given = np.array(value, object)
        data = b"".join([element_bytes(number, buffer.element) for number in given.flat])
        value = np.frombuffer(data, buffer.dtype).reshape(given.shape)
    elif isinstance(value, np.ndarray) and value.ndim == 0:
        return fill_buffer(buffer, value, None)
    return copy_with(buffer, value, True, "value", None)


cdef int wait_for_buffer(Buffer buffer) except -1:
    cdef Status status
    ensure_live(buffer)
    if buffer.memory == NULL or try_wait_for_memory(dereference(buffer.memory)):
        return 0
    cdef Ref[Allocation] memory = hold_memory(buffer)
    with nogil:
        status = wait_for_memory(memory.get(), buffer.data, buffer.nbytes)
    return check(status)
