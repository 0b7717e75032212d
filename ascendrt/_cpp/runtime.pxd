# csrc/runtime, and the entry points of csrc/memory that a Buffer needs.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libcpp cimport bool as cbool
from libcpp.atomic cimport atomic
from libcpp.memory cimport shared_ptr
from libcpp.string cimport string
from libcpp.vector cimport vector

from ascendrt._core cimport Status


cdef extern from "runtime/ref.h" namespace "ascendrt" nogil:
    cppclass Ref[T]:
        Ref()
        Ref(T* target)
        T* get()
        T* detach()
        void reset()


cdef extern from "runtime/process.h" namespace "ascendrt" nogil:
    Status ensure_usable()
    bint in_forked_child()
    bint enter_embedder()
    void leave_embedder()
    void begin_exit()
    void set_interrupt_check(Status (*check)() noexcept nogil)


cdef extern from "runtime/call_stack.h" namespace "ascendrt" nogil:
    cppclass Frame:
        string file
        string function
        uint32_t line

    cppclass CallStack:
        vector[Frame] frames

    atomic[int] call_stack_depth
    const CallStack* keep_call_stack(vector[Frame] frames)
    void set_call_stack(const CallStack* stack)


cdef extern from "runtime/deadline.h" namespace "ascendrt" nogil:
    cppclass Deadline:
        Deadline()
        Deadline(double seconds)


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


cdef extern from "runtime/resource.h" namespace "ascendrt" nogil:
    cppclass Resource:
        void retain()
        void release()

    cppclass Allocation(Resource):
        char* data
        size_t size

    Allocation* borrow_memory(void* data, size_t size, shared_ptr[void] owner)
    Status wait_for_uses(Resource& resource)


cdef extern from "runtime/stream.h" namespace "ascendrt" nogil:
    cppclass CStream "ascendrt::Stream":
        @staticmethod
        Status create(CDevice& device, Ref[CStream]* stream)

        @staticmethod
        Status borrow(CDevice& device, void* handle, shared_ptr[void] owner, Ref[CStream]* stream)
        void* handle()
        int id()
        bint is_borrowed()
        bint is_capturing()
        Status synchronize(const Deadline& deadline)
        Status finish()
        Status query(cbool* done)
        Status record_use(Resource& resource)
        atomic[uint64_t] kernel_timeout_us
        atomic[double] wait_limit


cdef extern from "memory/caching_allocator.h" namespace "ascendrt" nogil:
    cppclass CAllocator "ascendrt::CachingAllocator":
        @staticmethod
        CAllocator& of(CDevice& device)
        Allocation* try_allocate(size_t size, CStream* stream)
        Status allocate(size_t size, CStream* stream, Allocation** block)
