# csrc/core/launch.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libcpp.pair cimport pair
from libcpp.string cimport string
from libcpp.vector cimport vector

from ascendrt._cpp.driver cimport Status
from ascendrt._cpp.runtime cimport CDevice, CStream, Ref, Resource


cdef extern from "launch/numbers.h" namespace "ascendrt" nogil:
    enum NumberKind:
        kNoNumber
        kBoolean
        kSigned
        kUnsigned
        kFloat
        kBfloat

    cppclass NumberType:
        NumberKind kind
        uint8_t size

    bint store_integer(NumberType type, int64_t value, void* out)
    bint store_real(NumberType type, double value, void* out)
    bint convert_number(NumberType given, const void* value, NumberType type, void* out)


cdef extern from "launch/arguments.h" namespace "ascendrt" nogil:
    const size_t kMostArgumentBytes

    cppclass Arguments:
        void* append(size_t size, size_t alignment)
        void append_pointer(uint64_t address, Resource* resource)
        void append_inline(const void* data, size_t size)


cdef extern from "launch/launch_config.h" nogil:
    ctypedef enum aclrtLaunchKernelAttrId:
        ACL_RT_LAUNCH_KERNEL_ATTR_SCHEM_MODE
        ACL_RT_LAUNCH_KERNEL_ATTR_DYN_UBUF_SIZE
        ACL_RT_LAUNCH_KERNEL_ATTR_ENGINE_TYPE
        ACL_RT_LAUNCH_KERNEL_ATTR_BLOCKDIM_OFFSET
        ACL_RT_LAUNCH_KERNEL_ATTR_BLOCK_TASK_PREFETCH
        ACL_RT_LAUNCH_KERNEL_ATTR_DATA_DUMP
        ACL_RT_LAUNCH_KERNEL_ATTR_TIMEOUT_US
        ACL_RT_LAUNCH_KERNEL_ATTR_ENABLE_PROFILING

    cppclass CLaunchConfig "ascendrt::LaunchConfig":
        void set(aclrtLaunchKernelAttrId id, uint64_t value)
        void set_timeout_us(uint64_t microseconds)


cdef extern from "launch/binary.h" namespace "ascendrt" nogil:
    enum Core:
        kVectorCore
        kCubeCore
        kAiCpu
        kMixedCores
        kUnstatedCore

    cppclass CBinary "ascendrt::Binary":
        @staticmethod
        Status load(
            CDevice& device, string image, Core core, const string& label, Ref[CBinary]* binary
        )


cdef extern from "launch/kernel.h" namespace "ascendrt" nogil:
    cppclass CKernel "ascendrt::Kernel":
        @staticmethod
        Status find(
            CBinary& binary, const string& name, const string& symbol, bint mixed, CKernel* kernel
        )
        void* handle()
        void reset()
        bint takes_inline_data()
        void expect(vector[pair[uint32_t, uint32_t]] slots) except +
        Status check_count(size_t count)
        Status check_appended(size_t index, Arguments& arguments)
        void start(Arguments& arguments)
        Status finish(Arguments& arguments)
        Status check_blocks(int64_t blocks)
        Status launch(
            CStream& stream, int64_t blocks, Arguments& arguments, const CLaunchConfig* config
        )


cdef extern from "launch/transfer.h" namespace "ascendrt" nogil:
    cppclass Span:
        char* data
        Resource* resource
        bint on_device

    bint is_page_locked(CDevice& device, const char* data, size_t size)
    Status copy_memory(CDevice& device, Span to, Span source, size_t size, CStream* stream)
    Status fill_memory(
        CDevice& device, Span to, size_t size, const char* element, size_t element_size,
        CStream* stream
    )
