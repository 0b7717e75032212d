# csrc/core/capi/extension.h.

from libc.stdint cimport uint64_t
from libcpp.string cimport string
from libcpp.vector cimport vector

from ascendrt._cpp.launch cimport CKernel, NumberType
from ascendrt._cpp.runtime cimport Allocation, CDevice, CStream, Ref


cdef extern from "capi/extension.h" nogil:
    cppclass AscendrtBufferRef:
        Ref[Allocation] memory
        CDevice* device
        char* data
        size_t size
        NumberType element

    cppclass AscendrtStreamRef:
        Ref[CStream] stream

    cppclass Parameter "AscendrtKernelRef::Parameter":
        string label
        bint is_pointer
        size_t size
        size_t alignment
        NumberType element
        uint64_t supplied

    cppclass AscendrtKernelRef:
        CKernel kernel
        bint has_signature
        vector[Parameter] parameters


cdef extern from "capi/extension.h":
    ctypedef struct AscendrtExtension:
        AscendrtBufferRef* (*hold_buffer)(object) except NULL
        AscendrtStreamRef* (*hold_stream)(object) except NULL
        AscendrtKernelRef* (*hold_kernel)(object) except NULL
        object (*buffer_object)(const AscendrtBufferRef*)
        int (*raise_error)() except -1

    void fill_table "ascendrt::extension::fill_table"(
        AscendrtExtension* table, void* (*let_go)() noexcept nogil,
        void (*take_back)(void*) noexcept nogil
    )
