# csrc/core/runtime.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libcpp cimport bool as cbool
from libcpp.atomic cimport atomic
from libcpp.memory cimport shared_ptr
from libcpp.string cimport string
from libcpp.vector cimport vector

from ascendrt._cpp.driver cimport Status


cdef extern from "runtime/startup.h" namespace "ascendrt" nogil:
    Status load_library()


cdef extern from "runtime/ref.h" namespace "ascendrt" nogil:
    cppclass Ref[T]:
        Ref()
        Ref(T* target)

        @staticmethod
        Ref[T] adopt(T* target)
        T* get() const
        T* detach()
        void reset()


cdef extern from "runtime/deadline.h" namespace "ascendrt" nogil:
    cppclass Deadline:
        Deadline()
        Deadline(double seconds)

    bint is_being_debugged()


cdef extern from "runtime/device.h" namespace "ascendrt" nogil:
    cppclass CDeviceProperties "ascendrt::DeviceProperties":
        string name
        uint64_t vector_cores
        uint64_t cube_cores
        uint64_t ub_bytes
        uint64_t l2_bytes
        uint64_t total_memory

    cppclass CDevice "ascendrt::Device":
        @staticmethod
        Status open(int32_t index, CDevice** device)
        const CDeviceProperties& properties()
        Status ffts_address(uint64_t* address)
        Status memory_info(size_t* free, size_t* total)
        Status synchronize(const Deadline& deadline)

    Status count_devices "ascendrt::device_count"(uint32_t* count)


cdef extern from "runtime/resource.h" namespace "ascendrt" nogil:
    cppclass Resource:
        void retain()
        void release()
        const void* foreign_owner()
        bint is_held_only_by(size_t count)

    cppclass Allocation(Resource):
        char* data
        size_t size

    Allocation* borrow_memory(void* data, size_t size, shared_ptr[void] owner)
    Status wait_for_uses(Resource& resource)


cdef extern from "runtime/stream.h" namespace "ascendrt" nogil:
    const int ACL_ERROR_RT_NO_STREAM_RESOURCE "ACL_ERROR_RT_NO_STREAM_RESOURCE"

    cppclass CStream "ascendrt::Stream":
        @staticmethod
        Status create(CDevice& device, Ref[CStream]* stream, uint32_t priority)

        @staticmethod
        Status borrow(CDevice& device, void* handle, shared_ptr[void] owner, Ref[CStream]* stream)
        void* handle()
        int id()
        bint is_borrowed()
        bint is_capturing()
        Status synchronize(const Deadline& deadline)
        Status finish()
        Status query(cbool* done)
        Status abort(string* launches)
        vector[const void*] foreign_owners()
        Status read_priority(uint32_t* priority)
        Status read_capturing(cbool* is_capturing)
        Status record_use(Resource& resource)
        atomic[uint64_t] kernel_timeout_us
        atomic[double] wait_limit


cdef extern from "runtime/event.h" namespace "ascendrt" nogil:
    size_t event_count()

    cppclass CEvent "ascendrt::Event":
        @staticmethod
        Status create(CDevice& device, Ref[CEvent]* event)
        void* handle()
        Status record(CStream& stream)
        Status hold(CStream& stream)
        Status query(cbool* done)
        Status synchronize(const Deadline& deadline)
        Status elapsed_ms(CEvent& later, float* ms)

    Status order_streams(CStream& earlier, CStream& later)


cdef extern from "runtime/graph.h" namespace "ascendrt" nogil:
    size_t graph_count()
    size_t deferred_count()
    void poll_and_collect()

    cppclass CGraph "ascendrt::Graph":
        Status end()
        void discard()
        Status launch(CStream& stream)
        const vector[Ref[Resource]]& resources()


cdef extern from "runtime/stream_registry.h" namespace "ascendrt" nogil:
    size_t stream_count()
    Status abort_busy_streams(const CDevice& device, vector[string]* launches)
    void warn_of_unreported_failures()


cdef extern from "runtime/host_function.h" namespace "ascendrt" nogil:
    Status call_on_stream(
        CStream& stream, Status (*function)(void*) noexcept nogil, shared_ptr[void] data
    )


cdef extern from "runtime/gate.h" namespace "ascendrt" nogil:
    cppclass CGate "ascendrt::Gate":
        @staticmethod
        Status hold(CStream& stream, Ref[CGate]* gate)
        Status open()


cdef extern from "runtime/task_group.h" namespace "ascendrt" nogil:
    cppclass CTaskGroup "ascendrt::TaskGroup":
        Status begin(CStream& stream)
        Status end(CStream& stream)
        Status begin_update(CStream& stream)
        Status end_update(CStream& stream)
