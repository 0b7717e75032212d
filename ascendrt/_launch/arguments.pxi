# Checking a launch's arguments, and appending them to its argument block.

cdef NumberType ADDRESS
ADDRESS.kind, ADDRESS.size = launch.kUnsigned, 8


@cython.final
@cython.no_gc
cdef class Inline:
    """Host data that travels with a launch. It is made by `inline`."""

    def __cinit__(self, data):
        cdef View view
        if isinstance(data, (int, float, list, tuple)) and not isinstance(data, np.generic):
            raise TypeError(f"data needs a size: give an array or bytes, not {type(data).__name__}")
        _keeper = open_host(data, &view, "data")
        self.element = <Element>view.element
        if self.element.flaw is not None:
            refuse_element(self.element)
        if <size_t>view.nbytes > launch.kMostArgumentBytes:
            raise ValueError(f"data has {view.nbytes} bytes, and a launch carries at most 1 MiB")
        self.data = PyBytes_FromStringAndSize(view.data, view.nbytes)

    def __repr__(self):
        return f"<inline {len(self.data)} bytes of {self.element.dtype}>"


def inline(data):
    """A pointer argument to a copy of `data`, made now, that travels with the launch.

    Parameters
    ----------
    data : NumPy array or scalar, CPU tensor, ctypes structure or bytes-like
        Something small, such as tiling.

    Raises
    ------
    TypeError
        If `data` is device memory, or has no size of its own, as an int or a list has none.
    ValueError
        If it has more than 1 MiB.
    """
    return Inline(data)


@cython.final
@cython.internal
cdef class Label:
    """The start of an error's text, which is formatted only if the error happens."""

    cdef tuple parts

    def __cinit__(self, *parts):
        self.parts = parts

    def __str__(self):
        return self.parts[0].format(*self.parts[1:])


cdef object position_label(Kernel kernel, Py_ssize_t at):
    while len(kernel._positions) <= at:
        kernel._positions.append(Label("{}: argument {}", kernel.name, len(kernel._positions)))
    return kernel._positions[at]


cdef str list_parameters(Kernel kernel):
    if kernel._parameters is None:
        return "..."
    return ", ".join([f"{one.name}: {one.type}" for one in kernel._parameters])


cdef int refuse_count(Kernel kernel, Py_ssize_t count) except -1:
    names = [one.name for one in kernel._parameters if not isinstance(one.type, FftsType)]
    missing = f"; missing: {', '.join(map(repr, names[count:]))}" if count < len(names) else ""
    raise TypeError(
        f"{kernel.name}({list_parameters(kernel)}) takes {len(names)} arguments, "
        f"not {count}{missing}"
    )


# This runs once for each new element type that a parameter is given.
cdef int check_element(Kernel kernel, Py_ssize_t at, Slot* slot, Element element) except -1:
    wanted, given = (<Element>slot.wanted).dtype, element.dtype
    if slot.role == RECORD:
        if given.kind != wanted.kind or not _fits_record(wanted, with_tail_padding(wanted, given)):
            raise TypeError(
                f"{<object>slot.label} is {wanted} ({wanted.itemsize} bytes), and was given "
                f"{given} ({given.itemsize} bytes)"
            )
    elif given != wanted and not (is_bfloat16(given) and is_bfloat16(wanted)):
        is_struct = wanted.kind == "V" and not is_bfloat16(wanted)
        fits = element.is_byte or (given.kind == "V" and _fits_record(wanted, given))
        if not (is_struct and fits):
            raise TypeError(f"{<object>slot.label} points to {wanted}, and was given {given}")
    kernel._accepted[at] = element
    return 0


cdef inline int accept(Kernel kernel, Py_ssize_t at, Slot* slot, PyObject* element) except -1:
    if slot.wanted == <PyObject*>None or element == PyList_GET_ITEM(kernel._accepted, at):
        return 0
    return check_element(kernel, at, slot, <Element>element)


cdef int refuse_device(Kernel kernel, Slot* slot, int index) except -1:
    raise ValueError(
        f"{<object>slot.label} is on device {index}, and the kernel on device {kernel.device.index}"
    )


cdef inline int append_buffer(
    Kernel kernel, Py_ssize_t at, Slot* slot, Buffer buffer, Arguments* out, Held* held
) except -1:
    if buffer.device is not kernel.device or buffer._closed or buffer._lease is not None:
        check_buffer(kernel, slot, buffer)
    accept(kernel, at, slot, <PyObject*>buffer.element)
    pin(buffer)
    Py_INCREF(buffer)
    held.buffers.push_back(<PyObject*>buffer)
    out.append_pointer(<size_t>buffer.data, buffer.memory)
    return 0


cdef int check_buffer(Kernel kernel, Slot* slot, Buffer buffer) except -1:
    try:
        ensure_live(buffer)
    except ValueError as error:
        raise ValueError(f"{<object>slot.label}: {error}") from None
    if buffer.device is not kernel.device:
        refuse_device(kernel, slot, buffer.device.index)
    return 0


cdef inline int append_tensor(
    Kernel kernel, Py_ssize_t at, Slot* slot, Reader reader, object tensor, Arguments* out,
    Held* held
) except -1:
    cdef View view
    keeper = open_tensor(reader, tensor, &view, <object>slot.label)
    if view.device != kernel.device.index:
        refuse_device(kernel, slot, view.device)
    accept(kernel, at, slot, view.element)
    cdef Allocation* loan = lend(keeper, &view)
    held.loans.push_back(loan)
    out.append_pointer(<size_t>view.data, loan)
    return 0


