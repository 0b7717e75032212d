"""Turns the Python arguments of ascendrt.acl and ascendrt.rt into C values, checking each."""

cimport cython
from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBuffer_FillInfo, PyBuffer_Release, PyObject_CheckBuffer,
    PyObject_GetBuffer
)
from cpython.number cimport PyNumber_Index
from libc.stdint cimport UINT64_MAX
from libc.string cimport memcpy

from ascendrt._cpp.driver cimport ACL_ERROR_INVALID_PARAM, fail_call, has_symbol, kMissingSymbol
from ascendrt._cpp.runtime cimport load_library
from ascendrt._memory.buffer cimport as_buffer_or_array
from ascendrt._runtime.base cimport as_address, check, enter_python, leave_python

import array
import ctypes
import os

from ascendrt._raw import keepalive as _keepalive
from ascendrt._runtime import driver as _driver

__all__ = ["Block", "Link"]


cdef object void_pointer = ctypes.c_void_p


cdef int load_now() except -1:
    return check(load_library())


cdef int fail(const char* call, int code) except -1:
    return check(fail_call(call, code))


cdef int null_code(const char* call) noexcept:
    return ACL_ERROR_INVALID_PARAM if has_symbol(call) else kMissingSymbol


cdef object wrong_type(object value, const char* name, str wanted):
    return TypeError(f"{name.decode()} must be {wanted}, not {type(value).__name__}")


cdef object in_range(object value, const char* name, object lowest, object highest):
    if not hasattr(value, "__index__"):
        raise wrong_type(value, name, "an integer")
    value = PyNumber_Index(value)
    if not lowest <= value <= highest:
        raise OverflowError(f"{name.decode()} must be from {lowest} to {highest}, not {value}")
    return value


cdef int64_t signed_number(object value, const char* name, int64_t highest) except? -1:
    cdef int64_t number
    if isinstance(value, int):
        try:
            number = value
            if -highest - 1 <= number <= highest:
                return number
        except OverflowError:
            pass
    return in_range(value, name, -highest - 1, highest)


cdef uint64_t unsigned_number(object value, const char* name, uint64_t highest) except? 1:
    cdef uint64_t number
    if isinstance(value, int):
        try:
            number = value
            if number <= highest:
                return number
        except OverflowError:
            pass
    return in_range(value, name, 0, highest)


cdef object without_tensor(object value, const char* name):
    """A tensor becomes the Buffer or the array that has its memory."""
    if PyObject_CheckBuffer(value) or not hasattr(value, "__dlpack__"):
        return value
    return as_buffer_or_array(value, name.decode())


cdef size_t address(object value, const char* name) except? 1:
    if type(value) is int:
        return unsigned_number(value, name, UINT64_MAX)
    if value is None:
        return 0
    value = without_tensor(value, name)
    if PyObject_CheckBuffer(value) and hasattr(value, "__len__"):
        raise wrong_type(value, name, "an address or handle")
    return as_address(getattr(value, "_as_parameter_", value), name.decode())


cdef uint64_t extent(uint64_t pitch, uint64_t width, uint64_t height) noexcept:
    if height == 0:
        return 0
    if height > 1 and pitch > (UINT64_MAX - width) // (height - 1):
        return UINT64_MAX
    return pitch * (height - 1) + width


@cython.final
@cython.freelist(8)
@cython.internal
cdef class View:
    """Holds an object's bytes in place."""

    cdef Py_buffer buffer

    def __dealloc__(self):
        PyBuffer_Release(&self.buffer)


cdef bint holds_objects(const char* layout) noexcept:
    cdef bint in_name = False
    while layout != NULL and layout[0] != 0:
        if layout[0] == c':':
            in_name = not in_name
        elif layout[0] == c'O' and not in_name:
            return True
        layout += 1
    return False


cdef View view_of(object value, const char* name):
    cdef View view = View.__new__(View)
    try:
        PyObject_GetBuffer(value, &view.buffer, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)
    except (BufferError, ValueError):
        try:  # NumPy has no format for bfloat16 and its like
            PyObject_GetBuffer(value, &view.buffer, PyBUF_C_CONTIGUOUS)
        except (BufferError, ValueError) as error:
            raise ValueError(f"{name.decode()} must be contiguous memory: {error}") from None
    if holds_objects(view.buffer.format):
        raise TypeError(f"{name.decode()} holds Python objects, not plain bytes")
    return view


cdef int check_length(const char* name, uint64_t available, uint64_t needed) except -1:
    if available < needed:
        raise ValueError(f"{name.decode()} has {available} bytes, but the call needs {needed}")
    return 0


cdef object memory(object value, const char* name, size_t* pointer, Access access, uint64_t length):
    if type(value) is int or value is None:
        pointer[0] = address(value, name)
        return None
    value = without_tensor(value, name)
    if not PyObject_CheckBuffer(value) or (access != VALUE and type(value) is void_pointer):
        if not isinstance(value, (int, void_pointer)) and not hasattr(value, "_as_parameter_"):
            raise wrong_type(value, name, "an address or an object with the buffer protocol")
        pointer[0] = address(value, name)
        check_length(name, getattr(value, "nbytes", length), length)
        return None
    cdef View view = view_of(value, name)
    check_length(name, view.buffer.len, length)
    if view.buffer.readonly and access == WRITE:
        raise ValueError(f"{name.decode()} is read-only")
    if view.buffer.readonly and access == PATCH:
        view = view_of(bytearray((<char*>view.buffer.buf)[:view.buffer.len]), name)
    pointer[0] = <size_t>view.buffer.buf
    return view


