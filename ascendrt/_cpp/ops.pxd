# csrc/core/ops.

from libc.stdint cimport int64_t, uint64_t
from libcpp.memory cimport shared_ptr
from libcpp.vector cimport vector

from ascendrt._cpp.driver cimport Status
from ascendrt._cpp.launch cimport Arguments, CKernel, CLaunchConfig
from ascendrt._cpp.runtime cimport Allocation, CDevice, CStream, Ref


cdef extern from "ops/op_context.h" namespace "ascendrt" nogil:
    enum ExecuteType:
        kNormal
        kPrelaunch
        kLaunch

    enum LaunchMode:
        kKernelMode
        kGraphMode

    cppclass BlockMemory:
        char* data
        shared_ptr[void] owner

    cppclass PoolUsage:
        size_t capacity
        size_t allocated
        size_t leased

    cppclass TilingPool:
        PoolUsage usage()
        void close()

    cppclass RunnerUsage:
        size_t pooled
        size_t busy
        size_t unpooled

    cppclass RunnerPools:
        RunnerUsage usage()

    cppclass ContextOptions:
        size_t host_blocks
        size_t device_blocks
        size_t block_size
        bint check_overflow
        Status (*allocate)(void* allocator, size_t size, BlockMemory* memory) noexcept nogil
        shared_ptr[void] allocator

    size_t argument_buffer_size(size_t size)

    cppclass CContext "ascendrt::OpContext":
        @staticmethod
        Status create(CDevice& device, const ContextOptions& options, shared_ptr[CContext]* context)
        Status close()
        Status set_streams(const vector[Ref[CStream]]& streams)
        Status set_async_tiling_copy(bint on)
        Ref[CStream] copy_stream()
        ExecuteType execute_type()
        void set_execute_type(ExecuteType type)
        LaunchMode launch_mode()
        void set_launch_mode(LaunchMode mode)
        Status check_tiling_size(size_t size)
        Status stage_tiling(const char* data, size_t size, CStream& stream, Ref[Allocation]* staged)
        Ref[Allocation] overflow_output()
        Status fetch_overflow(CStream& stream)
        TilingPool& host_pool()
        TilingPool& device_pool()
        RunnerPools& runners()


cdef extern from "ops/operation.h" namespace "ascendrt" nogil:
    const size_t kMostInlineTiling
    size_t workspace_size(size_t scratch, size_t intermediates)

    cppclass COperation "ascendrt::Operation":
        COperation(shared_ptr[CContext] context, const CKernel& kernel, const CLaunchConfig* config)
        CContext& context()
        Status execute(CStream& stream, int64_t blocks, Arguments& arguments)
        Status prepare(
            CStream& stream, int64_t blocks, Arguments& arguments, vector[uint64_t] operands
        )
        Status launch_prepared(CStream& stream, const vector[uint64_t]& operands)
        size_t prepared_count()
