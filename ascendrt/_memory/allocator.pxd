from libcpp.memory cimport shared_ptr

from ascendrt._base cimport Closable, DeviceBase
from ascendrt._runtime cimport CAllocator


cdef class CachingAllocator(Closable):
    cdef CAllocator* native
    cdef shared_ptr[CAllocator] _owned  # empty for a device's own allocator
    cdef readonly DeviceBase device
    cdef readonly double slack
