from ascendrt._cpp.runtime cimport CStream, Ref
from ascendrt._runtime.base cimport Closable, DeviceBase, pin, unpin


cdef class Stream(Closable):
    cdef Ref[CStream] native
    cdef readonly DeviceBase device
    cdef str _name
    # The lender, if reading its `npu_stream` flushes work that it has not submitted yet.
    cdef object _flushes
    cdef tuple _keepers  # It is set by each full collection; see keeper.pyx.

    cdef int _flush(self) except -1


cdef Stream create_stream(DeviceBase device, int priority=*)
cdef Stream borrow_stream(DeviceBase device, object source)
cdef int refuse_stream(object stream, DeviceBase device) except -1


# Checks that `stream` is an open Stream of `device` (of any, if that is None), flushes its
# lender and pins it. Pair it with leave_stream().
cdef inline CStream* enter_stream(object stream, DeviceBase device) except NULL:
    if type(stream) is not Stream or (device is not None and (<Stream>stream).device is not device):
        refuse_stream(stream, device)
    if (<Stream>stream)._flushes is not None:
        (<Stream>stream)._flush()
    pin(<Stream>stream)
    return (<Stream>stream).native.get()


# The same for `stream=` arguments, where None gives NULL.
cdef inline CStream* enter_optional_stream(object stream, DeviceBase device) except? NULL:
    return <CStream*>NULL if stream is None else enter_stream(stream, device)


cdef inline void leave_stream(object stream) noexcept:
    if stream is not None:
        unpin(<Stream>stream)
