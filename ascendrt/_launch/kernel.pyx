"""Kernels, their arguments and their launch."""

cimport cython
from cpython.ref cimport Py_DECREF, Py_INCREF
from cython.operator cimport dereference
from libc.string cimport memcpy
from libcpp.string cimport string

from ascendrt._cpp cimport launch
from ascendrt._cpp.driver cimport Status
from ascendrt._cpp.launch cimport CLaunchConfig
from ascendrt._cpp.runtime cimport CStream
from ascendrt._launch.config cimport as_config
from ascendrt._memory.buffer cimport Buffer, as_host_array, ensure_live, import_tensor
from ascendrt._memory.dtypes cimport as_dtype, number_type, store_number, store_plain_number
from ascendrt._runtime.base cimport (
    as_address, as_integer, check, ensure_open, note_caller, pin, unpin
)
from ascendrt._runtime.stream cimport enter_stream, leave_stream

import ctypes
import functools
import math

import numpy as np

from ascendrt._launch.signature import FftsType, PointerType
from ascendrt._memory.dtypes import declared_bfloat16, is_bfloat16


include "fast_method.pxi"
include "arguments.pxi"


@cython.final
cdef class Kernel(Closable):
    """One function of a module. Made by `Module.kernel`."""

    def __init__(self):
        raise TypeError("kernels come from Module.kernel")

    def __dealloc__(self):
        Kernel._release(self)

    cdef void _release(self) noexcept:
        with nogil:
            self.native.reset()

    @property
    def handle(self):
        """The `aclrtFuncHandle`; on a CANN with only the rt calls, the registered stub."""
        ensure_open(self)
        ensure_open(self._module)
        return <size_t>self.native.handle()

    cdef int pack(
        self, PyObject** values, Py_ssize_t count, Arguments* out, HeldBuffers* held
    ) except -1:
        cdef Py_ssize_t at, taken = 0
        cdef Slot* slot
        cdef void* room
        ensure_open(self._module)
        if self._parameters is None:
            check(self.native.check_count(count))
            for at in range(count):
                append_undeclared(self, at, <object>values[at], out, held)
                check(self.native.check_appended(at, dereference(out)))
            return 0
        if count != self._argument_count:
            refuse_count(self, count)
        for at in range(<Py_ssize_t>self._slots.size()):
            slot = &self._slots[at]
            if slot.role == FFTS_ADDRESS:
                out.append_pointer(self._ffts_address, NULL)
                continue
            value = <object>values[taken]
            taken += 1
            if slot.role == POINTER:
                if type(value) is Buffer:
                    append_buffer(self, at, slot.dtype, <Buffer>value, out, held)
                else:
                    append_pointer(self, at, slot.dtype, value, out, held)
            elif slot.role == NUMBER:
                room = out.append(slot.number.size, slot.number.size)
                if not store_plain_number(slot.number, value, room):
                    store_number(slot.number, value, room, label(self, at))
            else:
                append_record(self, at, <object>slot.dtype, slot.alignment, value, out)
        return 0

    def __repr__(self):
        if self._closed or self._module._closed:
            return f"<Kernel {self.name} closed>"
        return f"<Kernel {self.name}({list_parameters(self)}) on device {self.device.index}>"


cdef int64_t as_blocks(object blocks) except? -1:
    if type(blocks) is not int:
        blocks = as_integer(blocks, "blocks")
    try:
        return blocks
    except OverflowError:
        raise ValueError(f"blocks must be from 1 to 65535, not {blocks}") from None


cdef int run_launch(
    Kernel kernel, object stream, object blocks, PyObject** values, Py_ssize_t count, object config
) except -1:
    cdef Arguments arguments
    cdef HeldBuffers held
    cdef Status status
    cdef CStream* target
    cdef int64_t block_count = as_blocks(blocks)
    cdef const CLaunchConfig* attributes = as_config(config)
    note_caller()
    pin(kernel)
    try:
        kernel.native.start(arguments)
        kernel.pack(values, count, &arguments, &held)
        check(kernel.native.finish(arguments))
        target = enter_stream(stream, kernel.device)
        with nogil:
            status = kernel.native.launch(dereference(target), block_count, arguments, attributes)
        leave_stream(stream)
        return check(status)
    finally:
        release_buffers(&held)
        unpin(kernel)


# Cython builds two tuples for a method with *args, a tenth of a launch's time. So this one is
# written against the fast calling convention.
cdef object launch_method(Kernel kernel, PyObject** values, Py_ssize_t count, PyObject* names):
    if names == NULL and count >= 2:
        run_launch(kernel, <object>values[0], <object>values[1], values + 2, count - 2, None)
        return None
    given = {}
    if names != NULL:
        given = {name: <object>values[count + at] for at, name in enumerate(<tuple>names)}
    try:
        stream = <object>values[0] if count >= 1 else given.pop("stream")
        blocks = <object>values[1] if count >= 2 else given.pop("blocks")
    except KeyError as missing:
        raise TypeError(f"launch() needs the argument {missing}") from None
    config = given.pop("config", None)
    if given:
        raise TypeError(f"launch() got an unexpected keyword argument {next(iter(given))!r}")
    run_launch(kernel, stream, blocks, values + min(count, 2), max(count - 2, 0), config)


cdef PyMethodDef LAUNCH
add_fast_method(
    Kernel, &LAUNCH, "launch", <void*>launch_method,
    "launch($self, /, stream, blocks, *args, config=None)\n--\n\n"
    "Queue the kernel on `stream`, to run as `blocks` blocks (1 to 65535).\n\n"
    "Each argument is checked against the signature. `config` is a LaunchConfig."
)


cdef Slot make_slot(Kernel kernel, object parameter) except *:
    cdef Slot slot
    kind = parameter.type
    dtype = None
    if isinstance(kind, str):
        kind = PointerType(declared_bfloat16()) if kind.endswith("*") else declared_bfloat16()
    if isinstance(kind, FftsType):
        slot.role = FFTS_ADDRESS
        check(kernel.device.native.ffts_address(&kernel._ffts_address))
    elif isinstance(kind, PointerType):
        slot.role = POINTER
        dtype = None if kind.dtype is None or kind.dtype == np.uint8 else as_dtype(kind.dtype)
    else:
        dtype = kind if isinstance(kind, np.dtype) and kind.itemsize == 0 else as_dtype(kind)
        slot.number = number_type(dtype)
        slot.role = RECORD if slot.number.kind == launch.kNoNumber else NUMBER
    slot.alignment = parameter.alignment
    slot.dtype = <PyObject*>NULL if dtype is None else <PyObject*>dtype
    kernel._dtypes.append(dtype)
    return slot


cdef Kernel make_kernel(
    Closable module, DeviceBase device, CBinary* binary, str name, str symbol, object parameters,
    bint mixed
):
    cdef Status status
    cdef string shown = name.encode()
    cdef string wanted = symbol.encode()
    cdef Kernel kernel = Kernel.__new__(Kernel)
    kernel.device, kernel.name, kernel._module, kernel._dtypes = device, name, module, []
    with nogil:
        status = CKernel.find(dereference(binary), shown, wanted, mixed, &kernel.native)
    check(status)
    if parameters is not None:
        kernel._parameters = tuple(parameters)
        for parameter in kernel._parameters:
            kernel._slots.push_back(make_slot(kernel, parameter))
            kernel._argument_count += kernel._slots.back().role != FFTS_ADDRESS
    return kernel
