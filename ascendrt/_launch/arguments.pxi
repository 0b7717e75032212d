cdef tuple RECORD_TYPES = (ctypes.Structure, ctypes.Union)
cdef tuple SIZED_TYPES = RECORD_TYPES + (np.generic,)
cdef tuple HOST_TYPES = RECORD_TYPES + (np.ndarray, np.void, bytes, bytearray, memoryview)


@cython.final
cdef class Inline:
    """Host data that travels with a launch. Made by `inline`."""

    def __cinit__(self, data):
        if isinstance(data, (bool, int, float, list, tuple)) and not isinstance(data, np.generic):
            raise TypeError(f"data needs a size: give an array or bytes, not {type(data).__name__}")
        array = as_host_array(data, "data")
        if array.nbytes > launch.kMostArgumentBytes:
            raise ValueError(f"data has {array.nbytes} bytes, and a launch carries at most 1 MiB")
        self.data, self.dtype = array.tobytes(), as_dtype(array.dtype)

    def __repr__(self):
        return f"<inline {len(self.data)} bytes of {self.dtype}>"


def inline(data):
    """A pointer argument to a copy of `data`, made now, that travels with the launch.

    For small things such as tiling: a NumPy array or scalar, a ctypes structure, or bytes.
    """
    return Inline(data)


cdef str label(Kernel kernel, Py_ssize_t at):
    if kernel._parameters is None:
        return f"{kernel.name}: argument {at}"
    return f"{kernel.name}: parameter '{kernel._parameters[at].name}'"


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


cdef int check_element(Kernel kernel, Py_ssize_t at, object wanted, object given) except -1:
    if given == wanted or (is_bfloat16(given) and is_bfloat16(wanted)):
        return 0
    is_struct = wanted.kind == "V" and not is_bfloat16(wanted)
    if is_struct and (given == np.uint8 or (given.kind == "V" and _fits_record(wanted, given))):
        return 0
    raise TypeError(f"{label(kernel, at)} points to {wanted}, and was given {given}")


cdef inline int append_buffer(
    Kernel kernel, Py_ssize_t at, PyObject* dtype, Buffer buffer, Arguments* out, HeldBuffers* held
) except -1:
    if buffer.device is not kernel.device or buffer._closed or buffer._lease is not None:
        check_buffer(kernel, at, buffer)
    if dtype != NULL and dtype != <PyObject*>buffer.dtype:
        check_element(kernel, at, <object>dtype, buffer.dtype)
    pin(buffer)
    Py_INCREF(buffer)
    held.push_back(<PyObject*>buffer)
    out.append_pointer(<size_t>buffer.data, buffer.memory)
    return 0


cdef int check_buffer(Kernel kernel, Py_ssize_t at, Buffer buffer) except -1:
    try:
        ensure_live(buffer)
    except ValueError as error:
        raise ValueError(f"{label(kernel, at)}: {error}") from None
    if buffer.device is not kernel.device:
        raise ValueError(
            f"{label(kernel, at)} is on device {buffer.device.index}, and the kernel on device "
            f"{kernel.device.index}"
        )
    return 0


cdef void release_buffers(HeldBuffers* held) noexcept:
    cdef size_t at
    cdef PyObject* buffer
    for at in range(held.size()):
        buffer = dereference(held)[at]
        unpin(<Closable>buffer)
        Py_DECREF(<object>buffer)
    held.clear()


cdef int append_pointer(
    Kernel kernel, Py_ssize_t at, PyObject* dtype, object value, Arguments* out, HeldBuffers* held
) except -1:
    if value is None:
        out.append_pointer(0, NULL)
    elif type(value) is Inline:
        if dtype != NULL:
            check_element(kernel, at, <object>dtype, (<Inline>value).dtype)
        out.append_inline(<const char*>(<Inline>value).data, len((<Inline>value).data))
    elif type(value) is Buffer:
        append_buffer(kernel, at, dtype, <Buffer>value, out, held)
    elif isinstance(value, (int, np.integer, ctypes.c_void_p)):
        out.append_pointer(as_address(value, label(kernel, at)), NULL)
    elif isinstance(value, HOST_TYPES):
        raise TypeError(
            f"{label(kernel, at)} is a device pointer, and was given host memory: use "
            "Device.to_device, or inline() for small data"
        )
    elif hasattr(value, "__dlpack__") or type(value).__name__ == "PyCapsule":
        append_buffer(kernel, at, dtype, import_tensor(value, label(kernel, at)), out, held)
    else:
        raise TypeError(
            f"{label(kernel, at)} is a pointer and takes a Buffer, a DLPack tensor, inline(), an "
            f"address or None, not {type(value).__name__}"
        )
    return 0


