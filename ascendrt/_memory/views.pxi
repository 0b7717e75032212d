# Views: indexing, reshaping and changing the element type. None of them calls the runtime.

from cpython.long cimport PyLong_AsLongAndOverflow
from cpython.slice cimport PySlice_AdjustIndices, PySlice_Unpack
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_New, PyTuple_SET_ITEM


cdef extern from "Python.h":
    ctypedef struct PySliceObject:
        PyObject* start
        PyObject* stop
        PyObject* step

    int count_trailing_zeros "__builtin_ctzl"(size_t value)


cdef inline Py_ssize_t count_axes(Buffer buffer) noexcept:
    return 1 if buffer._shape is None else len(buffer._shape)


# A division costs a fifth of a view's time, and nearly every divisor here is a power of two.
@cython.cdivision(True)
cdef inline Py_ssize_t divide(Py_ssize_t total, Py_ssize_t part) noexcept:
    return total >> count_trailing_zeros(part) if part & (part - 1) == 0 else total // part


cdef inline Py_ssize_t extent_of(Buffer buffer, Py_ssize_t axis) except -1:
    if buffer._shape is None:
        return divide(buffer.nbytes, buffer.element.size)
    return <object>PyTuple_GET_ITEM(buffer._shape, axis)


cdef inline Buffer make_view(
    Buffer buffer, Py_ssize_t offset, Py_ssize_t nbytes, tuple shape, Element element
):
    ensure_live(buffer)
    cdef Buffer view = blank_buffer(buffer.device, nbytes, element)
    if buffer.memory != NULL:
        buffer.memory.retain()
    view.memory, view.data, view._shape = buffer.memory, buffer.data + offset, shape
    view._read_only, view._lease = buffer._read_only, buffer._lease
    if type(view._lease) is Keeper:
        PyObject_GC_Track(<void*>view)
    return view


# A loop over rows or chunks asks for the same shape again and again, so the latest is kept.
cdef tuple latest_shape = None, latest_edited = None
cdef Py_ssize_t latest_first = 0, latest_changed = 0, latest_extent = 0


cdef tuple edit_shape(tuple shape, Py_ssize_t first, Py_ssize_t changed, Py_ssize_t extent):
    """The axes from `first` on, with `extent` for the axis `changed`."""
    global latest_shape, latest_edited, latest_first, latest_changed, latest_extent
    cdef Py_ssize_t axis
    if shape is latest_shape and first == latest_first:
        if changed == latest_changed and extent == latest_extent:
            return latest_edited
    cdef tuple edited = PyTuple_New(len(shape) - first)
    for axis in range(first, len(shape)):
        item = <object>extent if axis == changed else <object>PyTuple_GET_ITEM(shape, axis)
        Py_INCREF(item)
        PyTuple_SET_ITEM(edited, axis - first, item)
    latest_shape, latest_edited = shape, edited
    latest_first, latest_changed, latest_extent = first, changed, extent
    return edited


cdef inline bint read_bound(PyObject* given, Py_ssize_t* bound) except -1:
    """Reads None, which leaves `bound` as it is, or a plain int that fits."""
    cdef int overflow = 0
    if type(<object>given) is int:
        bound[0] = PyLong_AsLongAndOverflow(<object>given, &overflow)
        return overflow == 0
    return <object>given is None


cdef inline Py_ssize_t read_slice(object key, Py_ssize_t extent, Py_ssize_t* start) except -1:
    """Gives the length."""
    cdef Py_ssize_t stop = extent, step
    cdef PySliceObject* given = <PySliceObject*><PyObject*>key
    start[0] = 0
    if not (
        <object>given.step is None and read_bound(given.start, start)
        and read_bound(given.stop, &stop)
    ):
        PySlice_Unpack(key, start, &stop, &step)
        if step != 1:
            raise ValueError(f"a buffer is dense, so the step must be 1, not {step}")
    return PySlice_AdjustIndices(extent, start, &stop, 1)


