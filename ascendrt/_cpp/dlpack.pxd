# DLPack's C structs, as of version 1.3.

from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t


cdef enum:
    CPU_DEVICE = 1
    PINNED_DEVICE = 3
    EXTENSION_DEVICE = 12  # PyTorch gives this to "npu" tensors.
    ASCEND_DEVICE = 21
    READ_ONLY_FLAG = 1
    COPIED_FLAG = 2
    FLOAT_CODE = 2
    COMPLEX_CODE = 5

cdef struct Tensor:
    void* data
    int32_t device_type
    int32_t device_index
    int32_t ndim
    uint8_t type_code
    uint8_t bits
    uint16_t lanes
    int64_t* shape
    int64_t* strides
    uint64_t byte_offset

cdef struct ManagedTensor:
    Tensor tensor
    void* manager
    void (*deleter)(ManagedTensor*) noexcept nogil

cdef struct VersionedTensor:
    uint32_t major
    uint32_t minor
    void* manager
    void (*deleter)(VersionedTensor*) noexcept nogil
    uint64_t flags
    Tensor tensor

ctypedef void (*SetError)(void* context, const char* kind, const char* message) noexcept nogil

# What a type's `__dlpack_c_exchange_api__` capsule points to. Only `view` may be null.
cdef struct ExchangeTable:
    uint32_t major
    uint32_t minor
    ExchangeTable* older
    int (*allocate)(Tensor*, VersionedTensor**, void* context, SetError) noexcept nogil
    int (*export_managed)(object, VersionedTensor**) except -1
    int (*import_managed)(VersionedTensor*, PyObject**) except -1
    int (*view)(object, Tensor*) except -1
    int (*current_stream)(int32_t device_type, int32_t device_index, void**) except -1