cdef dict leaves(object dtype, Py_ssize_t offset, dict found):
    """The dtype of each number in a struct, by its offset."""
    if dtype.subdtype is not None:
        for index in range(math.prod(dtype.shape)):
            leaves(dtype.base, offset + index * dtype.base.itemsize, found)
    elif dtype.names is not None and not is_bfloat16(dtype):
        for name in dtype.names:
            leaves(dtype.fields[name][0], offset + dtype.fields[name][1], found)
    elif dtype.kind in "biufc" or is_bfloat16(dtype):
        found[offset] = dtype
    return found


cdef bint names_agree(object wanted, object given) except -1:
    """Whether the fields that both have are at the same offsets. Others may be named freely."""
    for name in set(wanted.names or ()).intersection(given.names or ()):
        mine, theirs = wanted.fields[name], given.fields[name]
        if mine[1] != theirs[1] or not names_agree(mine[0].base, theirs[0].base):
            return False
    return True


@functools.lru_cache(maxsize=256)
def _fits_record(wanted, given):
    """Whether the sizes agree, and the names, and the numbers that start at the same offset."""
    mine, theirs = leaves(wanted, 0, {}), leaves(given, 0, {})
    shared = [(mine[offset], theirs[offset]) for offset in mine.keys() & theirs.keys()]
    return wanted.itemsize in (0, given.itemsize) and names_agree(wanted, given) and all([
        one.itemsize == other.itemsize and (one.kind in "biu") == (other.kind in "biu")
        for one, other in shared
    ])


@functools.lru_cache(maxsize=256)
def _record_alignment(dtype):
    # NumPy gives 1 for a struct that was not made with align=True, whatever its fields.
    return max([dtype.alignment] + [leaf.alignment for leaf in leaves(dtype, 0, {}).values()])


@functools.lru_cache(maxsize=256)
def _ctypes_layout(record_type):
    opaque = np.dtype(f"V{ctypes.sizeof(record_type)}")
    try:
        return np.dtype(record_type) if issubclass(record_type, ctypes.Structure) else opaque
    except (TypeError, NotImplementedError):  # bit fields, pointers
        return opaque


# `wanted` is None where there is no signature.
cdef int append_record(
    Kernel kernel, Py_ssize_t at, object wanted, size_t alignment, object value, Arguments* out
) except -1:
    cdef bytes data
    if isinstance(value, RECORD_TYPES):
        data, given = bytes(value), _ctypes_layout(type(value))
        alignment = alignment or ctypes.alignment(value)
    elif isinstance(value, (np.generic, np.ndarray)) and value.size == 1:
        data, given = value.tobytes(), as_dtype(value.dtype)
    else:
        raise TypeError(
            f"{label(kernel, at)} is passed by value, and takes a NumPy structured scalar or a "
            f"ctypes structure, not {type(value).__name__}"
        )
    if wanted is not None and not (given.kind == wanted.kind and _fits_record(wanted, given)):
        raise TypeError(
            f"{label(kernel, at)} is {wanted} ({wanted.itemsize} bytes), and was given {given} "
            f"({given.itemsize} bytes)"
        )
    if alignment == 0:
        alignment = _record_alignment(given if wanted is None or wanted.names is None else wanted)
    memcpy(out.append(len(data), alignment), <const char*>data, len(data))
    return 0


cdef int append_undeclared(
    Kernel kernel, Py_ssize_t at, object value, Arguments* out, HeldBuffers* held
) except -1:
    cdef uint64_t ffts_address = 0
    if isinstance(value, ctypes._SimpleCData):
        if isinstance(value, (ctypes.c_char_p, ctypes.c_wchar_p, ctypes.py_object)):
            raise TypeError(f"{label(kernel, at)} points to host memory: use inline()")
        value = np.frombuffer(value, f"u{ctypes.sizeof(value)}")[0]
    if isinstance(value, SIZED_TYPES) or (isinstance(value, np.ndarray) and value.ndim == 0):
        return append_record(kernel, at, None, 0, value, out)
    if isinstance(value, (int, float)):
        raise TypeError(
            f"{label(kernel, at)}: with no signature, a plain {type(value).__name__} has no size. "
            "Give a sized scalar such as np.int32(1), or a signature to Module.kernel"
        )
    if isinstance(value, FftsType):
        check(kernel.device.native.ffts_address(&ffts_address))
        value = ffts_address
    return append_pointer(kernel, at, NULL, value, out, held)
