"""Launches a kernel many times, and copies out its result, with the GIL released throughout."""

cimport ascendrt_api as acl
from ascendrt_extension cimport (
    AscendrtArgument, AscendrtBufferRef, AscendrtKernelRef, AscendrtStreamRef, ascendrtBindThread,
    ascendrtBufferAddress, ascendrtBufferObject, ascendrtBufferSize, ascendrtHoldBuffer,
    ascendrtHoldKernel, ascendrtHoldStream, ascendrtImport, ascendrtLaunch, ascendrtNewBuffer,
    ascendrtNoteUse, ascendrtRaise, ascendrtReleaseBuffer, ascendrtReleaseKernel,
    ascendrtReleaseStream, ascendrtStreamHandle
)

ascendrtImport()


cdef int check(int status) except -1 nogil:
    if status != 0:
        with gil:
            ascendrtRaise()
    return 0


cdef int copy(
    AscendrtBufferRef* to, AscendrtBufferRef* source, AscendrtStreamRef* on
) except -1 nogil:
    """The runtime's own call needs a context, and ascendrt has to be told of what it touches."""
    cdef size_t size = ascendrtBufferSize(source)
    check(ascendrtBindThread(on))
    cdef acl.aclError code = acl.aclrtMemcpyAsync(
        ascendrtBufferAddress(to), size, ascendrtBufferAddress(source), size,
        acl.ACL_MEMCPY_DEVICE_TO_DEVICE, ascendrtStreamHandle(on)
    )
    if code != acl.ACL_SUCCESS:
        with gil:
            raise RuntimeError(f"aclrtMemcpyAsync failed with {code}")
    check(ascendrtNoteUse(source, on))
    return check(ascendrtNoteUse(to, on))


def repeat(kernel, stream, buffer, int count):
    """Queue `kernel(buffer, step)` for each step below `count`, and give a copy of the buffer."""
    cdef AscendrtKernelRef* held_kernel = NULL
    cdef AscendrtStreamRef* on = NULL
    cdef AscendrtBufferRef* data = NULL
    cdef AscendrtBufferRef* result = NULL
    cdef AscendrtArgument arguments[2]
    cdef int step = 0
    try:
        held_kernel = ascendrtHoldKernel(kernel)
        on = ascendrtHoldStream(stream)
        data = ascendrtHoldBuffer(buffer)
        arguments[0] = AscendrtArgument(data, NULL, 0)
        arguments[1] = AscendrtArgument(NULL, &step, sizeof(step))
        with nogil:
            while step < count:
                check(ascendrtLaunch(held_kernel, on, 1, arguments, 2))
                step += 1
            check(ascendrtNewBuffer(on, ascendrtBufferSize(data), &result))
            copy(result, data, on)
        return ascendrtBufferObject(result).view(buffer.dtype)
    finally:
        ascendrtReleaseBuffer(result)
        ascendrtReleaseBuffer(data)
        ascendrtReleaseStream(on)
        ascendrtReleaseKernel(held_kernel)
