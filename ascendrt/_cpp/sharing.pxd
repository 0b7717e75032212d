# csrc/core/runtime/sharing.h.

from libc.stdint cimport int32_t, uint64_t

from ascendrt._cpp.driver cimport Status
from ascendrt._cpp.runtime cimport Allocation, CDevice, CEvent, Ref


cdef extern from "runtime/sharing.h" nogil:
    ctypedef struct aclrtIpcEventHandle:
        char reserved[64]


cdef extern from "runtime/sharing.h" namespace "ascendrt" nogil:
    cppclass SharedRange:
        uint64_t token
        uint64_t size
        uint64_t offset

    Status allocate_shareable(CDevice& device, size_t size, Allocation** memory)
    Status import_memory(CDevice& device, const SharedRange& range, Allocation** memory)
    Status export_memory(const char* data, SharedRange* range)
    Status create_shareable_event(CDevice& device, Ref[CEvent]* event)
    Status export_event(CEvent& event, aclrtIpcEventHandle* handle)
    Status import_event(CDevice& device, const aclrtIpcEventHandle& handle, Ref[CEvent]* event)
    int32_t physical_index(int32_t index)
    Status connect_peers(CDevice& one, CDevice& other)
    Status bind_thread(CDevice& device, void** previous)
    Status restore_thread(void* previous)