cdef void release_held(Held* held) noexcept:
    cdef size_t at
    for at in range(held.buffers.size()):
        unpin(<Closable>held.buffers.data()[at])
        Py_DECREF(<object>held.buffers.data()[at])
    for at in range(held.loans.size()):
        held.loans.data()[at].release()
    held.buffers.clear()
    held.loans.clear()


cdef int append_pointer(
    Kernel kernel, Py_ssize_t at, Slot* slot, object value, Arguments* out, Held* held
) except -1:
    cdef Reader reader
    cdef uint64_t address = 0
    if type(value) is Inline:
        accept(kernel, at, slot, <PyObject*>(<Inline>value).element)
        out.append_inline(PyBytes_AS_STRING((<Inline>value).data), len((<Inline>value).data))
        return 0
    if value is not None and not store_plain_number(ADDRESS, value, &address):
        reader = reader_of(value)
        if reader.form >= sources.TENSOR or is_tensor(reader, value):
            return append_tensor(kernel, at, slot, reader, value, out, held)
        address = unusual_address(reader, value, <object>slot.label)
    out.append_pointer(address, NULL)
    return 0


cdef uint64_t unusual_address(Reader reader, object value, object label) except? 1:
    cdef uint64_t address = 0
    if reader.form == sources.INTEGER:
        if convert_number(
            reader.element.number, (<NumpyNumber*><PyObject*>value).data, ADDRESS, &address
        ):
            return address
    elif isinstance(value, ctypes.c_void_p):
        return value.value or 0
    if isinstance(value, (int, np.integer)):
        try:
            return as_address(value, "")
        except (TypeError, OverflowError) as error:
            raise type(error)(f"{label}{error}") from None
    if hasattr(value, "__dlpack__") or isinstance(
        value, (ctypes.Structure, ctypes.Union, np.void, bytes, bytearray, memoryview)
    ):
        raise TypeError(
            f"{label} is a device pointer, and was given host memory: use Device.to_device, or "
            "inline() for small data"
        )
    raise TypeError(
        f"{label} is a pointer and takes a Buffer, a DLPack tensor, inline(), an address or None, "
        f"not {type(value).__name__}"
    )


cdef int append_record(
    Kernel kernel, Py_ssize_t at, Slot* slot, object value, Arguments* out
) except -1:
    cdef View view
    cdef Element given, wanted = <Element>slot.wanted
    cdef size_t alignment = slot.alignment
    cdef Reader reader = reader_of(value)
    if reader.form != sources.RECORD and reader.form != sources.C_RECORD and not (
        reader.form == sources.NUMBER or reader.form == sources.INTEGER
        or (isinstance(value, (np.generic, np.ndarray)) and value.size == 1)
    ):
        raise TypeError(
            f"{<object>slot.label} is passed by value, and takes a NumPy structured scalar or a "
            f"ctypes structure, not {type(value).__name__}"
        )
    _keeper = open_source(value, &view, <object>slot.label)
    if reader.form == sources.C_RECORD:
        given, alignment = reader.element, alignment or reader.alignment
    else:
        given = <Element>view.element
        if given.flaw is not None:
            refuse_element(given)
    accept(kernel, at, slot, <PyObject*>given)
    if alignment == 0:
        alignment = record_alignment(wanted if slot.has_fields else given)
    cdef size_t size = max(<size_t>view.nbytes, <size_t>wanted.size if slot.has_fields else 0)
    cdef char* room = <char*>out.append(size, alignment)
    memcpy(room, view.data, view.nbytes)
    if size > <size_t>view.nbytes:
        memset(room + view.nbytes, 0, size - view.nbytes)
    return 0


cdef int append_undeclared(
    Kernel kernel, Py_ssize_t at, object value, Arguments* out, Held* held
) except -1:
    cdef uint64_t ffts_address = 0
    cdef Slot slot
    label = position_label(kernel, at)
    slot.wanted, slot.label = <PyObject*>None, <PyObject*>label
    slot.alignment, slot.has_fields = 0, False
    if type(value) is Buffer:
        return append_buffer(kernel, at, &slot, <Buffer>value, out, held)
    cdef Reader reader = reader_of(value)
    if sources.INTEGER <= reader.form <= sources.C_RECORD:
        return append_record(kernel, at, &slot, value, out)
    if reader.form == sources.C_SCALAR:
        if isinstance(value, (ctypes.c_char_p, ctypes.c_wchar_p, ctypes.py_object)):
            raise TypeError(f"{label} points to host memory: use inline()")
        data = bytes(value)
        memcpy(out.append(len(data), reader.alignment), PyBytes_AS_STRING(data), len(data))
        return 0
    if reader.form < sources.TENSOR and value is not None and type(value) is not Inline:
        if isinstance(value, np.generic) or (reader.form == sources.ARRAY and value.ndim == 0):
            return append_record(kernel, at, &slot, value, out)
        if isinstance(value, (int, float)):
            raise TypeError(
                f"{label}: with no signature, a plain {type(value).__name__} has no size. Give a "
                "sized scalar such as np.int32(1), or a signature to Module.kernel"
            )
        if isinstance(value, FftsType):
            check(kernel.device.native.ffts_address(&ffts_address))
            value = ffts_address
    return append_pointer(kernel, at, &slot, value, out, held)
