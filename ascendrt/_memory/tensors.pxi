# Reading DLPack tensors: through the type's C exchange table if it has one, or else a capsule.

cdef const char* USED_NAME = "used_dltensor"
cdef const char* USED_VERSIONED_NAME = "used_dltensor_versioned"


@cython.final
@cython.no_gc
@cython.freelist(4096)  # Those that launches have kept are dropped in batches.
cdef class ImportedTensor:
    def __dealloc__(self):
        if self.plain != NULL and self.plain.deleter != NULL:
            self.plain.deleter(self.plain)
        if self.versioned != NULL and self.versioned.deleter != NULL:
            self.versioned.deleter(self.versioned)


cdef ExchangeTable* table_of(object kind) except? NULL:
    capsule = getattr(kind, "__dlpack_c_exchange_api__", None)
    if not PyCapsule_IsValid(capsule, "dlpack_exchange_api"):
        return NULL
    cdef ExchangeTable* table = <ExchangeTable*>PyCapsule_GetPointer(capsule, "dlpack_exchange_api")
    while table != NULL and table.major != 1:
        table = table.older
    return table


cdef int find_in_capsule(
    object capsule, ManagedTensor** plain, VersionedTensor** versioned, object name
) except -1:
    if PyCapsule_IsValid(capsule, "dltensor_versioned"):
        versioned[0] = <VersionedTensor*>PyCapsule_GetPointer(capsule, "dltensor_versioned")
    elif PyCapsule_IsValid(capsule, "dltensor"):
        plain[0] = <ManagedTensor*>PyCapsule_GetPointer(capsule, "dltensor")
    else:
        raise ValueError(f"{name} is a capsule that has been consumed, or is not DLPack's")
    return 0


cdef object capsule_of(Reader reader, object value):
    if reader.form == TORCH:
        # `__dlpack__` refuses parameters, and in older releases "npu" too. torch_npu patches this.
        return sys.modules["torch"].utils.dlpack.to_dlpack(value.detach())
    if not reader.unversioned:
        try:
            return value.__dlpack__(max_version=(1, 0))
        except TypeError:  # The producer is from before versions.
            pass
    capsule = value.__dlpack__()
    reader.unversioned = reader.form == TENSOR  # Objects of other types may each have their own.
    return capsule


cdef ImportedTensor consume(object capsule, object name):
    cdef ImportedTensor owner = ImportedTensor.__new__(ImportedTensor)
    find_in_capsule(capsule, &owner.plain, &owner.versioned, name)
    PyCapsule_SetName(capsule, USED_NAME if owner.plain != NULL else USED_VERSIONED_NAME)
    return owner


cdef inline object take_owner(object keeper):
    return consume(keeper, "the tensor") if PyCapsule_CheckExact(keeper) else keeper


cdef object lasting_keeper(Reader reader, object value, object keeper):
    return reader.storage_of(value) if keeper is value and reader.form == TORCH else keeper


