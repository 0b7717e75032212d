cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t

from ascendrt._cpp.dlpack cimport ExchangeTable, ManagedTensor, VersionedTensor
from ascendrt._cpp.runtime cimport Allocation
from ascendrt._memory.dtypes cimport Element


cdef enum Form:
    UNKNOWN
    INTEGER  # A NumPy integer.
    NUMBER  # Any other NumPy scalar that a kernel has a type for.
    RECORD  # An np.void.
    C_RECORD  # A ctypes structure or union.
    C_SCALAR
    ARRAY
    BYTES
    # The tensors come last.
    TENSOR  # It is a capsule, or has `__dlpack__`.
    TORCH


# How to read the objects of one Python type, worked out once.
@cython.final
cdef class Reader:
    cdef object storage_of  # PyTorch's method
    cdef Form form
    cdef Element element  # This is set for INTEGER, NUMBER and C_RECORD.
    cdef size_t alignment  # This is set for C_RECORD and C_SCALAR.
    cdef ExchangeTable* table
    cdef bint unversioned  # Its `__dlpack__` takes no `max_version`.


# The memory of an array or tensor. It is valid while the keeper, which the function that filled
# it returned, is alive. `shape` and `element` are valid only until other Python code runs.
cdef struct View:
    char* data
    Py_ssize_t nbytes
    int ndim
    int64_t* shape
    int64_t* strides  # A tensor's strides, in elements, or null.
    PyObject* element
    int device  # This is HOST, or the index of an NPU.
    bint dense
    bint read_only

cdef enum:
    HOST = -1


# Calls the producer's deleter, once, when it is dropped.
@cython.final
@cython.no_gc
cdef class ImportedTensor:
    cdef ManagedTensor* plain
    cdef VersionedTensor* versioned


cdef Reader reader_of(object value)

# Whether `value` is a tensor of another library, in host or device memory.
cdef bint is_tensor(Reader reader, object value) except -1

# Each of these fills `view` and returns the keeper. A capsule is not consumed before lend().
# This one takes a dense tensor on an NPU.
cdef object open_tensor(Reader reader, object value, View* view, object name)
# This one takes any array, scalar or tensor, wherever it is. Only on the host may it be strided.
cdef object open_source(object value, View* view, object name)
# This one takes the same in host memory, and copies it if it is strided.
cdef object open_host(object value, View* view, object name)

cdef tuple shape_of(const View* view)

# One reference to a loan of the memory, which keeps it valid from now on.
cdef Allocation* lend(object keeper, const View* view) except NULL

# A keeper that stays good when a PyTorch tensor is given other storage, as by `x.data = y`.
cdef object lasting_keeper(Reader reader, object value, object keeper)

# A NumPy array over host memory that open_source() has opened.
cdef object array_over(object keeper, const View* view)

# A NumPy array over an array, a scalar, a CPU tensor or anything with the buffer protocol.
cpdef object as_host_array(object source, object name)
