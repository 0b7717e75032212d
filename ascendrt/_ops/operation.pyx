"""Operations: a kernel with its tiling function."""

cimport cython
from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from cython.operator cimport dereference
from libc.stdint cimport int64_t, uint64_t
from libcpp.memory cimport shared_ptr, unique_ptr
from libcpp.vector cimport vector

from ascendrt._cpp.driver cimport Status
from ascendrt._cpp.launch cimport Arguments, CLaunchConfig
from ascendrt._cpp.ops cimport (
    CContext, COperation, ExecuteType, kLaunch, kMostInlineTiling, kNormal, workspace_size
)
from ascendrt._cpp.runtime cimport CStream
from ascendrt._launch.config cimport as_config
from ascendrt._launch.kernel cimport (
    FFTS_ADDRESS, POINTER, Held, Inline, Kernel, Objects, Role, as_blocks, position_label,
    release_held
)
from ascendrt._memory.buffer cimport Buffer, ensure_live, import_tensor
from ascendrt._memory.dtypes cimport Element, as_element, as_shape, count_bytes
from ascendrt._memory.sources cimport INTEGER, NUMBER, Reader, is_tensor, reader_of
from ascendrt._ops.op_context cimport OpContext, as_tiling_array
from ascendrt._runtime.base cimport (
    Closable, as_size, as_timeout, check, ensure_open, note_caller, pin, unpin
)
from ascendrt._runtime.stream cimport enter_stream, leave_stream

import copy
import math

import numpy as np

from ascendrt._ops.tiling import Tiling


include "../_launch/fast_method.pxi"
include "plan.pxi"


@cython.final
cdef class Operation(Closable):
    """Operation(context, kernel, tiling, *, stream_index=0, config=None)\n--\n
    A kernel and its tiling function: `setup` for each set of shapes, then `execute`.

    Parameters
    ----------
    context : OpContext
    kernel : Kernel
        It takes the arguments, then the workspace, then the tiling data. Its signature may leave
        out either of the last two.
    tiling : callable
        `tiling(*arguments)` gives a Tiling. It gets each tensor as a Buffer.
    stream_index : int
        Which of the context's streams it runs on.
    config : LaunchConfig, optional

    Raises
    ------
    ValueError
        If the kernel and the context are on different devices, or there is no such stream.
    """

    cdef unique_ptr[COperation] native
    cdef readonly OpContext context
    cdef readonly Kernel kernel
    cdef object _tiling
    cdef Plan _plan
    cdef Py_ssize_t _stream_index

    def __cinit__(
        self, OpContext context not None, Kernel kernel not None, tiling, *, stream_index=0,
        config=None,
    ):
        cdef const CLaunchConfig* attributes = as_config(config)
        if not callable(tiling):
            raise TypeError(f"tiling must be a function, not {type(tiling).__name__}")
        if kernel.device is not context.device:
            raise ValueError(
                f"the kernel is on device {kernel.device.index}, and the context on device "
                f"{context.device.index}"
            )
        self.context, self.kernel, self._tiling = context, kernel, tiling
        self.stream_index = stream_index
        cdef shared_ptr[CContext] shared = context._hold()
        ensure_open(kernel)
        ensure_open(kernel._module)
        self.native.reset(new COperation(shared, kernel.native, attributes))

    def __dealloc__(self):
        with nogil:
            self.native.reset()

    cdef void _release(self) noexcept:
        self._plan = self._tiling = None
        with nogil:
            self.native.reset()

    @property
    def stream_index(self):
        """Which of the context's streams it runs on."""
        return self._stream_index

    @stream_index.setter
    def stream_index(self, value):
        cdef Py_ssize_t index = as_size(value, "stream_index")
        ensure_open(self)
        self.context._stream_at(index)
        self._stream_index = index

    @property
    def workspace_size(self):
        """What the latest setup returned."""
        return current_plan(self).workspace_size

    @property
    def prepared(self):
        """How many prelaunches wait for their launch."""
        ensure_open(self)
        return self.native.get().prepared_count()

    def setup(self, *arguments):
        """Run the tiling function for these arguments. Nothing is queued.

        Parameters
        ----------
        *arguments : Buffer, tensor, number or None
            The kernel's own, without the workspace and the tiling data.

        Returns
        -------
        int
            The size in bytes of the workspace that `execute` needs.

        Raises
        ------
        TypeError
            If the arguments or the Tiling do not fit the kernel.
        """
        cdef Arguments packed
        cdef Held held
        cdef Kernel kernel = self.kernel
        ensure_open(self)
        ensure_open(self.context)
        self._plan = None
        operands = [as_operand(value, kernel, at) for at, value in enumerate(arguments)]
        if kernel._parameters is not None and not 0 <= kernel._argument_count - len(operands) <= 2:
            raise TypeError(f"{kernel!r} does not take the {len(operands)} argument(s) of setup")
        cdef Plan plan = make_plan(kernel, self.context, operands, self._tiling(*operands))
        # A trial, so that a wrong type is found now.
        values = tuple(operands + [None] * plan.takes_workspace + [plan.tiling] * plan.takes_tiling)
        pin(kernel)
        try:
            kernel.native.start(packed)
            kernel.pack(PySequence_Fast_ITEMS(values), len(values), &packed, &held)
        finally:
            release_held(&held)
            unpin(kernel)
        self._plan = plan
        return plan.workspace_size

    def __repr__(self):
        if self._closed:
            return "<Operation closed>"
        state = "not set up" if self._plan is None else f"{self._plan.blocks} block(s)"
        return f"<Operation {self.kernel.name} on stream {self._stream_index}: {state}>"