cdef Buffer index_buffer(Buffer buffer, PyObject** keys, Py_ssize_t count):
    cdef Py_ssize_t axis, extent, start, taken
    cdef Py_ssize_t ndim = count_axes(buffer), offset = 0, nbytes = buffer.nbytes
    cdef Py_ssize_t dropped = 0, sliced = -1, length = 0
    if count != 0 and <object>keys[count - 1] is Ellipsis:
        count -= 1
    if count > ndim:
        error = IndexError if ndim != 0 else TypeError
        raise error(f"too many indices for shape {buffer.shape}")
    for axis in range(count):
        key = <object>keys[axis]
        extent = extent_of(buffer, axis)
        if type(key) is slice:
            taken = read_slice(key, extent, &start)
            if sliced >= 0 and taken == extent:
                continue
        else:
            start, taken = as_index(buffer, key, extent), 1
        if sliced >= 0:
            raise TypeError("a buffer is dense, so the axes after a slice can only be taken whole")
        if type(key) is slice:
            sliced, length = axis, taken
        else:
            dropped += 1
        nbytes = divide(nbytes, extent) if extent != 0 else 0
        offset += start * nbytes
        nbytes *= taken
    if ndim - dropped <= 1:
        return make_view(buffer, offset, nbytes, () if ndim == dropped else None, buffer.element)
    shape = edit_shape(buffer._shape, dropped, sliced, length)
    return make_view(buffer, offset, nbytes, shape, buffer.element)


cdef inline Py_ssize_t as_index(Buffer buffer, object key, Py_ssize_t extent) except -1:
    if type(key) is bool or not PyIndex_Check(key):
        raise TypeError(f"a buffer is indexed by integers and then a slice, not by {key!r}")
    cdef Py_ssize_t index = PyNumber_AsSsize_t(key, IndexError)
    if not -extent <= index < extent:
        raise IndexError(f"index {key} is out of range for shape {buffer.shape}")
    return index if index >= 0 else index + extent


cdef inline Buffer select(Buffer buffer, object key):
    cdef PyObject* only = <PyObject*>key
    if isinstance(key, tuple):
        return index_buffer(buffer, PySequence_Fast_ITEMS(key), len(<tuple>key))
    return index_buffer(buffer, &only, 1)


cdef Buffer reshape_buffer(Buffer buffer, PyObject** given, Py_ssize_t ndim):
    cdef Py_ssize_t axis, extent = 0, unknown = -1, known = buffer.element.size
    cdef bint empty = False
    if ndim > MOST_AXES:
        raise ValueError(f"shape has {ndim} axes, and the most is {MOST_AXES}")
    cdef tuple shape = PyTuple_New(ndim)
    for axis in range(ndim):
        item = <object>given[axis]
        if type(item) is not int:
            item = as_integer(item, "shape")
        if unknown < 0 and read_bound(<PyObject*>item, &extent) and extent == -1:
            unknown = axis
            continue
        extent = as_size(item, "shape")
        empty |= extent == 0
        if multiply_overflows(known, extent or 1, &known):
            raise OverflowError("shape is too large")
        Py_INCREF(item)
        PyTuple_SET_ITEM(shape, axis, item)
    if unknown >= 0:
        extent = divide(buffer.nbytes, known)
        item = extent
        Py_INCREF(item)
        PyTuple_SET_ITEM(shape, unknown, item)
        known *= extent
    if (0 if empty else known) != buffer.nbytes:
        wanted = tuple([<object>given[axis] for axis in range(ndim)])
        raise ValueError(f"cannot reshape {buffer.shape} into {wanted}")
    return make_view(buffer, 0, buffer.nbytes, shape, buffer.element)


# This is written against the fast calling convention, as Kernel.launch is.
cdef object reshape_method(Buffer buffer, PyObject** given, Py_ssize_t count, PyObject* names):
    if names != NULL and count == 0 and <tuple>names == ("shape",):
        count = 1
    elif names != NULL or count == 0:
        raise TypeError("reshape() takes a shape, or its extents as separate arguments")
    if count > 1 or type(<object>given[0]) is int:
        return reshape_buffer(buffer, given, count)
    shape = <object>given[0]
    if type(shape) is not tuple:
        shape = tuple(extents_of(shape))
    return reshape_buffer(buffer, PySequence_Fast_ITEMS(shape), len(<tuple>shape))


@cython.cdivision(True)
cdef Buffer retype_buffer(Buffer buffer, Element element):
    cdef Py_ssize_t row, last = count_axes(buffer) - 1
    cdef tuple shape = buffer._shape
    if element.size != buffer.element.size:
        row = (extent_of(buffer, last) if last >= 0 else 1) * buffer.element.size
        if row % element.size:
            raise ValueError(f"the last axis has {row} bytes: no whole number of {element.dtype}")
        shape = None if last <= 0 else edit_shape(shape, 0, last, row // element.size)
    if <size_t>buffer.data & (element.alignment - 1):
        raise ValueError(f"the address {<size_t>buffer.data:#x} is not aligned for {element.dtype}")
    return make_view(buffer, 0, buffer.nbytes, shape, element)
