"""The operation context: what operations share."""

cimport cython
from cpython.object cimport PyObject
from cython.operator cimport dereference
from libcpp.vector cimport vector

from ascendrt._cpp.driver cimport Status, kOk
from ascendrt._cpp.ops cimport (
    BlockMemory, ContextOptions, ExecuteType, LaunchMode, PoolUsage, RunnerUsage,
    argument_buffer_size, kKernelMode
)
from ascendrt._cpp.runtime cimport Allocation, CStream, Ref, wait_for_uses
from ascendrt._memory.buffer cimport import_tensor, wrap_memory
from ascendrt._memory.sources cimport as_host_array, is_tensor, reader_of
from ascendrt._runtime.base cimport (
    as_address, as_device, as_size, check, ensure_open, fail_with, note_caller, share
)
from ascendrt._runtime.stream cimport enter_stream, leave_stream

import weakref
from collections.abc import Iterable

import numpy as np

from ascendrt._errors import OutOfMemoryError
from ascendrt._ops.tiling import PoolStats


# These are in the order of the core's enums.
cdef tuple EXECUTE_TYPES = ("normal", "prelaunch", "launch")
cdef tuple LAUNCH_MODES = ("kernel", "graph")


cdef int as_choice(object value, tuple choices, str name) except -1:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices.index(value)


cdef bint as_switch(object value, str name) except -1:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, not {type(value).__name__}")
    return value


cdef object as_tiling_array(object data):
    if isinstance(data, (bool, int, float, list, tuple)) and not isinstance(data, np.generic):
        raise TypeError(f"tiling needs a size: give an array or bytes, not {type(data).__name__}")
    return as_host_array(data, "tiling")


@cython.final
@cython.internal
cdef class Freer:
    """Lends the user's `free` to the blocks, which the collector cannot see.

    The context keeps it alive, so a cycle through it can be found. Once the context is garbage,
    `kept` does, until the last block has gone back.
    """

    cdef PyObject* free
    cdef object kept


@cython.final
@cython.internal
cdef class CustomBlock:
    """Gives what the user's `allocate` returned back to `free`, when the core drops it."""

    cdef Freer freer
    cdef object memory

    def __dealloc__(self):
        if self.freer is not None:
            (<object>self.freer.free)(self.memory)


cdef int allocate_custom(OpContext context, size_t size, BlockMemory* out) except -1:
    cdef size_t address
    cdef CustomBlock block = CustomBlock()
    if context is None:
        raise ValueError("the OpContext is closed")
    device, memory = context.device, context._allocate(size)
    if memory is None or (type(memory) is int and memory == 0):
        raise OutOfMemoryError(f"the allocate callback gave no memory for {size} bytes")
    block.freer, block.memory = context._freer, memory
    if not isinstance(memory, Buffer) and is_tensor(reader_of(memory), memory):
        memory = import_tensor(reader_of(memory), memory, "the result of the allocate callback")
    if not isinstance(memory, Buffer):
        address = as_address(memory, "the result of the allocate callback")
    elif memory.device is device and memory.nbytes >= size:
        address = memory.ptr
        wait_until_idle(memory)
    else:
        raise ValueError(f"the allocate callback gave {memory!r} for {size} bytes on {device!r}")
    if address == 0:
        block.freer = None
        raise OutOfMemoryError(f"the allocate callback gave a null pointer for {size} bytes")
    out.data, out.owner = <char*>address, share(block)
    return 0


cdef int wait_until_idle(Buffer buffer) except -1:
    cdef Status status
    cdef Ref[Allocation] memory = Ref[Allocation](buffer.memory)
    with nogil:
        status = wait_for_uses(dereference(memory.get()))
    return check(status)


cdef Status call_allocate(void* weak_context, size_t size, BlockMemory* out) noexcept with gil:
    try:
        allocate_custom((<object>weak_context)(), size, out)
    except BaseException as error:
        return fail_with(error)
    return kOk


