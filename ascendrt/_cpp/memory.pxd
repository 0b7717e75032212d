# csrc/core/memory.

from libc.stdint cimport uint64_t, uintptr_t
from libcpp.memory cimport shared_ptr
from libcpp.vector cimport vector

from ascendrt._cpp.driver cimport CallStack, Status
from ascendrt._cpp.runtime cimport Allocation, CDevice, CGraph, CStream, Ref


cdef extern from "memory/caching_allocator.h" namespace "ascendrt" nogil:
    const size_t kNoLimit

    cppclass PoolOptions:
        size_t limit
        double slack

    struct CMemoryStats "ascendrt::MemoryStats":
        size_t requested
        size_t allocated
        size_t reserved
        size_t pending
        size_t peak_requested
        size_t peak_allocated
        size_t peak_reserved
        size_t peak_pending
        size_t largest_free
        size_t blocks
        uint64_t driver_calls
        uint64_t remaps
        uint64_t shortages

    cppclass BlockInfo:
        uintptr_t address
        size_t span
        size_t size
        bint live
        bint pending
        const CallStack* stack

    cppclass SegmentInfo:
        bint small
        bint expandable
        vector[BlockInfo] blocks

    cppclass CAllocator "ascendrt::CachingAllocator":
        @staticmethod
        CAllocator& of(CDevice& device)

        @staticmethod
        shared_ptr[CAllocator] create(CDevice& device, const PoolOptions& options)
        Allocation* try_allocate(size_t size, CStream* stream)
        Status allocate(size_t size, CStream* stream, Allocation** block)
        void reclaim()
        Status empty_cache()
        void close()
        size_t limit()
        Status set_limit(size_t limit)
        CMemoryStats stats()
        void reset_peaks()
        vector[SegmentInfo] snapshot()


cdef extern from "memory/pinned_pool.h" namespace "ascendrt" nogil:
    CAllocator& pinned_pool(CDevice& device)

    Status allocate_pinned(CDevice& device, size_t size, Allocation** block)


cdef extern from "memory/device_arena.h" namespace "ascendrt" nogil:
    enum Slab "ascendrt::DeviceArena::Slab":
        kArguments "ascendrt::DeviceArena::kArguments"
        kWorkspace "ascendrt::DeviceArena::kWorkspace"

    cppclass CDeviceArena "ascendrt::DeviceArena":
        @staticmethod
        Status lay_out(
            CAllocator& allocator, const vector[size_t]& sizes, vector[size_t]* offsets,
            size_t* total
        )
        Status reserve(CAllocator& allocator, Slab slab, size_t bytes, CStream& stream)
        Status release(Slab slab, CStream* stream)
        Allocation* memory(Slab slab)
        size_t capacity(Slab slab)

    Status prefetch(Allocation& memory, CStream& stream)


cdef extern from "memory/ffts_allocator.h" nogil:
    cppclass CFftsBlock "ascendrt::FftsBlock":
        char* address(size_t index)
        Ref[Allocation] memory
        size_t block_size
        size_t window_size

    cppclass CFftsAllocator "ascendrt::FftsAllocator":
        Status set_page_size(size_t page_size)
        size_t page_size()
        Status set_window_size(size_t window_size)
        size_t window_size()
        Status allocate(
            CAllocator& parent, const size_t* sizes, size_t count, CStream* stream,
            CFftsBlock* blocks
        )


cdef extern from "memory/graph_pool.h" namespace "ascendrt" nogil:
    cppclass CGraphPool "ascendrt::GraphPool":
        pass

    shared_ptr[CGraphPool] new_graph_pool "ascendrt::create_graph_pool"()
    Status begin_capture(CStream& stream, shared_ptr[CGraphPool] pool, Ref[CGraph]* graph)
