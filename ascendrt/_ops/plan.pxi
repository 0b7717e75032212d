# What an Operation's setup finds, and the checks of an execute against it.

@cython.final
@cython.internal
cdef class Expected:
    """One argument of setup: a tensor's layout, or else the value."""

    cdef object dtype  # None if it is no tensor
    cdef tuple shape
    cdef Py_ssize_t nbytes
    cdef object value


@cython.final
@cython.internal
cdef class Plan:
    """What one setup found. It never changes, so an execute on another thread can go on with it."""

    cdef tuple expected
    cdef int64_t blocks
    cdef Py_ssize_t workspace_size
    cdef bint takes_workspace, takes_tiling
    cdef object tiling  # the kernel's argument, unless it is too large to travel with the others
    cdef bytes large_tiling
    cdef object tiling_dtype


cdef object as_operand(object value, Kernel kernel, Py_ssize_t at):
    """A Buffer, a number or None."""
    if type(value) is Buffer or value is None or isinstance(value, (int, float)):
        return value
    cdef Reader reader = reader_of(value)
    if reader.form == INTEGER or reader.form == NUMBER:
        return value
    name = position_label(kernel, at) if at >= 0 else "the workspace"
    if is_tensor(reader, value):
        return import_tensor(reader, value, name)
    if isinstance(value, np.generic):
        return value
    if hasattr(value, "__dlpack__"):
        raise TypeError(f"{name} is host memory: use Device.to_device")
    raise TypeError(
        f"{name} must be a Buffer, a DLPack tensor, a number or None, not {type(value).__name__}"
    )


cdef Expected expect(object operand):
    cdef Expected expected = Expected()
    if type(operand) is Buffer:
        ensure_live(operand)
        expected.dtype, expected.shape = operand.dtype, operand.shape
        expected.nbytes = operand.nbytes
    else:
        expected.value = operand.copy() if isinstance(operand, np.void) else operand
    return expected


cdef inline bint is_as_expected(Expected expected, object operand) except -1:
    if type(operand) is not Buffer:
        return expected.dtype is None and is_same_value(expected.value, operand)
    cdef Buffer buffer = <Buffer>operand
    if buffer.element.dtype is not expected.dtype:
        if expected.dtype is None or buffer.element.dtype != expected.dtype:
            return False
    if buffer._shape is None:
        return len(expected.shape) == 1 and expected.nbytes == buffer.nbytes
    return buffer._shape is expected.shape or buffer._shape == expected.shape


cdef bint is_same_value(object one, object other) except -1:
    if one is other:
        return True
    return type(one) is type(other) and (one == other or (one != one and other != other))


cdef str describe_expected(Expected expected):
    return repr(expected.value) if expected.dtype is None else f"{expected.dtype} {expected.shape}"


cdef int refuse_operand(Kernel kernel, Py_ssize_t at, Expected expected, object operand) except -1:
    raise ValueError(
        f"{kernel.name}: argument {at} is unlike that of setup: it is "
        f"{describe_expected(expect(operand))}, and was {describe_expected(expected)}. "
        "Call setup again"
    )


cdef int refuse_workspace(Kernel kernel, Plan plan, object workspace) except -1:
    if workspace is None:
        raise ValueError(f"{kernel.name} needs a workspace of {plan.workspace_size} bytes")
    if type(workspace) is not Buffer:
        raise TypeError(f"workspace must be a Buffer or None, not {type(workspace).__name__}")
    raise ValueError(
        f"{kernel.name}: the workspace is too small: it has {workspace.nbytes} bytes, and setup "
        f"asked for {plan.workspace_size}"
    )


cdef Role last_role(Kernel kernel) except *:
    cdef Py_ssize_t at
    for at in reversed(range(<Py_ssize_t>kernel._slots.size())):
        if kernel._slots[at].role != FFTS_ADDRESS:
            return kernel._slots[at].role
    return POINTER


cdef int place_extras(Plan plan, Kernel kernel, bint has_tiling) except -1:
    """Decides which of workspace and tiling follow the operands."""
    cdef Py_ssize_t count = len(plan.expected)
    cdef Py_ssize_t left = 2 if kernel._parameters is None else kernel._argument_count - count
    if not has_tiling + (plan.workspace_size != 0) <= left <= 2:
        extras = " and a workspace" * (plan.workspace_size != 0) + " and tiling" * has_tiling
        raise TypeError(f"{kernel!r} does not take the {count} argument(s) of setup{extras}")
    plan.takes_tiling = has_tiling or left == 2
    plan.takes_workspace = left > plan.takes_tiling
    return 0


cdef int attach_tiling(Plan plan, Kernel kernel, OpContext context, object data) except -1:
    array = as_tiling_array(data)
    check(context._hold().get().check_tiling_size(array.nbytes))
    if last_role(kernel) != POINTER:
        plan.tiling = copy.copy(data)
    elif <size_t>array.nbytes <= kMostInlineTiling and kernel.native.takes_inline_data():
        plan.tiling = Inline(array)
    else:
        plan.large_tiling, plan.tiling_dtype = array.tobytes(), array.dtype
    return 0


cdef Plan make_plan(Kernel kernel, OpContext context, list operands, object tiling):
    cdef Plan plan = Plan()
    if not isinstance(tiling, Tiling):
        raise TypeError(f"the tiling function must return a Tiling, not {type(tiling).__name__}")
    plan.expected = tuple([expect(operand) for operand in operands])
    plan.blocks = as_blocks(tiling.blocks)
    check(kernel.native.check_blocks(plan.blocks))
    scratch = as_size(tiling.workspace, "workspace")
    intermediates = as_size(tiling.intermediates, "intermediates")
    as_size(<object>scratch + intermediates + 1024, "workspace")
    plan.workspace_size = workspace_size(scratch, intermediates)
    place_extras(plan, kernel, tiling.data is not None)
    if tiling.data is not None:
        attach_tiling(plan, kernel, context, tiling.data)
    return plan
