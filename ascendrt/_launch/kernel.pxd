from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t
from libcpp.vector cimport vector

from ascendrt._cpp.launch cimport Arguments, CBinary, CKernel, NumberType
from ascendrt._cpp.runtime cimport Allocation
from ascendrt._memory.dtypes cimport Element
from ascendrt._runtime.base cimport Closable, DeviceBase


cdef extern from "launch/small_vector.h" namespace "ascendrt" nogil:
    cppclass Objects "ascendrt::SmallVector<PyObject*, 16>":
        void push_back(PyObject* value)
        void clear()
        size_t size()
        PyObject** data()

    cppclass Loans "ascendrt::SmallVector<ascendrt::Allocation*, 16>":
        void push_back(Allocation* loan)
        void clear()
        size_t size()
        Allocation** data()


# What one launch holds until release_held(): buffers, each referenced and pinned, and the loans
# of other libraries' tensors.
cdef cppclass Held:
    Objects buffers
    Loans loans


cdef enum Role:
    POINTER
    NUMBER
    RECORD
    FFTS_ADDRESS

cdef cppclass Slot:
    Role role
    NumberType number
    size_t alignment
    PyObject* wanted  # It is the Element of a typed pointer or a record, or else None.
    PyObject* label
    bint has_fields  # The record's layout is known.


cdef class Inline:
    cdef bytes data
    cdef Element element


cdef class Kernel(Closable):
    cdef CKernel native
    cdef readonly DeviceBase device
    cdef readonly str name
    cdef tuple _parameters  # None where there is no signature
    cdef vector[Slot] _slots
    cdef list _kept  # It keeps alive what the slots point to.
    cdef list _accepted  # For each slot, the latest Element that was found to fit.
    cdef list _positions  # These are the labels of arguments by number, made as they are needed.
    cdef Py_ssize_t _argument_count
    cdef uint64_t _ffts_address
    cdef bint _prints  # Its binary writes to this process's standard output.
    cdef Closable _module  # its closing closes the kernel

    # Checks and appends one value for each parameter, between native.start() and finish().
    # Call release_held() afterwards, also on failure.
    cdef int pack(self, PyObject** values, Py_ssize_t count, Arguments* out, Held* held) except -1


cdef void release_held(Held* held) noexcept

# What starts the text of an error about an argument that has no name.
cdef object position_label(Kernel kernel, Py_ssize_t at)

cdef int64_t as_blocks(object blocks) except? -1
cdef Kernel make_kernel(
    Closable module, DeviceBase device, CBinary* binary, str name, str symbol, object parameters,
    bint mixed
)
