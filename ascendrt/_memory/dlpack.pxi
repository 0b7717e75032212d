from cpython.pycapsule cimport (
    PyCapsule_CheckExact, PyCapsule_GetPointer, PyCapsule_IsValid, PyCapsule_New, PyCapsule_SetName
)
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free

from ascendrt._runtime.base cimport enter_python, leave_python


cdef enum:
    CPU_DEVICE = 1
    EXTENSION_DEVICE = 12  # what torch_npu uses
    ASCEND_DEVICE = 21
    READ_ONLY_FLAG = 1
    COPIED_FLAG = 2
    BFLOAT_CODE = 4

cdef dict TYPE_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
cdef dict TYPE_KINDS = {code: kind for kind, code in TYPE_CODES.items()}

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

# One block, with the shape and the strides after it.
cdef union Export:
    ManagedTensor plain
    VersionedTensor versioned


@cython.final
@cython.internal
cdef class ImportedTensor:
    """Calls the producer's deleter, once, when the core is done with the memory."""

    cdef ManagedTensor* plain
    cdef VersionedTensor* versioned

    def __dealloc__(self):
        if self.plain != NULL and self.plain.deleter != NULL:
            self.plain.deleter(self.plain)
        if self.versioned != NULL and self.versioned.deleter != NULL:
            self.versioned.deleter(self.versioned)


cdef void end_export(void* export, void* memory) noexcept nogil:
    free(export)
    if memory != NULL and enter_python():
        (<Allocation*>memory).release()
        leave_python()


cdef void delete_plain(ManagedTensor* managed) noexcept nogil:
    end_export(managed, managed.manager)


cdef void delete_versioned(VersionedTensor* managed) noexcept nogil:
    end_export(managed, managed.manager)


cdef void drop_unconsumed(object capsule) noexcept:
    if PyCapsule_IsValid(capsule, "dltensor"):
        delete_plain(<ManagedTensor*>PyCapsule_GetPointer(capsule, "dltensor"))
    elif PyCapsule_IsValid(capsule, "dltensor_versioned"):
        delete_versioned(<VersionedTensor*>PyCapsule_GetPointer(capsule, "dltensor_versioned"))


cdef object export_tensor(Buffer buffer, bint versioned, uint64_t flags):
    code = BFLOAT_CODE if is_bfloat16(buffer.dtype) else TYPE_CODES.get(buffer.dtype.kind)
    if code is None or buffer.dtype.char in "gG":
        raise BufferError(f"DLPack has no type for {buffer.dtype}")
    if flags & READ_ONLY_FLAG and not versioned:
        raise BufferError("a read-only tensor needs max_version=(1, 0)")
    cdef tuple shape = buffer.shape
    cdef int ndim = len(shape)
    cdef Ref[Allocation] memory = hold_memory(buffer)
    cdef Export* export = <Export*>calloc(1, sizeof(Export) + 2 * ndim * sizeof(int64_t))
    if export == NULL:
        raise MemoryError
    cdef Tensor* tensor = &export.versioned.tensor if versioned else &export.plain.tensor
    tensor.data = buffer.data  # torch_npu ignores byte_offset
    tensor.device_type, tensor.device_index = EXTENSION_DEVICE, buffer.device.index
    tensor.type_code, tensor.bits, tensor.lanes = code, 8 * buffer.dtype.itemsize, 1
    tensor.ndim, tensor.shape = ndim, <int64_t*>(export + 1)
    tensor.strides = tensor.shape + ndim
    for axis in range(ndim):
        tensor.shape[axis], tensor.strides[axis] = shape[axis], math.prod(shape[axis + 1:])
    if versioned:
        export.versioned.major, export.versioned.flags = 1, flags
        export.versioned.manager, export.versioned.deleter = memory.detach(), delete_versioned
        return PyCapsule_New(export, "dltensor_versioned", drop_unconsumed)
    export.plain.manager, export.plain.deleter = memory.detach(), delete_plain
    return PyCapsule_New(export, "dltensor", drop_unconsumed)


cdef bint is_device_tensor(object source) except -1:
    if isinstance(source, np.ndarray):
        return False
    if isinstance(source, Buffer) or PyCapsule_CheckExact(source):
        return True
    if hasattr(source, "__dlpack_device__"):
        return source.__dlpack_device__()[0] != CPU_DEVICE
    return hasattr(source, "__dlpack__")


