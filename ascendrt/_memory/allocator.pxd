from libcpp.memory cimport shared_ptr
from libcpp.vector cimport vector

from ascendrt._cpp.memory cimport CAllocator
from ascendrt._runtime.base cimport Closable, DeviceBase


cdef class CachingAllocator(Closable):
    cdef CAllocator* native
    cdef shared_ptr[CAllocator] _owned  # empty for a device's own allocator
    cdef readonly DeviceBase device
    cdef readonly double slack


cdef vector[size_t] as_sizes(object sizes) except *
cdef CAllocator* pool_of(CachingAllocator allocator) except NULL