@cython.final
cdef class OpContext(Closable):
    """OpContext(device, stream, *, host_blocks=128, device_blocks=32, \
tiling_block_size=3145728, async_tiling_copy=False, launch_mode='kernel', allocate=None, \
free=None, check_overflow=False)\n--\n
    What operations share: streams, tiling pools, runners and the way of executing.

    Parameters
    ----------
    device : Device or int
    stream : Stream or sequence of Stream
        The execute streams.
    host_blocks, device_blocks : int
        The most tiling blocks in pinned and in device memory. They are taken as they are needed.
    tiling_block_size : int
        The size of each block in bytes, and so the largest tiling data.
    async_tiling_copy : bool
        Whether tiling is copied on a stream of its own.
    launch_mode : {"kernel", "graph"}
    allocate, free : callable, optional
        Given together, `allocate(nbytes)` and `free(memory)` supply the blocks on the device.
    check_overflow : bool
        Whether `overflowed` can be used.

    Raises
    ------
    ValueError
        If a count or size is out of range, or only one of `allocate` and `free` is given.
    """

    def __cinit__(
        self, device, stream, *, host_blocks=128, device_blocks=32, tiling_block_size=3 << 20,
        async_tiling_copy=False, launch_mode="kernel", allocate=None, free=None,
        check_overflow=False,
    ):
        cdef Status status
        cdef ContextOptions options
        self.device = as_device(device)
        options.host_blocks = self.host_blocks = as_size(host_blocks, "host_blocks")
        options.device_blocks = self.device_blocks = as_size(device_blocks, "device_blocks")
        self.tiling_block_size = as_size(tiling_block_size, "tiling_block_size")
        options.block_size = self.tiling_block_size
        options.check_overflow = as_switch(check_overflow, "check_overflow")
        if (allocate is None) != (free is None):
            raise ValueError("allocate and free come as a pair: give both or neither")
        if allocate is not None:
            if not callable(allocate) or not callable(free):
                raise TypeError("allocate and free must be callable")
            options.allocate = call_allocate
            options.allocator = share(weakref.ref(self))
            self._allocate, self._free, self._freer = allocate, free, Freer()
            (<Freer>self._freer).free = <PyObject*>free
        note_caller()
        with nogil:
            status = CContext.create(dereference(self.device.native), options, &self.native)
        check(status)
        self.launch_mode = launch_mode
        self.streams = stream
        self.async_tiling_copy = async_tiling_copy

    def __del__(self):
        if self._freer is None:
            return
        (<Freer>self._freer).kept = self._free
        cdef shared_ptr[CContext] native = self.native
        if native.get() != NULL:
            with nogil:
                native.get().device_pool().close()

    def __dealloc__(self):
        with nogil:
            self.native.reset()

    cdef void _release(self) noexcept:
        self._streams = self._copy_stream = None
        with nogil:
            self.native.reset()

    cdef int _finish(self) except -1:
        cdef Status status
        with nogil:
            status = self.native.get().close()
        return check(status)

    cdef shared_ptr[CContext] _hold(self) except *:
        ensure_open(self)
        return self.native

    cdef object _stream_at(self, Py_ssize_t index):
        ensure_open(self)
        if index >= len(self._streams):
            raise ValueError(
                f"stream_index is {index}, and the context has {len(self._streams)} stream(s)"
            )
        return self._streams[index]

    @property
    def streams(self):
        """The execute streams, which operations pick by index. Set it to one or to several."""
        ensure_open(self)
        return self._streams

    @streams.setter
    def streams(self, streams):
        cdef Status status
        cdef vector[Ref[CStream]] natives
        cdef tuple chosen = tuple(streams) if isinstance(streams, Iterable) else (streams,)
        for stream in chosen:
            natives.push_back(Ref[CStream](enter_stream(stream, self.device)))
            leave_stream(stream)
        cdef shared_ptr[CContext] native = self._hold()
        with nogil:
            status = native.get().set_streams(natives)
        check(status)
        self._streams = chosen

    @property
    def stream(self):
        """The first execute stream. Setting it keeps the others."""
        return self._stream_at(0)

    @stream.setter
    def stream(self, stream):
        self.streams = (stream, *self.streams[1:])

    @property
    def async_tiling_copy(self):
        """Whether tiling is copied on `copy_stream`, beside the work of the execute streams."""
        return self.copy_stream is not None

    @async_tiling_copy.setter
    def async_tiling_copy(self, on):
        cdef Status status
        cdef bint wanted = as_switch(on, "async_tiling_copy")
        cdef shared_ptr[CContext] native = self._hold()
        with nogil:
            status = native.get().set_async_tiling_copy(wanted)
        check(status)
        if not wanted:
            self._copy_stream = None

    @property
    def copy_stream(self):
        """The stream of asynchronous tiling copies, or None while they are off."""
        cdef Ref[CStream] current = self._hold().get().copy_stream()
        cdef Stream stream = self._copy_stream
        if current.get() == NULL:
            return None
        if stream is None or stream._closed or stream.native.get() != current.get():
            stream = Stream.__new__(Stream)
            stream.device, stream.native = self.device, current
            self._copy_stream = stream
        return stream

    @property
    def execute_type(self):
        """What `Operation.execute` does on this thread: "normal", "prelaunch" or "launch"."""
        return EXECUTE_TYPES[<int>self._hold().get().execute_type()]

    @execute_type.setter
    def execute_type(self, value):
        cdef int choice = as_choice(value, EXECUTE_TYPES, "execute_type")
        self._hold().get().set_execute_type(<ExecuteType>choice)

    @property
    def launch_mode(self):
        """How operations launch, on all threads: "kernel" or "graph"."""
        return LAUNCH_MODES[<int>self._hold().get().launch_mode()]

    @launch_mode.setter
    def launch_mode(self, value):
        cdef int choice = as_choice(value, LAUNCH_MODES, "launch_mode")
        self._hold().get().set_launch_mode(<LaunchMode>choice)

    @property
    def launch_with_tiling(self):
        """Whether tiling travels with the launch's host arguments, as it does in kernel mode."""
        return self._hold().get().launch_mode() == kKernelMode

    @property
    def overflow_output(self):
        """The int32 on the device that `overflowed` reads, or None without `check_overflow`."""
        cdef Ref[Allocation] output = self._hold().get().overflow_output()
        if output.get() == NULL:
            return None
        return wrap_memory(self.device, output.get(), output.get().data, 4).view(np.int32)

    def overflowed(self, *, stream_index=0):
        """Wait for a stream, and tell whether arithmetic overflowed since the last call.

        Parameters
        ----------
        stream_index : int
            Which of the execute streams.

        Raises
        ------
        KernelError
            If the stream has failed.
        """
        cdef Status status
        stream = self._stream_at(as_size(stream_index, "stream_index"))
        cdef shared_ptr[CContext] native = self._hold()
        output = self.overflow_output
        note_caller()
        cdef CStream* target = enter_stream(stream, self.device)
        with nogil:
            status = native.get().fetch_overflow(dereference(target))
        leave_stream(stream)
        check(status)
        return bool(output.numpy()[0])

    def stage_tiling(self, data, *, stream_index=0):
        """A uint8 Buffer that holds `data` for the work that the stream is given from now on.

        It leases a device block until it is closed or dropped. While queued work holds all the
        blocks, the call waits.

        Parameters
        ----------
        data : NumPy array or scalar, ctypes structure or bytes-like
        stream_index : int
            Which of the execute streams.

        Raises
        ------
        ValueError
            If `data` is larger than a tiling block.
        """
        stream = self._stream_at(as_size(stream_index, "stream_index"))
        return self._stage(data if type(data) is bytes else as_tiling_array(data).tobytes(), stream)

    cdef Buffer _stage(self, bytes data, object stream):
        cdef Status status
        cdef Ref[Allocation] staged
        cdef const char* start = data
        cdef size_t size = len(data)
        cdef shared_ptr[CContext] native = self._hold()
        note_caller()
        cdef CStream* target = enter_stream(stream, self.device)
        with nogil:
            status = native.get().stage_tiling(start, size, dereference(target), &staged)
        leave_stream(stream)
        check(status)
        return wrap_memory(self.device, staged.get(), staged.get().data, size)

    def device_arguments(self, nbytes):
        """An uninitialised Buffer for an argument block: `nbytes`, rounded up to 32."""
        ensure_open(self)
        return self.device.alloc(argument_buffer_size(as_size(nbytes, "nbytes")))

    def host_arguments(self, nbytes):
        """An uninitialised uint8 array in page-locked memory: `nbytes`, rounded up to 32."""
        ensure_open(self)
        return self.device.pinned(argument_buffer_size(as_size(nbytes, "nbytes")), np.uint8)

    def stats(self):
        """How many tiling blocks and runners there are, and how many are in use."""
        cdef shared_ptr[CContext] native = self._hold()
        cdef PoolUsage host = native.get().host_pool().usage()
        cdef PoolUsage device = native.get().device_pool().usage()
        cdef RunnerUsage runners = native.get().runners().usage()
        return PoolStats(
            host.allocated, host.leased, device.allocated, device.leased, runners.pooled,
            runners.busy, runners.unpooled,
        )

    def __repr__(self):
        if self._closed:
            return "<OpContext closed>"
        return (
            f"<OpContext on device {self.device.index}: {len(self._streams)} stream(s), "
            f"{self.launch_mode} mode>"
        )