cdef object text(object value, const char* name, size_t* pointer):
    if value is None:
        pointer[0] = 0
        return None
    if not isinstance(value, (str, bytes, os.PathLike)):
        raise wrong_type(value, name, "text")
    encoded = os.fsencode(value)
    if b"\0" in encoded:
        raise ValueError(f"{name.decode()} has a null character in it")
    pointer[0] = <size_t><const char*>encoded
    return encoded


cdef class Block:
    """C bytes, as a struct or array has them. `_links` has a Link for each pointer that is set."""

    def _bind(self, view):
        if self._bytes is not None:
            raise TypeError(f"this {type(self).__name__} has been initialized already")
        cdef size_t start = 0
        cdef View held = memory(view, "view", &start, WRITE, 0)
        self._bytes = memoryview(view)
        self.start = <char*>start
        self.length = held.buffer.len

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        PyBuffer_FillInfo(buffer, self, self.start, self.length, 0, flags)


@cython.final
cdef class Link:
    """Keeps alive what a struct's pointer field points to, and knows how long that is."""

    cdef readonly object target
    cdef readonly size_t address
    cdef readonly uint64_t capacity
    cdef readonly bint is_sized
    cdef object view
    cdef str problem
    cdef size_t offset, count_offset, count_size

    def __init__(self, target, pointer, count, size_t item_size, bint patched):
        name = pointer.name.encode()
        self.view = memory(target, name, &self.address, PATCH if patched else READ, 0)
        self.target = target
        self.is_sized = self.view is not None or hasattr(target, "nbytes")
        if self.view is None:
            self.capacity = getattr(target, "nbytes", UINT64_MAX) // item_size
        else:
            self.capacity = (<View>self.view).buffer.len // item_size
        self.offset = pointer.offset
        self.count_offset = count.offset
        self.count_size = count.codec.size
        self.problem = f"{count.name} is {{}}, but {pointer.name} has only {self.capacity}"

    cdef int verify(self, Block owner, const char* name) except -1:
        cdef size_t current = 0
        cdef uint64_t count = 0  # the low bytes come first on every host that CANN runs on
        memcpy(&current, owner.start + self.offset, sizeof(current))
        memcpy(&count, owner.start + self.count_offset, self.count_size)
        if current == self.address and count > self.capacity:
            raise ValueError(f"{name.decode()}.{self.problem.format(count)}")
        return 0


cdef bint is_untyped(object value) noexcept:
    """An address, or bytes that the caller has laid out."""
    if value is None or type(value) is int:
        return True
    return PyObject_CheckBuffer(value) and not isinstance(value, Block)


cdef object one_struct(object value, const char* name, size_t* pointer, object kind):
    if not isinstance(value, <type>kind):
        if not is_untyped(value):
            raise wrong_type(value, name, kind.__name__)
        return memory(value, name, pointer, READ, 0 if value is None else kind._size)
    cdef Block block = <Block>value
    pointer[0] = <size_t>block.start
    # The dictionary is replaced, never changed, so this keeps what the call was given.
    links = block._links
    if links is not None:
        for link in links.values():
            (<Link?>link).verify(block, name)
    return links


cdef object as_items(object value, const char* name, object kind):
    return (value,) if isinstance(value, <type>kind) else kind._array(value, name.decode())


cdef object structs(object value, const char* name, size_t* pointer, object kind, uint64_t count):
    if is_untyped(value):
        return memory(value, name, pointer, READ, extent(count, count, kind._size))
    cdef Block item
    cdef bytearray joined = bytearray()
    cdef uint64_t found = 0
    for given in value if isinstance(value, (list, tuple)) else as_items(value, name, kind):
        if not isinstance(given, <type>kind):
            place = f"{name.decode()}[{found}]".encode()
            raise wrong_type(given, place, kind.__name__)
        item = <Block>given
        joined += item.start[:item.length]
        found += 1
    if found < count:
        raise ValueError(f"{name.decode()} has {found} items, but the call needs {count}")
    pointer[0] = <size_t><char*>joined
    return joined


cdef object pointers(object values, const char* name, size_t* pointer):
    if not isinstance(values, (list, tuple)):
        return memory(values, name, pointer, READ, 0)
    cdef size_t item = 0
    views, table = [], array.array("Q")
    for value in values:
        views.append(memory(value, name, &item, VALUE, 0))
        table.append(item)
    table.append(0)  # a kernel that takes one more finds a null pointer
    return views, memory(table, name, pointer, READ, 0)


@cython.unraisable_tracebacks(False)
cdef void run_callback(size_t token) noexcept with gil:
    _keepalive.run_callback(token)


cdef void enter_callback(void* token) noexcept nogil:
    if enter_python():
        run_callback(<size_t>token)
        leave_python()


cdef object callback(object function, object payload, size_t stream, size_t* entry, size_t* data):
    if not callable(function):
        if function is not None and not isinstance(function, int):
            raise wrong_type(function, "fn", "callable or an address")
        entry[0] = address(function, "fn")
        data[0] = address(payload, "the argument of a C function")
        return None
    token = _keepalive.add_callback(stream, function, payload)
    entry[0] = <size_t>&enter_callback
    data[0] = token
    return token


cdef int refuse_default_stream(size_t stream) except -1:
    if stream != 0 and stream == _driver.default_stream():
        raise ValueError("a context's default stream cannot be destroyed: CANN would crash later")
    return 0


cdef object member(object enumeration, int64_t value):
    return enumeration._value2member_map_.get(value, value)


cdef object decoded(const char* value):
    return None if value == NULL else value.decode("utf-8", "replace")