cdef inline Plan current_plan(Operation operation):
    ensure_open(operation)
    if operation._plan is None:
        raise ValueError(f"{operation.kernel.name}: setup has not been called, or has failed")
    return operation._plan


cdef vector[uint64_t] identify(PyObject** values, Py_ssize_t count, object workspace) except *:
    """What tells the tensors of one call from those of another."""
    cdef vector[uint64_t] operands
    for value in [<object>values[at] for at in range(count)] + [workspace]:
        if type(value) is Buffer:
            ensure_live(value)
            operands.push_back(<size_t>(<Buffer>value).data)
            operands.push_back((<Buffer>value).nbytes)
        else:
            operands.push_back(hash(repr(value)) if value is not None else 0)
    return operands


cdef int launch_prepared(
    Operation operation, object stream, PyObject** values, Py_ssize_t count, object workspace
) except -1:
    cdef Status status
    cdef vector[uint64_t] operands
    if count != 0 or workspace is not None:
        operands = identify(values, count, workspace)
    cdef CStream* target = enter_stream(stream, None)
    with nogil:
        status = operation.native.get().launch_prepared(dereference(target), operands)
    leave_stream(stream)
    return check(status)


cdef inline int check_operands(
    Kernel kernel, Plan plan, PyObject** values, Py_ssize_t count, object workspace
) except -1:
    cdef Py_ssize_t at
    if count != len(plan.expected):
        raise ValueError(
            f"{kernel.name}: execute was given {count} argument(s), unlike setup, which had "
            f"{len(plan.expected)} (the workspace goes by keyword)"
        )
    for at in range(count):
        if not is_as_expected(<Expected>plan.expected[at], <object>values[at]):
            refuse_operand(kernel, at, plan.expected[at], <object>values[at])
    if type(workspace) is Buffer:
        if (<Buffer>workspace).nbytes < plan.workspace_size:
            refuse_workspace(kernel, plan, workspace)
    elif workspace is not None or plan.workspace_size != 0:
        refuse_workspace(kernel, plan, workspace)
    return 0


