"""The one reader of other libraries' data: NumPy's, ctypes', PyTorch's and DLPack's."""

cimport cython
from cpython.buffer cimport (
    PyBUF_SIMPLE, PyBuffer_Release, PyObject_CheckBuffer, PyObject_GetBuffer
)
from cpython.pycapsule cimport (
    PyCapsule_CheckExact, PyCapsule_GetPointer, PyCapsule_IsValid, PyCapsule_SetName
)
from cpython.ref cimport Py_DECREF, Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM

from ascendrt._cpp.dlpack cimport (
    ASCEND_DEVICE, COMPLEX_CODE, CPU_DEVICE, EXTENSION_DEVICE, FLOAT_CODE, PINNED_DEVICE,
    READ_ONLY_FLAG, Tensor
)
from ascendrt._cpp.launch cimport kNoNumber, kSigned, kUnsigned
from ascendrt._cpp.loans cimport loans_are_crowded, new_loan, resume_loan, set_owner_release
from ascendrt._cpp.numpy_layout cimport (
    C_CONTIGUOUS, WRITEABLE, NumpyArray, NumpyNumber, NumpyRecord
)
from ascendrt._cpp.runtime cimport poll_and_collect
from ascendrt._memory.dtypes cimport (
    MOST_AXES, Memo, any_element, dlpack_element, multiply_overflows
)
from ascendrt._runtime.base cimport Closable, enter_python, leave_python

import ctypes
import sys
from types import SimpleNamespace

import numpy as np

cdef Element BYTE = any_element(np.uint8)
cdef Memo readers = Memo()
cdef object NDARRAY = np.ndarray


include "tensors.pxi"


@cython.final
cdef class Reader:
    def __cinit__(self, example):
        kind = type(example)
        if issubclass(kind, np.ndarray):
            self.form = ARRAY
        elif issubclass(kind, np.void):
            self.form = RECORD
        elif issubclass(kind, np.generic):
            self.element = any_element(kind)
            if self.element.number.kind in (kSigned, kUnsigned):
                self.form = INTEGER
            elif self.element.number.kind != kNoNumber:
                self.form = NUMBER
        elif issubclass(kind, (ctypes.Structure, ctypes.Union)):
            self.form, self.alignment = C_RECORD, ctypes.alignment(kind)
            self.element = any_element(ctypes_layout(kind))
        elif issubclass(kind, ctypes._SimpleCData):
            self.form, self.alignment = C_SCALAR, ctypes.alignment(kind)
        elif kind is bytes:
            self.form = BYTES
        elif issubclass(kind, getattr(sys.modules.get("torch"), "Tensor", ())):
            self.form, self.table, self.storage_of = TORCH, table_of(kind), kind.untyped_storage
        elif not PyObject_CheckBuffer(example):
            self.table = table_of(kind)
            if self.table != NULL or PyCapsule_CheckExact(example) or hasattr(kind, "__dlpack__"):
                self.form = TENSOR


cdef object ctypes_layout(object record_type):
    opaque = np.dtype(f"V{ctypes.sizeof(record_type)}")
    try:
        return np.dtype(record_type) if issubclass(record_type, ctypes.Structure) else opaque
    except (TypeError, NotImplementedError):  # It has bit fields or pointers.
        return opaque


cdef Reader reader_of(object value):
    reader = readers.get(type(value))
    if reader is None:
        reader = Reader(value)
        readers.put(type(value), reader)
    return <Reader>reader


cdef bint is_tensor(Reader reader, object value) except -1:
    if reader.form != UNKNOWN:
        return reader.form >= TENSOR
    if not hasattr(value, "__dlpack__"):
        return False
    # Host memory is better read through the buffer protocol, which has more types.
    if PyObject_CheckBuffer(value) and hasattr(value, "__dlpack_device__"):
        return value.__dlpack_device__()[0] not in (CPU_DEVICE, PINNED_DEVICE)
    return True


cdef object to_array(object source, object name):
    """Converts host data that is no tensor."""
    if isinstance(source, (np.ndarray, np.generic, list, tuple, int, float)):
        return np.asarray(source)
    if isinstance(source, (ctypes.Structure, ctypes.Union)):
        return np.frombuffer(source, np.uint8)
    if PyObject_CheckBuffer(source):
        array = np.asarray(memoryview(source))
        return array.view(np.uint8) if array.dtype == "S1" else array  # "S1" is C's char.
    if hasattr(source, "__array__"):
        return np.asarray(source)
    raise TypeError(f"{name} must be an array, not {type(source).__name__}")


# A view borrows its Element, which the memo may drop. This keeps it until the caller has taken it.
cdef Element latest_element = BYTE


