# Buffers to and from DLPack. Other libraries' tensors are read in tensors.pxi.

from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer, PyCapsule_New
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free, malloc

from ascendrt._cpp.dlpack cimport (
    ASCEND_DEVICE, COPIED_FLAG, CPU_DEVICE, EXTENSION_DEVICE, READ_ONLY_FLAG, ExchangeTable,
    ManagedTensor, SetError, Tensor, VersionedTensor
)
from ascendrt._runtime.base cimport enter_python, leave_python


# It is one block, with the shape and the strides after it.
cdef union Export:
    ManagedTensor plain
    VersionedTensor versioned

cdef const char* PLAIN_NAME = "dltensor"
cdef const char* VERSIONED_NAME = "dltensor_versioned"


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
    cdef const char* name = PyCapsule_GetName(capsule)
    if name == NULL or name[0] != c"d":  # A consumer has put "used_" in front.
        return
    cdef Export* export = <Export*>PyCapsule_GetPointer(capsule, name)
    cdef void* memory = export.plain.manager if name[8] == 0 else export.versioned.manager
    free(export)
    if memory != NULL:
        (<Allocation*>memory).release()


cdef Export* make_export(Buffer buffer, bint versioned, uint64_t flags) except NULL:
    cdef int axis, ndim = count_axes(buffer)
    cdef int64_t stride = 1
    if buffer.element.dlpack_code < 0:
        raise BufferError(f"DLPack has no type for {buffer.dtype}")
    if buffer._read_only and not flags & COPIED_FLAG:
        if not versioned:
            raise BufferError("a read-only tensor needs max_version=(1, 0)")
        flags |= READ_ONLY_FLAG
    ensure_live(buffer)
    cdef Export* export = <Export*>malloc(sizeof(Export) + 2 * ndim * sizeof(int64_t))
    if export == NULL:
        raise MemoryError
    cdef Tensor* tensor = &export.versioned.tensor if versioned else &export.plain.tensor
    tensor.data, tensor.byte_offset = buffer.data, 0  # torch_npu ignores byte_offset.
    tensor.device_type, tensor.device_index = EXTENSION_DEVICE, buffer.device.index
    tensor.type_code, tensor.bits = buffer.element.dlpack_code, 8 * buffer.element.size
    tensor.lanes, tensor.ndim, tensor.shape = 1, ndim, <int64_t*>(export + 1)
    tensor.strides = tensor.shape + ndim
    for axis in range(ndim - 1, -1, -1):
        tensor.shape[axis], tensor.strides[axis] = extent_of(buffer, axis), stride
        stride *= tensor.shape[axis]
    if buffer.memory != NULL:
        buffer.memory.retain()
    if versioned:
        export.versioned.major, export.versioned.minor, export.versioned.flags = 1, 3, flags
        export.versioned.manager, export.versioned.deleter = buffer.memory, delete_versioned
    else:
        export.plain.manager, export.plain.deleter = buffer.memory, delete_plain
    return export


cdef inline object to_capsule(Export* export, bint versioned):
    return PyCapsule_New(export, VERSIONED_NAME if versioned else PLAIN_NAME, drop_unconsumed)


# NumPy's own export would refuse bfloat16 and the 8-bit floats.
cdef object export_host_copy(Buffer buffer, bint versioned):
    cdef View view
    array = open_source(buffer.numpy(), &view, "the copy")
    cdef Buffer copy = wrap_view(buffer.device, array, &view)
    cdef Export* export = make_export(copy, versioned, COPIED_FLAG)
    cdef Tensor* tensor = &export.versioned.tensor if versioned else &export.plain.tensor
    tensor.device_type, tensor.device_index = CPU_DEVICE, 0
    return to_capsule(export, versioned)


cdef Buffer wrap_view(DeviceBase device, object keeper, const View* view):
    cdef Buffer buffer = blank_buffer(device, view.nbytes, <Element>view.element)
    buffer.data, buffer._read_only = view.data, view.read_only
    buffer._shape = None if view.ndim == 1 else shape_of(view)
    buffer.memory = lend(keeper, view)
    return buffer


cdef list devices_by_index = []


cdef DeviceBase device_at(int index):
    if index >= len(devices_by_index) or devices_by_index[index] is None:
        device = as_device(index)
        devices_by_index.extend([None] * (index + 1 - len(devices_by_index)))
        devices_by_index[index] = device
    if in_forked_child():
        check(ensure_usable())
    return <DeviceBase>devices_by_index[index]