cdef object tensor_dtype(const Tensor* tensor, str name):
    if tensor.lanes == 1 and tensor.type_code == BFLOAT_CODE and tensor.bits == 16:
        return bfloat16()
    spelling = f"{TYPE_KINDS.get(tensor.type_code)}{tensor.bits / 8:g}"
    if tensor.lanes != 1 or spelling not in "b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split():
        raise TypeError(
            f"{name} has a DLPack type that is not supported: code {tensor.type_code}, "
            f"{tensor.bits} bits, {tensor.lanes} lanes"
        )
    return np.dtype(spelling)


cdef tuple dense_shape(const Tensor* tensor, str name):
    cdef tuple shape = as_shape([tensor.shape[axis] for axis in range(tensor.ndim)])
    if tensor.strides == NULL or 0 in shape:
        return shape
    strides = tuple([tensor.strides[axis] for axis in range(tensor.ndim)])
    for axis in range(tensor.ndim):
        if shape[axis] != 1 and strides[axis] != math.prod(shape[axis + 1:]):
            raise ValueError(f"{name} is not dense: shape {shape} has strides {strides}")
    return shape


cdef object capsule_of(object source, str name):
    if PyCapsule_CheckExact(source):
        return source
    if not hasattr(source, "__dlpack__"):
        raise TypeError(f"{name} must be a DLPack tensor, not {type(source).__name__}")
    if not is_device_tensor(source):
        raise TypeError(f"{name} is host memory, and device memory is needed: see to_device")
    try:
        return source.__dlpack__(max_version=(1, 0))
    except TypeError:  # a producer from before versions
        return source.__dlpack__()


# A refused capsule is left unconsumed, so that its own destructor calls the deleter.
cdef Buffer import_tensor(object source, str name):
    cdef ManagedTensor* plain = NULL
    cdef VersionedTensor* versioned = NULL
    capsule = capsule_of(source, name)
    if PyCapsule_IsValid(capsule, "dltensor"):
        plain = <ManagedTensor*>PyCapsule_GetPointer(capsule, "dltensor")
    elif PyCapsule_IsValid(capsule, "dltensor_versioned"):
        versioned = <VersionedTensor*>PyCapsule_GetPointer(capsule, "dltensor_versioned")
        if versioned.major != 1:
            raise ValueError(f"{name} is of DLPack version {versioned.major}, and we take 1")
    else:
        raise ValueError(f"{name} is a capsule that has been consumed, or is not DLPack's")
    cdef const Tensor* tensor = &plain.tensor if plain != NULL else &versioned.tensor
    if tensor.device_type == CPU_DEVICE:
        raise TypeError(f"{name} is host memory, and device memory is needed: see to_device")
    if tensor.device_type != EXTENSION_DEVICE and tensor.device_type != ASCEND_DEVICE:
        raise ValueError(
            f"{name} is on DLPack device type {tensor.device_type}, and an NPU is 12 or 21"
        )
    cdef ImportedTensor owner = ImportedTensor()
    cdef Buffer buffer = wrap_foreign(
        as_device(tensor.device_index), <size_t>tensor.data + tensor.byte_offset,
        dense_shape(tensor, name), tensor_dtype(tensor, name), share(owner)
    )
    # Looked at again: the GIL was released, and another thread may have taken the capsule.
    if PyCapsule_IsValid(capsule, "dltensor"):
        PyCapsule_SetName(capsule, "used_dltensor")
    elif PyCapsule_IsValid(capsule, "dltensor_versioned"):
        PyCapsule_SetName(capsule, "used_dltensor_versioned")
        buffer._read_only = versioned.flags & READ_ONLY_FLAG
    else:
        raise ValueError(f"{name} is a capsule that has been consumed")
    owner.plain, owner.versioned = plain, versioned
    return buffer


def from_dlpack(obj):
    """A Buffer over the memory of an NPU tensor or DLPack capsule, which it keeps alive."""
    if isinstance(obj, Buffer):
        return obj.view(obj.dtype)
    return import_tensor(obj, "obj")