cdef inline int view_element(View* view, Element element, object name) except -1:
    global latest_element
    if element.flaw is not None and element.dtype.hasobject:
        raise TypeError(f"{name} holds Python objects, which device memory cannot")
    latest_element = element
    view.element, view.nbytes = <PyObject*>element, element.size
    return 0


cdef object open_array(object array, View* view, object name):
    cdef int axis
    cdef NumpyArray* fields = <NumpyArray*><PyObject*>array
    view_element(view, any_element(<object>fields.dtype), name)
    view.data, view.ndim, view.shape = fields.data, fields.ndim, fields.shape
    view.dense = fields.flags & C_CONTIGUOUS != 0
    view.read_only = fields.flags & WRITEABLE == 0
    for axis in range(fields.ndim):
        view.nbytes *= fields.shape[axis]
    return array


cdef object open_source(object value, View* view, object name):
    cdef Py_buffer exported
    cdef Reader reader
    view.device = HOST
    view.strides = NULL
    if type(value) is NDARRAY:
        return open_array(value, view, name)
    reader = reader_of(value)
    view.dense, view.read_only, view.ndim = True, True, 0
    if reader.form == RECORD:
        view_element(view, any_element(<object>(<NumpyRecord*><PyObject*>value).dtype), name)
        view.data = (<NumpyRecord*><PyObject*>value).data
    elif reader.form == INTEGER or reader.form == NUMBER:
        view_element(view, reader.element, name)
        view.data = (<NumpyNumber*><PyObject*>value).data
    elif reader.form == BYTES or reader.form == C_RECORD:
        # Neither kind of object moves its bytes, so they stay valid after the release.
        PyObject_GetBuffer(value, &exported, PyBUF_SIMPLE)
        view.data, view.nbytes = <char*>exported.buf, exported.len
        view.read_only = exported.readonly
        view.element, view.ndim, view.shape = <PyObject*>BYTE, 1, <int64_t*>&view.nbytes
        PyBuffer_Release(&exported)
    elif is_tensor(reader, value):
        return read_tensor(reader, value, view, name)
    else:
        return open_array(to_array(value, name), view, name)
    return value


cdef inline object open_on_host(object value, View* view, object name):
    # A Buffer is refused without its export, which would wait for queued work.
    if not (isinstance(value, Closable) and hasattr(value, "__dlpack__")):
        keeper = open_source(value, view, name)
        if view.device == HOST:
            return keeper
    raise TypeError(f"{name} is device memory, and host memory is needed")


cdef object open_host(object value, View* view, object name):
    keeper = open_on_host(value, view, name)
    return keeper if view.dense else open_source(array_over(keeper, view).copy("C"), view, name)


cdef tuple shape_of(const View* view):
    cdef int axis
    cdef int64_t[64] extents  # NumPy has no more axes. Making the tuple can run a collection.
    cdef int ndim = view.ndim
    for axis in range(ndim):
        extents[axis] = view.shape[axis]
    cdef tuple shape = PyTuple_New(ndim)
    for axis in range(ndim):
        extent = <object>extents[axis]
        Py_INCREF(extent)
        PyTuple_SET_ITEM(shape, axis, extent)
    return shape


cdef object array_over(object keeper, const View* view):
    if isinstance(keeper, np.ndarray):
        return np.asarray(keeper)
    cdef Element element = <Element>view.element
    strides = None
    if not view.dense:
        strides = tuple([view.strides[axis] * element.size for axis in range(view.ndim)])
    interface = {
        "version": 3,
        "data": (<size_t>view.data, view.read_only),
        "shape": shape_of(view),
        "strides": strides,
        "typestr": f"|V{element.size}",
    }
    if view.nbytes == 0:
        return np.empty(interface["shape"], element.dtype)
    holder = SimpleNamespace(__array_interface__=interface, owner=take_owner(keeper))
    return np.asarray(holder).view(element.dtype)


cpdef object as_host_array(object source, object name):
    cdef View view
    if not is_tensor(reader_of(source), source):
        source = to_array(source, name)
    return array_over(open_on_host(source, &view, name), &view)


cdef Allocation* lend(object keeper, const View* view) except NULL:
    cdef Allocation* loan
    if type(keeper) is not ImportedTensor:  # Each export is a new owner.
        loan = resume_loan(<void*>keeper, view.data, view.nbytes)
        if loan != NULL:
            return loan
    owner = take_owner(keeper)
    if loans_are_crowded():
        with nogil:
            poll_and_collect()
    Py_INCREF(owner)
    return new_loan(<void*>owner, view.data, view.nbytes)


cdef void release_with_gil(void* const* owners, size_t count) noexcept with gil:
    cdef size_t at
    for at in range(count):
        Py_DECREF(<object>owners[at])


cdef void release_owners(void* const* owners, size_t count) noexcept nogil:
    if enter_python():
        release_with_gil(owners, count)
        leave_python()


set_owner_release(release_owners)
