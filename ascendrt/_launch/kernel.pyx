"""Kernels, their arguments and their launch."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.list cimport PyList_GET_ITEM
from cpython.ref cimport Py_DECREF, Py_INCREF
from cython.operator cimport dereference
from libc.string cimport memcpy, memset
from libcpp.string cimport string

from ascendrt._cpp cimport launch
from ascendrt._cpp.driver cimport Status
from ascendrt._cpp.launch cimport CLaunchConfig, convert_number
from ascendrt._cpp.numpy_layout cimport NumpyNumber
from ascendrt._cpp.runtime cimport CStream
from ascendrt._launch.config cimport as_config
from ascendrt._memory cimport sources
from ascendrt._memory.buffer cimport Buffer, ensure_live
from ascendrt._memory.dtypes cimport (
    any_element, as_element, refuse_element, store_number, store_plain_number
)
from ascendrt._memory.sources cimport (
    Reader, View, is_tensor, lend, open_host, open_source, open_tensor, reader_of
)
from ascendrt._runtime.base cimport (
    as_address, as_integer, check, ensure_open, note_caller, pin, unpin
)
from ascendrt._runtime.stream cimport enter_stream, leave_stream

import ctypes
import functools
import math

import sys

import numpy as np

from ascendrt._launch.signature import FftsType, PointerType
from ascendrt._memory.dtypes import declared_bfloat16, is_bfloat16


include "fast_method.pxi"
include "records.pxi"
include "arguments.pxi"


@cython.final
cdef class Kernel(Closable):
    """One function of a module, made by `Module.kernel`. `launch` queues it.

    Attributes
    ----------
    name : str
        Its name in the module.
    device : Device
        The device on which the module is loaded.
    """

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

    cdef int pack(self, PyObject** values, Py_ssize_t count, Arguments* out, Held* held) except -1:
        cdef Py_ssize_t at, taken = 0
        cdef Slot* slot
        cdef void* room
        ensure_open(self._module)
        if self._prints:
            flush_output()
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
                    append_buffer(self, at, slot, <Buffer>value, out, held)
                else:
                    append_pointer(self, at, slot, value, out, held)
            elif slot.role == NUMBER:
                room = out.append(slot.number.size, slot.number.size)
                if not store_plain_number(slot.number, value, room):
                    store_number(slot.number, value, room, <object>slot.label)
            else:
                append_record(self, at, slot, value, out)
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
    cdef Held held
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
        release_held(&held)
        unpin(kernel)


# Cython builds two tuples for a method with *args, a tenth of a launch's time. So this one is
# written against the fast calling convention.
cdef object launch_method(Kernel kernel, PyObject** values, Py_ssize_t count, PyObject* names):
    if names == NULL and count >= 2:
        run_launch(kernel, <object>values[0], <object>values[1], values + 2, count - 2, None)
        return None
    cdef Py_ssize_t at
    cdef PyObject* stream = values[0] if count >= 1 else NULL
    cdef PyObject* blocks = values[1] if count >= 2 else NULL
    config = None
    for at, name in enumerate(<tuple>names if names != NULL else ()):
        if <str>name == "config":
            config = <object>values[count + at]
        elif <str>name == "stream" and stream == NULL:
            stream = values[count + at]
        elif <str>name == "blocks" and blocks == NULL:
            blocks = values[count + at]
        else:
            raise TypeError(f"launch() got an unexpected keyword argument {name!r}")
    if stream == NULL or blocks == NULL:
        raise TypeError(f"launch() needs the argument {'stream' if stream == NULL else 'blocks'!r}")
    run_launch(
        kernel, <object>stream, <object>blocks, values + min(count, 2), max(count - 2, 0), config
    )


cdef PyMethodDef LAUNCH
add_fast_method(
    Kernel, &LAUNCH, "launch", <void*>launch_method,
    "launch($self, /, stream, blocks, *args, config=None)\n--\n\n"
    """Queue the kernel. It blocks only while the stream's queue is full.

Parameters
----------
stream : Stream
    A stream of the kernel's device.
blocks : int
    How many blocks run, from 1 to 65535.
*args
    One for each parameter. A pointer takes a Buffer, a tensor on the device,
    `inline(data)`, an address or None. Buffers and tensors stay alive until it has run.
config : LaunchConfig, optional

Raises
------
TypeError, ValueError, OverflowError
    If an argument does not fit its parameter, which the message names. Nothing is queued.
"""
)


cdef Slot make_slot(Kernel kernel, object parameter) except *:
    cdef Slot slot
    cdef Element wanted = None
    kind = parameter.type
    if isinstance(kind, str):
        kind = PointerType(declared_bfloat16()) if kind.endswith("*") else declared_bfloat16()
    if isinstance(kind, FftsType):
        slot.role = FFTS_ADDRESS
        check(kernel.device.native.ffts_address(&kernel._ffts_address))
    elif isinstance(kind, PointerType):
        slot.role = POINTER
        if kind.dtype is not None and kind.dtype != np.uint8:
            wanted = as_element(kind.dtype)
    else:
        opaque = isinstance(kind, np.dtype) and kind.itemsize == 0
        wanted = any_element(kind) if opaque else as_element(kind)
        slot.number = wanted.number
        slot.role = RECORD if slot.number.kind == launch.kNoNumber else NUMBER
    slot.alignment = parameter.alignment
    label = Label("{}: parameter '{}'", kernel.name, parameter.name)
    slot.wanted, slot.label = <PyObject*>wanted, <PyObject*>label
    slot.has_fields = wanted is not None and wanted.dtype.names is not None
    kernel._kept.append((wanted, label))
    kernel._accepted.append(wanted)
    return slot


cdef int flush_output() except -1:
    """Keep a kernel's printf from overtaking text that is still in Python's buffer."""
    try:
        sys.stdout.flush()
    except (AttributeError, OSError, RuntimeError, ValueError):
        pass  # The program's own next write reports a broken stream.
    return 0


cdef Kernel make_kernel(
    Closable module, DeviceBase device, CBinary* binary, str name, str symbol, object parameters,
    bint mixed
):
    cdef Status status
    cdef string shown = name.encode()
    cdef string wanted = symbol.encode()
    cdef Kernel kernel = Kernel.__new__(Kernel)
    kernel.device, kernel.name, kernel._module = device, name, module
    kernel._kept, kernel._accepted, kernel._positions = [], [], []
    with nogil:
        status = CKernel.find(dereference(binary), shown, wanted, mixed, &kernel.native)
    check(status)
    if parameters is not None:
        kernel._parameters = tuple(parameters)
        for parameter in kernel._parameters:
            kernel._slots.push_back(make_slot(kernel, parameter))
            kernel._argument_count += kernel._slots.back().role != FFTS_ADDRESS
    return kernel