cdef Buffer import_view(object keeper, const View* view):
    cdef Buffer buffer = wrap_view(None, keeper, view)
    buffer.device = device_at(view.device)
    return buffer


cdef Buffer import_tensor(Reader reader, object tensor, object name):
    cdef View view
    return import_view(open_tensor(reader, tensor, &view, name), &view)


cdef object as_buffer_or_array(object tensor, object name):
    cdef View view
    if type(tensor) is Buffer:
        return tensor
    keeper = open_source(tensor, &view, name)
    return array_over(keeper, &view) if view.device == HOST else import_view(keeper, &view)


def from_dlpack(obj):
    """A Buffer over the memory of a tensor on an NPU. Nothing is copied, and it does not block.

    Parameters
    ----------
    obj : tensor, DLPack capsule or Buffer
        The memory stays valid until the Buffer, its views and queued work are done with it.

    Returns
    -------
    Buffer

    Raises
    ------
    TypeError
        If `obj` is no tensor, is in host memory, or has an element type that is not supported.
    ValueError
        If it is not dense, is on another kind of device, or is a consumed capsule.
    """
    cdef View view
    cdef Buffer buffer
    if type(obj) is Buffer:
        buffer = <Buffer>obj
        return make_view(buffer, 0, buffer.nbytes, buffer._shape, buffer.element)
    cdef Reader reader = reader_of(obj)
    if not is_tensor(reader, obj):
        if hasattr(obj, "__dlpack__"):
            raise TypeError("obj is host memory, and device memory is needed: see to_device")
        raise TypeError(f"obj must be a DLPack tensor, not {type(obj).__name__}")
    keeper = open_tensor(reader, obj, &view, "obj")
    return import_view(lasting_keeper(reader, obj, keeper), &view)


# The functions of Buffer's C exchange table.

# DLPack leaves ordering to the producer's current stream, and we have none. So this export waits
# for queued work as `__dlpack__` does, which keeps consumers right whichever of the two they use.
cdef int table_export(object source, VersionedTensor** out) except -1:
    cdef Buffer buffer = <Buffer?>source
    wait_for_buffer(buffer)
    out[0] = &make_export(buffer, True, 0).versioned
    return 0


cdef int table_import(VersionedTensor* managed, PyObject** out) except -1:
    buffer = from_dlpack(PyCapsule_New(managed, VERSIONED_NAME, drop_foreign))
    Py_INCREF(buffer)
    out[0] = <PyObject*>buffer
    return 0


cdef void drop_foreign(object capsule) noexcept:
    cdef ImportedTensor owner
    if PyCapsule_GetName(capsule) == VERSIONED_NAME:
        owner = ImportedTensor.__new__(ImportedTensor)
        owner.versioned = <VersionedTensor*>PyCapsule_GetPointer(capsule, VERSIONED_NAME)


cdef int allocate_with_gil(
    Tensor* wanted, VersionedTensor** out, void* context, SetError set_error
) noexcept with gil:
    cdef PyObject* element
    try:
        if wanted.device_type != EXTENSION_DEVICE and wanted.device_type != ASCEND_DEVICE:
            raise ValueError(f"a Buffer cannot be on DLPack device type {wanted.device_type}")
        element = dlpack_element(wanted.type_code, wanted.bits)
        if element == NULL or wanted.lanes != 1:
            raise TypeError(f"a Buffer has no DLPack type {wanted.type_code} of {wanted.bits} bits")
        shape = [wanted.shape[axis] for axis in range(wanted.ndim)]
        device = as_device(wanted.device_index)
        return table_export(allocate_array(device, shape, (<Element>element).dtype, None), out)
    except Exception as error:
        kind, message = type(error).__name__.encode(), str(error).encode()
        set_error(context, kind, message)
        return -1


cdef int table_allocate(
    Tensor* wanted, VersionedTensor** out, void* context, SetError set_error
) noexcept nogil:
    return allocate_with_gil(wanted, out, context, set_error)


cdef int table_stream(int32_t device_type, int32_t device_index, void** out) except -1:
    out[0] = NULL
    return 0


cdef ExchangeTable TABLE
TABLE.major, TABLE.minor = 1, 3
TABLE.allocate, TABLE.current_stream = table_allocate, table_stream
TABLE.export_managed, TABLE.import_managed = table_export, table_import
