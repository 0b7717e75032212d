from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow

from ascendrt._cpp.launch cimport NumberType, kBfloat, kFloat, store_integer, store_real


# A dtype that device memory can hold.
cdef object as_dtype(object dtype)

cdef object extents_of(object shape)
cdef tuple as_shape(object shape)
cdef Py_ssize_t count_bytes(tuple shape, object dtype) except -1

# Of kind kNoNumber for structs, complex numbers and the like.
cdef NumberType number_type(object dtype) except *

# Stores any number, or raises an error that starts with `name`.
cdef int store_number(NumberType number, object value, void* out, str name) except -1

# One element of `dtype`.
cdef bytes element_bytes(object value, object dtype)


# The common cases of store_number(). False leaves the value to it.
cdef inline bint store_plain_number(NumberType number, object value, void* out) except -1:
    cdef int overflow = 0
    cdef long long whole
    if number.kind == kFloat or number.kind == kBfloat:
        return type(value) is float and store_real(number, PyFloat_AS_DOUBLE(value), out)
    if type(value) is not int:
        return False
    whole = PyLong_AsLongLongAndOverflow(value, &overflow)
    return overflow == 0 and store_integer(number, whole, out)
