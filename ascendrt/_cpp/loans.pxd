# csrc/core/runtime/loans.h.

from ascendrt._cpp.driver cimport Status
from ascendrt._cpp.runtime cimport Allocation, Resource


cdef extern from "runtime/loans.h" namespace "ascendrt" nogil:
    void set_owner_release(void (*release)(void* const* owners, size_t count) noexcept nogil)
    Allocation* new_loan(void* owner, char* data, size_t size)
    Allocation* resume_loan(void* owner, const char* data, size_t size)
    bint loans_are_crowded()
    Status wait_for_memory(Resource* resource, const char* data, size_t size)
    bint try_wait_for_memory(Resource& resource)