cdef inline int describe(const Tensor* tensor, View* view, object name) except -1:
    cdef int axis
    cdef bint empty = False
    cdef Py_ssize_t extent, count = 1
    if tensor.device_type == EXTENSION_DEVICE or tensor.device_type == ASCEND_DEVICE:
        view.device = tensor.device_index
        if view.device < 0:
            raise ValueError(f"{name} has a negative device index: {view.device}")
    elif tensor.device_type == CPU_DEVICE or tensor.device_type == PINNED_DEVICE:
        view.device = HOST
    else:
        raise ValueError(
            f"{name} is on DLPack device type {tensor.device_type}, and an NPU is 12 or 21"
        )
    view.element = dlpack_element(tensor.type_code, tensor.bits)
    if view.element == NULL or tensor.lanes != 1:
        raise TypeError(
            f"{name} has a DLPack type that is not supported: code {tensor.type_code}, "
            f"{tensor.bits} bits, {tensor.lanes} lanes"
        )
    if not 0 <= tensor.ndim <= MOST_AXES:
        raise ValueError(f"{name} has {tensor.ndim} axes, and the most is {MOST_AXES}")
    view.ndim, view.shape, view.strides = tensor.ndim, tensor.shape, tensor.strides
    view.data, view.dense = <char*>tensor.data + tensor.byte_offset, True
    for axis in range(tensor.ndim - 1, -1, -1):
        extent = tensor.shape[axis]
        if extent < 0:
            raise ValueError(f"{name} has a negative extent: its shape is {shape_of(view)}")
        if extent == 0:
            empty = True
        elif extent != 1:
            if tensor.strides != NULL and tensor.strides[axis] != count:
                view.dense = False
            if multiply_overflows(count, extent, &count):
                refuse_size(view, name)
    if multiply_overflows(count, (<Element>view.element).size, &view.nbytes):
        refuse_size(view, name)
    if empty:
        view.nbytes, view.dense = 0, True
    elif tensor.data == NULL or <size_t>view.data + view.nbytes < <size_t>view.data:
        raise ValueError(
            f"{name} has no memory: {view.nbytes} bytes cannot be at address {<size_t>view.data:#x}"
        )
    if not view.dense and view.device != HOST:
        strides = tuple([view.strides[axis] for axis in range(view.ndim)])
        raise ValueError(f"{name} is not dense: shape {shape_of(view)} has strides {strides}")
    return 0


cdef int refuse_size(const View* view, object name) except -1:
    raise OverflowError(f"{name} is too large: its shape is {shape_of(view)}")


# PyTorch's conj() and the imaginary part of that only set a flag, which DLPack does not carry.
# Asking costs as much as the rest of a launch, so only tensors that could be such views are asked.
cdef inline bint may_be_lazy(const Tensor* tensor) noexcept:
    if tensor.type_code != FLOAT_CODE:
        return tensor.type_code == COMPLEX_CODE
    return tensor.ndim == 0 or (tensor.strides != NULL and tensor.strides[tensor.ndim - 1] != 1)


cdef object read_tensor(Reader reader, object value, View* view, object name):
    cdef Tensor borrowed
    cdef const Tensor* tensor = &borrowed
    cdef VersionedTensor* versioned = NULL
    cdef ManagedTensor* plain = NULL
    cdef ImportedTensor owner
    keeper = value
    try:
        if PyCapsule_CheckExact(value):
            # It is consumed only by lend(), so that a refusal leaves it to the user.
            find_in_capsule(value, &plain, &versioned, name)
        elif reader.table == NULL:
            keeper = owner = consume(capsule_of(reader, value), name)
            plain, versioned = owner.plain, owner.versioned
        elif reader.form == TORCH and reader.table.view != NULL:
            # PyTorch's managed export would hold no more than this same tensor.
            reader.table.view(value, &borrowed)
        else:
            keeper = owner = ImportedTensor.__new__(ImportedTensor)
            reader.table.export_managed(value, &versioned)
            owner.versioned = versioned
    except RuntimeError as error:
        if reader.form != TORCH:
            raise
        # The tensor is sparse, or on "meta", for example. The other lines are a C++ stack.
        reason = str(error).partition("\n")[0]
        raise TypeError(f"{name} is a tensor without plain memory: {reason}") from None
    if plain != NULL:
        tensor = &plain.tensor
    view.read_only = False
    if versioned != NULL:
        if versioned.major != 1:
            raise ValueError(f"{name} is of DLPack version {versioned.major}, and we take 1")
        tensor, view.read_only = &versioned.tensor, versioned.flags & READ_ONLY_FLAG
    if reader.form == TORCH and may_be_lazy(tensor) and (value.is_conj() or value.is_neg()):
        raise ValueError(
            f"{name} is a lazy view, whose memory does not hold its values: call resolve_conj() "
            "and resolve_neg() on it"
        )
    describe(tensor, view, name)
    return keeper


cdef object open_tensor(Reader reader, object value, View* view, object name):
    keeper = read_tensor(reader, value, view, name)
    if view.device == HOST:
        raise TypeError(f"{name} is host memory, and device memory is needed: see to_device")
    return keeper
