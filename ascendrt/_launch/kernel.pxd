from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t
from libcpp.vector cimport vector

from ascendrt._cpp.launch cimport Arguments, CBinary, CKernel, NumberType
from ascendrt._runtime.base cimport Closable, DeviceBase


cdef extern from "launch/small_vector.h" nogil:
    """
    using HeldBuffers = ascendrt::SmallVector<PyObject*, 16>;
    """
    # The buffers of one launch, each referenced and pinned until release_buffers().
    cppclass HeldBuffers:
        void push_back(PyObject* buffer)
        void clear()
        size_t size()
        PyObject** data()
        PyObject*& operator[](size_t at)


cdef enum Role:
    POINTER
    NUMBER
    RECORD
    FFTS_ADDRESS

cdef cppclass Slot:
    Role role
    NumberType number
    size_t alignment
    PyObject* dtype  # of a typed pointer or a record, else NULL; Kernel._dtypes keeps it alive


cdef class Inline:
    cdef bytes data
    cdef object dtype


cdef class Kernel(Closable):
    cdef CKernel native
    cdef readonly DeviceBase device
    cdef readonly str name
    cdef tuple _parameters  # None where there is no signature
    cdef vector[Slot] _slots
    cdef list _dtypes
    cdef Py_ssize_t _argument_count
    cdef uint64_t _ffts_address
    cdef Closable _module  # its closing closes the kernel

    # Checks and appends one value for each parameter, between native.start() and finish().
    # Call release_buffers() afterwards, also on failure.
    cdef int pack(
        self, PyObject** values, Py_ssize_t count, Arguments* out, HeldBuffers* held
    ) except -1


cdef void release_buffers(HeldBuffers* held) noexcept
cdef int64_t as_blocks(object blocks) except? -1
cdef Kernel make_kernel(
    Closable module, DeviceBase device, CBinary* binary, str name, str symbol, object parameters,
    bint mixed
)