# `values` holds the operands, and has room to grow. The operation is pinned.
cdef int submit(
    Operation operation, object stream, Objects* values, object workspace, bint prepare_only
) except -1:
    cdef Arguments arguments
    cdef Held held
    cdef Status status
    cdef CStream* target
    cdef vector[uint64_t] operands
    cdef Kernel kernel = operation.kernel
    cdef Plan plan = current_plan(operation)
    cdef COperation* native = operation.native.get()
    check_operands(kernel, plan, values.data(), values.size(), workspace)
    if prepare_only:
        operands = identify(values.data(), values.size(), workspace)
    tiling = plan.tiling
    if plan.large_tiling is not None:
        tiling = operation.context._stage(plan.large_tiling, stream).view(plan.tiling_dtype)
    if plan.takes_workspace:
        values.push_back(<PyObject*>workspace)
    if plan.takes_tiling:
        values.push_back(<PyObject*>tiling)
    pin(kernel)
    try:
        kernel.native.start(arguments)
        kernel.pack(values.data(), values.size(), &arguments, &held)
        check(kernel.native.finish(arguments))
        target = enter_stream(stream, None)
        with nogil:
            if prepare_only:
                status = native.prepare(dereference(target), plan.blocks, arguments, operands)
            else:
                status = native.execute(dereference(target), plan.blocks, arguments)
        leave_stream(stream)
        return check(status)
    finally:
        release_held(&held)
        unpin(kernel)


# Written against the fast calling convention, as Kernel.launch is.
cdef object execute_method(
    Operation operation, PyObject** given, Py_ssize_t count, PyObject* names
):
    cdef Objects values
    cdef Py_ssize_t at
    cdef ExecuteType execute_type
    cdef list converted = None  # keeps them alive
    workspace = None
    if names != NULL:
        for name in <tuple>names:
            if name is not WORKSPACE and name != WORKSPACE:
                raise TypeError(f"execute() got an unexpected keyword argument {name!r}")
            workspace = <object>given[count]
            if type(workspace) is not Buffer:
                workspace = as_operand(workspace, operation.kernel, -1)
    for at in range(count):
        value = <object>given[at]
        if type(value) is not Buffer:
            value = as_operand(value, operation.kernel, at)
            if <PyObject*>value != given[at]:
                if converted is None:
                    converted = []
                converted.append(value)
        values.push_back(<PyObject*>value)
    note_caller()
    pin(operation)
    try:
        stream = operation.context._stream_at(operation._stream_index)
        execute_type = operation.native.get().context().execute_type()
        if execute_type == kLaunch:
            launch_prepared(operation, stream, values.data(), count, workspace)
        else:
            submit(operation, stream, &values, workspace, execute_type != kNormal)
    finally:
        unpin(operation)


cdef str WORKSPACE = "workspace"
cdef PyMethodDef EXECUTE
add_fast_method(
    Operation, &EXECUTE, "execute", <void*>execute_method,
    "execute($self, /, *arguments, workspace=None)\n--\n\n"
    """Queue the kernel. It blocks only while the stream's queue or the tiling pool is full.

Under execute_type "prelaunch" it only checks and prepares. Under "launch" it submits
the oldest prepared launch, whose arguments may then be left out.

Parameters
----------
*arguments : Buffer, tensor, number or None
    Tensors have the shapes and types that `setup` was given, and numbers the same values.
workspace : Buffer or tensor, optional
    It has at least the size that `setup` returned.

Raises
------
ValueError
    If `setup` has not been called, an argument differs from its own, or the workspace
    is too small.
"""
)


def limit_stream(stream, timeout):
    """Make `timeout` the limit of the stream's kernels and waits, where they name none."""
    cdef double seconds = as_timeout(timeout)
    cdef uint64_t microseconds = 0 if seconds < 0 else math.ceil(seconds * 1e6)
    cdef CStream* target = enter_stream(stream, None)
    target.kernel_timeout_us.store(microseconds)
    target.wait_limit.store(seconds)
    leave_stream(stream)


def layout_of(shape, dtype):
    """The shape, dtype and size in bytes of the buffer that `Device.empty` would make."""
    cdef tuple extents = as_shape(shape)
    cdef Element element = as_element(dtype)
    return extents, element.dtype, count_bytes(extents, element)
