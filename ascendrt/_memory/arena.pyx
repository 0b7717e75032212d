"""The device arena: slabs for one kernel's arguments and workspace."""

cimport cython
from cpython.buffer cimport PyObject_CheckBuffer
from libcpp.vector cimport vector

from ascendrt._cpp.driver cimport Status, ensure_usable, format_bytes, kOk
from ascendrt._cpp.memory cimport CAllocator, CDeviceArena, Slab, kArguments, kWorkspace, prefetch
from ascendrt._cpp.runtime cimport Allocation, CStream, Ref
from ascendrt._memory.allocator cimport as_sizes
from ascendrt._memory.buffer cimport Buffer, as_buffer_or_array, ensure_live, wrap_memory
from ascendrt._memory.sources cimport is_tensor, reader_of
from ascendrt._runtime.base cimport (
    Closable, DeviceBase, as_device, as_size, check, ensure_open, note_caller
)
from ascendrt._runtime.stream cimport Stream, enter_stream, leave_stream

import gc
import importlib

import numpy as np

from ascendrt._errors import OutOfMemoryError


# The buffers of one layout, and their views, last as long as this.
@cython.final
@cython.internal
cdef class Lease(Closable):
    cdef str reason

    cdef int _refuse(self) except -1:
        raise ValueError(f"the buffer is stale: {self.reason}")


# What the arena has handed out of one slab.
@cython.final
@cython.internal
cdef class Tenancy:
    cdef Lease lease
    cdef list buffers

    def __cinit__(self):
        self.lease, self.buffers = Lease.__new__(Lease), []

    # A stale buffer that the user still names should not hold on to an outgrown slab.
    cdef void end(self, str reason) noexcept:
        cdef Buffer buffer
        self.lease.reason, self.lease._closed = reason, True
        for buffer in self.buffers:
            if buffer._pins == 0:
                buffer._release()
        self.lease, self.buffers = Lease.__new__(Lease), []


