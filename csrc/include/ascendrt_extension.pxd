# ascendrt's objects for Cython modules. ascendrt/extension.h describes each function.

from libc.stdint cimport uint32_t


cdef extern from "ascendrt/extension.h":
    ctypedef struct AscendrtBufferRef
    ctypedef struct AscendrtStreamRef
    ctypedef struct AscendrtKernelRef

    ctypedef struct AscendrtArgument:
        const AscendrtBufferRef* buffer
        const void* value
        size_t size

    int ascendrtImport() except -1
    AscendrtBufferRef* ascendrtHoldBuffer(object buffer) except NULL
    AscendrtStreamRef* ascendrtHoldStream(object stream) except NULL
    AscendrtKernelRef* ascendrtHoldKernel(object kernel) except NULL
    object ascendrtBufferObject(const AscendrtBufferRef* buffer)
    int ascendrtRaise() except -1


cdef extern from "ascendrt/extension.h" nogil:
    void ascendrtReleaseBuffer(AscendrtBufferRef* buffer)
    void ascendrtReleaseStream(AscendrtStreamRef* stream)
    void ascendrtReleaseKernel(AscendrtKernelRef* kernel)
    void* ascendrtBufferAddress(const AscendrtBufferRef* buffer)
    size_t ascendrtBufferSize(const AscendrtBufferRef* buffer)
    void* ascendrtStreamHandle(const AscendrtStreamRef* stream)
    int ascendrtBindThread(const AscendrtStreamRef* stream)
    int ascendrtNoteUse(const AscendrtBufferRef* buffer, const AscendrtStreamRef* stream)
    int ascendrtNewBuffer(const AscendrtStreamRef* stream, size_t size, AscendrtBufferRef** buffer)
    int ascendrtLaunch(
        const AscendrtKernelRef* kernel, const AscendrtStreamRef* stream, uint32_t blocks,
        const AscendrtArgument* arguments, size_t count
    )
