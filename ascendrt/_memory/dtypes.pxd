cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject

from ascendrt._cpp.launch cimport NumberType, kBfloat, kFloat, store_integer, store_real

# In this module and its users, `name` is anything that formats as the start of an error's text.


cdef extern from *:
    bint multiply_overflows "__builtin_mul_overflow"(Py_ssize_t, Py_ssize_t, Py_ssize_t* product)


cdef enum:
    MOST_AXES = 32
    MEMO_BITS = 10


# A small cache by identity. It keeps its keys alive, and starts again when it is half full.
@cython.final
cdef class Memo:
    cdef PyObject* _keys[1 << MEMO_BITS]
    cdef PyObject* _values[1 << MEMO_BITS]
    cdef list _kept

    cdef object get(self, object key)  # It gives None for an unknown key.
    cdef int put(self, object key, object value) except -1


# What calls need to know of a dtype, worked out once. Equal dtypes may have different Elements.
@cython.final
@cython.no_gc
cdef class Element:
    cdef object dtype
    cdef Py_ssize_t size
    cdef size_t alignment
    cdef size_t record_alignment  # This is 0 until a launch has needed it.
    cdef NumberType number  # Structs, complex numbers and the like are of kind kNoNumber.
    cdef int dlpack_code  # It is negative where DLPack has no such type.
    cdef bint is_byte
    cdef str flaw  # This says why device memory cannot hold the type, and is otherwise None.


# Takes whatever names a NumPy or PyTorch dtype.
cdef Element any_element(object dtype)

# The same, for a type that device memory can hold.
cdef Element as_element(object dtype)
cdef int refuse_element(Element element) except -1

# The Element of a DLPack type, which lives for ever, or null.
cdef PyObject* dlpack_element(int code, int bits) except? NULL

cdef object extents_of(object shape)

# A tuple of plain ints, each of which fits a Py_ssize_t.
cdef tuple as_shape(object shape)
cdef Py_ssize_t count_bytes(tuple shape, Element element) except -1

# Stores any number, or raises.
cdef int store_number(NumberType number, object value, void* out, object name) except -1

# The bytes of one element.
cdef bytes element_bytes(object value, Element element)


# The commonest cases of store_number(). False leaves the value to it.
cdef inline bint store_plain_number(NumberType number, object value, void* out) except -1:
    cdef int overflow = 0
    cdef long long whole
    cdef bint real = number.kind == kFloat or number.kind == kBfloat
    if type(value) is float:
        return real and store_real(number, PyFloat_AS_DOUBLE(value), out)
    if type(value) is not int:
        return False
    whole = PyLong_AsLongLongAndOverflow(value, &overflow)
    if overflow != 0:
        return False
    return store_real(number, <double>whole, out) if real else store_integer(number, whole, out)
