cimport cython
from libcpp.memory cimport shared_ptr

from ascendrt._cpp.ops cimport CContext
from ascendrt._memory.buffer cimport Buffer
from ascendrt._runtime.base cimport Closable, DeviceBase
from ascendrt._runtime.stream cimport Stream


@cython.final
cdef class OpContext(Closable):
    cdef shared_ptr[CContext] native
    cdef readonly DeviceBase device
    cdef readonly Py_ssize_t host_blocks, device_blocks, tiling_block_size
    cdef object _allocate, _free, _freer
    cdef tuple _streams
    cdef Stream _copy_stream

    # A reference of the caller's own, which a close() on another thread leaves alone.
    cdef shared_ptr[CContext] _hold(self) except *
    cdef object _stream_at(self, Py_ssize_t index)
    cdef Buffer _stage(self, bytes data, object stream)


cdef object as_tiling_array(object data)
