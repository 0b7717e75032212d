from libc.stdint cimport int64_t, uint64_t

from ascendrt._cpp.driver cimport has_symbol, kMissingSymbol, library_is_loaded


cdef enum Access:
    READ
    WRITE
    VALUE  # read, and a ctypes pointer counts by its own bytes
    PATCH  # written as a side effect, so a read-only buffer is replaced by a copy


cdef class Block:
    cdef char* start
    cdef Py_ssize_t length
    cdef readonly object _bytes
    cdef public dict _links


cdef int load_now() except -1

cdef inline int load() except -1:
    return 0 if library_is_loaded() else load_now()

cdef int fail(const char* call, int code) except -1
# The code for a function that returned a null handle.
cdef int null_code(const char* call) noexcept

cdef int64_t signed_number(object value, const char* name, int64_t highest) except? -1
cdef uint64_t unsigned_number(object value, const char* name, uint64_t highest) except? 1
cdef size_t address(object value, const char* name) except? 1
# The bytes that `height` rows span, or the largest number where that overflows.
cdef uint64_t extent(uint64_t pitch, uint64_t width, uint64_t height) noexcept

# Each of these sets `pointer`, and returns what keeps it valid (None for a plain address).
cdef object memory(object value, const char* name, size_t* pointer, Access access, uint64_t length)
cdef object text(object value, const char* name, size_t* pointer)
cdef object one_struct(object value, const char* name, size_t* pointer, object kind)
cdef object structs(object value, const char* name, size_t* pointer, object kind, uint64_t count)
cdef object pointers(object values, const char* name, size_t* pointer)

# Sets `entry` and `data`, and returns the token for _keepalive.forget_callback.
cdef object callback(object function, object payload, size_t stream, size_t* entry, size_t* data)
cdef int refuse_default_stream(size_t stream) except -1

cdef object member(object enumeration, int64_t value)
cdef object decoded(const char* value)