@cython.final
cdef class DeviceArena(Closable):
    """DeviceArena(device, stream=None)\n--\n
    Memory for trying many kernels in turn: a slab for arguments and one for a workspace.

    The slabs only grow. A buffer of an earlier layout is stale, and using it raises `ValueError`.

    Parameters
    ----------
    device : Device or int
        The device, or its index.
    stream : Stream, optional
        The stream in whose order layouts follow each other. By default the arena makes its own.
    """

    cdef CDeviceArena native
    cdef readonly DeviceBase device
    cdef readonly Stream stream
    cdef bint _owns_stream
    cdef Tenancy _arguments
    cdef Tenancy _workspace
    cdef object _cache_clearer
    cdef cython.pymutex _lock

    def __cinit__(self, device, stream=None):
        self.device = as_device(device)
        self._owns_stream = stream is None
        if stream is None:
            stream = self.device.create_stream()
        enter_stream(stream, self.device)
        leave_stream(stream)
        self.stream = stream
        self._arguments, self._workspace = Tenancy(), Tenancy()

    cdef int _finish(self) except -1:
        with self._lock:
            self._cache_clearer = None
            try:
                self._give_up(kArguments, "its arena is closed")
            finally:
                self._give_up(kWorkspace, "its arena is closed")
        if self._owns_stream:
            self.stream.close()
        return 0

    cdef Tenancy _tenancy(self, Slab slab):
        return self._arguments if slab == kArguments else self._workspace

    cdef int _give_up(self, Slab slab, str reason) except -1:
        cdef Status status
        cdef bint has_stream = not self.stream._closed and ensure_usable() == kOk
        cdef CStream* stream = enter_stream(self.stream, None) if has_stream else NULL
        self._tenancy(slab).end(reason)
        with nogil:
            status = self.native.release(slab, stream)
        if has_stream:
            leave_stream(self.stream)
        return check(status)

    cdef int _reserve(self, Slab slab, size_t nbytes) except -1:
        cdef Status status
        cdef CAllocator* allocator = self.device.native_allocator
        cdef CStream* stream = enter_stream(self.stream, None)
        with nogil:
            status = self.native.reserve(allocator[0], slab, nbytes, stream[0])
        leave_stream(self.stream)
        return check(status)

    # Lays out and reserves. The arguments matter more than the workspace, which is asked for later.
    cdef list _place(self, Slab slab, vector[size_t]& sizes):
        cdef vector[size_t] offsets
        cdef size_t total = 0
        cdef Tenancy tenancy = self._tenancy(slab)
        ensure_open(self)
        ensure_open(self.stream)
        note_caller()
        check(CDeviceArena.lay_out(self.device.native_allocator[0], sizes, &offsets, &total))
        cdef bint grows = total > self.native.capacity(slab)
        if slab == kArguments:
            tenancy.end("it is from an earlier layout of the arena's arguments")
        elif grows:
            tenancy.end("the arena's workspace has grown since")
        try:
            if grows or slab == kArguments:
                self._reserve(slab, total)
        except OutOfMemoryError:
            if slab == kArguments:
                self._give_up(kWorkspace, "the arena freed its workspace to fit the arguments")
            gc.collect()
            self._reserve(slab, total)
        buffers = [self._lend(slab, offsets[at], sizes[at]) for at in range(sizes.size())]
        tenancy.buffers = buffers.copy()
        return buffers

    cdef Buffer _lend(self, Slab slab, size_t offset, size_t nbytes):
        cdef Allocation* memory = self.native.memory(slab) if nbytes != 0 else NULL
        cdef char* data = memory.data + offset if memory != NULL else NULL
        cdef Buffer buffer = wrap_memory(self.device, memory, data, nbytes)
        buffer._lease = self._tenancy(slab).lease
        return buffer

    def arguments(self, sizes):
        """Lay out a uint8 buffer for each size, packed on 64 bytes.

        The buffers of earlier calls become stale. It blocks only if the slab has to grow.

        Parameters
        ----------
        sizes : iterable of int
            The bytes of each buffer.

        Raises
        ------
        OutOfMemoryError
            If they do not fit, even once the workspace has been freed.
        """
        cdef vector[size_t] wanted = as_sizes(sizes)
        with self._lock:
            return self._place(kArguments, wanted)

    def workspace(self, nbytes):
        """Return the start of the workspace, as a uint8 buffer.

        If the workspace has to grow, its contents are lost and its earlier buffers become stale.

        Parameters
        ----------
        nbytes : int
            The size in bytes.

        Raises
        ------
        OutOfMemoryError
            If there is no room, even after waiting for pending blocks.
        """
        cdef vector[size_t] wanted = vector[size_t](1, <size_t>as_size(nbytes, "nbytes"))
        with self._lock:
            return self._place(kWorkspace, wanted)[0]

    def free_workspace(self):
        """Give up the workspace, if there is one. Queued work keeps the memory."""
        with self._lock:
            ensure_open(self)
            note_caller()
            self._give_up(kWorkspace, "the arena's workspace was freed")

    def write(self, buffer, data):
        """Copy bytes to the start of one of this arena's buffers, and wait until that is done.

        Parameters
        ----------
        buffer : Buffer
            A buffer of the present layout.
        data : array, bytes or Buffer
            What to copy. Its dtype does not matter.

        Raises
        ------
        ValueError
            If the buffer is stale, is not from this arena, or is too small.
        """
        ensure_open(self)
        if not isinstance(buffer, Buffer):
            raise TypeError(f"buffer must be a Buffer, not {type(buffer).__name__}")
        ensure_live(buffer)
        if (<Buffer>buffer)._lease not in (self._arguments.lease, self._workspace.lease):
            raise ValueError("the buffer is not from this arena")
        source = as_bytes(data)
        if source.nbytes > buffer.nbytes:
            raise ValueError(f"data has {source.nbytes} bytes, and the buffer only {buffer.nbytes}")
        self.stream.synchronize()
        buffer.reshape(-1).view(np.uint8)[: source.nbytes].copy_from(source)

    def clear_l2_cache(self, blocks=None):
        """Push everything out of the L2 cache, and wait until that is done.

        The first call compiles a kernel, and allocates three buffers the size of the cache.

        Parameters
        ----------
        blocks : int, optional
            How many blocks run the kernel. By default there is one for each AI core.
        """
        ensure_open(self)
        if self._cache_clearer is None:
            module = importlib.import_module("ascendrt._memory.l2_cache")
            self._cache_clearer = module.CacheClearer(self.device)
        self._cache_clearer.clear(self.stream, blocks)

    @property
    def ffts_address(self):
        """The address that kernels synchronise through across cores. It is read once."""
        ensure_open(self)
        return self.device.ffts_address

    def __repr__(self):
        if self._closed:
            return "<DeviceArena closed>"
        with self._lock:
            return (
                f"<DeviceArena on device {self.device.index}: "
                f"{format_bytes(self.native.capacity(kArguments)).decode()} for arguments, "
                f"{format_bytes(self.native.capacity(kWorkspace)).decode()} of workspace>"
            )


cdef object as_bytes(object data):
    data = as_buffer_or_array(data, "data") if is_tensor(reader_of(data), data) else data
    if isinstance(data, Buffer):
        return data.reshape(-1).view(np.uint8)
    if not isinstance(data, (np.ndarray, np.generic)):
        if not PyObject_CheckBuffer(data):
            raise TypeError(f"data must be an array or bytes, not {type(data).__name__}")
        data = np.frombuffer(memoryview(data).tobytes(), np.uint8)
    if data.dtype.hasobject:
        raise TypeError("data holds Python objects, which device memory cannot")
    return np.ascontiguousarray(data).reshape(-1).view(np.uint8)


def prefetch_into_l2(Buffer buffer not None, stream):
    """Queue a prefetch of a whole allocation."""
    cdef Status status = kOk
    ensure_live(buffer)
    cdef Ref[Allocation] memory = Ref[Allocation](buffer.memory)
    cdef CStream* target = enter_stream(stream, buffer.device)
    if memory.get() != NULL:
        with nogil:
            status = prefetch(memory.get()[0], target[0])
    leave_stream(stream)
    check(status)
