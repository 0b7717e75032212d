"""Devices: where streams, memory and modules come from."""

cimport cython
from cython.operator cimport dereference
from libc.stdint cimport INT32_MAX, uint64_t

from ascendrt._cpp.driver cimport Status, ensure_usable, in_forked_child, kOk
from ascendrt._cpp.memory cimport CAllocator
from ascendrt._cpp.runtime cimport CDevice, CDeviceProperties, Deadline
from ascendrt._cpp.sharing cimport bind_thread, restore_thread
from ascendrt._memory.buffer cimport (
    Buffer, allocate, allocate_array, borrow_buffer, fill_buffer, pinned_array, upload
)
from ascendrt._runtime.base cimport (
    DeviceBase, as_size, as_timeout, check, note_caller, set_device_type
)
from ascendrt._runtime.event cimport create_event
from ascendrt._runtime.stream cimport Stream, borrow_stream, create_stream

import importlib

from ascendrt._memory.allocator import default_allocator
from ascendrt._memory.buffer import copy_batch
from ascendrt._runtime.properties import DeviceProperties, MemoryInfo
from ascendrt._runtime.stream import create_graph_pool

cdef dict devices = {}
cdef int LOWEST_PRIORITY = 7


cdef object modules():
    """Imported on first use, as the compiler's modules would slow `import ascendrt`."""
    return importlib.import_module("ascendrt._launch.module")


cdef object sharing():
    return importlib.import_module("ascendrt._memory.sharing")


@cython.final
@cython.internal
cdef class Bound:
    """What `Device.bind` gives."""

    cdef void* previous

    def __init__(self, DeviceBase device not None):
        check(bind_thread(dereference(device.native), &self.previous))

    def __enter__(self):
        return None

    def __exit__(self, error_type, error, traceback):
        check(restore_thread(self.previous))


class Device(DeviceBase):
    """One NPU. There is one shared object for each index, and it is never closed.

    Parameters
    ----------
    index : int
        From 0 to `device_count() - 1`.

    Raises
    ------
    AscendError
        If there is no such device, or this process is a forked child.
    """

    __slots__ = ()

    def __new__(cls, index=0):
        cdef Status status
        cdef CDevice* native = NULL
        cdef DeviceBase device
        if isinstance(index, DeviceBase):
            return index
        cdef Py_ssize_t wanted = as_size(index, "the device index")
        if wanted > INT32_MAX:
            raise OverflowError(f"the device index is too large: {wanted}")
        check(ensure_usable() if in_forked_child() else kOk)
        if wanted not in devices:
            device = DeviceBase.__new__(Device)
            with nogil:
                status = CDevice.open(wanted, &native)
            check(status)
            device.native, device.index = native, wanted
            device.native_allocator = &CAllocator.of(dereference(native))
            devices.setdefault(wanted, device)
        return devices[wanted]

    @property
    def properties(DeviceBase self):
        """The chip's name, core counts and memory sizes."""
        cdef const CDeviceProperties* facts = &self.native.properties()
        return DeviceProperties(
            facts.name.decode(), facts.vector_cores, facts.cube_cores, facts.ub_bytes,
            facts.l2_bytes, facts.total_memory,
        )

    @property
    def allocator(DeviceBase self):
        """The CachingAllocator that this device's buffers come from."""
        return default_allocator(self)

    @property
    def ffts_address(DeviceBase self):
        """The address that kernels synchronise through across cores."""
        cdef uint64_t address = 0
        check(self.native.ffts_address(&address))
        return address

    def memory_info(DeviceBase self):
        """Free and total bytes, as the driver sees them: cached memory is not free."""
        cdef Status status
        cdef size_t free = 0, total = 0
        with nogil:
            status = self.native.memory_info(&free, &total)
        check(status)
        return MemoryInfo(free, total)

    def synchronize(DeviceBase self, timeout=None):
        """Block until all streams are idle.

        Parameters
        ----------
        timeout : float, optional
            The most seconds to wait. 0 only polls.

        Raises
        ------
        KernelError
            The first failure of any stream.
        DeviceTimeoutError
            If the time runs out. The work goes on.
        """
        cdef Status status
        cdef double seconds = as_timeout(timeout)
        note_caller()
        with nogil:
            status = self.native.synchronize(Deadline(seconds))
        check(status)

    def create_stream(DeviceBase self, *, priority=0, str name=None):
        """A new stream. It has no ordering with any other.

        Parameters
        ----------
        priority : int
            From 0, the highest, to 7. The host device keeps it, and schedules all streams alike.
        name : str, optional
            A label for `Stream.name` and `repr`.

        Raises
        ------
        ValueError
            If the priority is out of range.
        """
        if as_size(priority, "priority") > LOWEST_PRIORITY:
            raise ValueError(f"priority must be from 0 to {LOWEST_PRIORITY}, not {priority}")
        cdef Stream stream = create_stream(self, priority)
        stream._name = name
        return stream

    def create_graph_pool(self):
        """Make a pool in which graphs share their temporaries: see `Stream.capture`."""
        return create_graph_pool(self)

    def create_event(DeviceBase self, *, shareable=False):
        """A new event, for `Stream.record`.

        Parameters
        ----------
        shareable : bool
            Whether `Event.share` can give it to other processes. Such an event keeps no time, and
            cannot be used in a capture.
        """
        return sharing().new_event(self) if shareable else create_event(self)

    def bind(DeviceBase self):
        """Make this device's context current on this thread, for code that calls CANN itself.

        Used in a `with` statement, it puts the thread's earlier context back at the end. The
        runtime cannot unbind a thread, so one that had no context keeps this one.
        """
        return Bound(self)

    def copy_batch(DeviceBase self, pairs, *, stream=None):
        """Make many copies in one call. All are checked first, and they run in no set order.

        Parameters
        ----------
        pairs : iterable of (dst, src)
            One of each pair is a Buffer of this device. The other is whatever `Buffer.copy_from`
            or `Buffer.copy_to` takes.
        stream : Stream, optional
            The copies are queued there. The call still blocks if any has pageable host memory.

        Raises
        ------
        TypeError, ValueError
            If a pair does not match. The message gives its index, and nothing is copied.
        """
        copy_batch(self, pairs, stream)

    def borrow_stream(DeviceBase self, obj):
        """A Stream over another library's, which is never destroyed by ascendrt.

        Parameters
        ----------
        obj : object with `npu_stream`, or an `aclrtStream` handle
            It is kept alive, and `npu_stream` is read before each submission. Close the Stream
            before the owner destroys the handle.
        """
        return borrow_stream(self, obj)

    def borrow_buffer(DeviceBase self, ptr, shape, dtype, *, owner=None):
        """A Buffer over device memory of any origin. Nothing is copied.

        Parameters
        ----------
        ptr : int or ctypes.c_void_p
            The device address.
        shape : int or sequence of int
        dtype : NumPy or PyTorch dtype
        owner : object, optional
            It is kept alive until the Buffer, its views and queued work are done.

        Raises
        ------
        ValueError
            If `ptr` is null and the shape is not empty.
        """
        return borrow_buffer(self, ptr, shape, dtype, owner)

    def pinned(DeviceBase self, shape, dtype):
        """An uninitialised NumPy array in page-locked memory, with which copies are asynchronous.

        Parameters
        ----------
        shape : int or sequence of int
        dtype : NumPy or PyTorch dtype

        Raises
        ------
        OutOfMemoryError
            If there is no room, even after the cache has been released.
        """
        return pinned_array(self, shape, dtype)

    def alloc(DeviceBase self, nbytes, *, stream=None, shareable=False):
        """A buffer of uninitialised bytes. It blocks only if the allocator's cache has no room.

        Parameters
        ----------
        nbytes : int
        stream : Stream, optional
            The stream that will use it first. It may then be memory that earlier work there uses.
        shareable : bool
            Whether `Buffer.share` can give it to other processes. It then comes straight from the
            driver, in whole pages of 2 MiB.

        Raises
        ------
        OutOfMemoryError
            If there is no room, even after the cache has been released.
        """
        if shareable:
            return sharing().new_buffer(self, as_size(nbytes, "nbytes"), "uint8")
        return allocate(self.native_allocator, self, as_size(nbytes, "nbytes"), stream)

    def empty(DeviceBase self, shape, dtype, *, stream=None, shareable=False):
        """An uninitialised buffer. It blocks only if the allocator's cache has no room.

        Parameters
        ----------
        shape : int or sequence of int
        dtype : NumPy or PyTorch dtype
        stream : Stream, optional
            The stream that will use it first. It may then be memory that earlier work there uses.
        shareable : bool
            Whether `Buffer.share` can give it to other processes. It then comes straight from the
            driver, in whole pages of 2 MiB.

        Raises
        ------
        OutOfMemoryError
            If there is no room, even after the cache has been released.
        """
        if shareable:
            return sharing().new_buffer(self, shape, dtype)
        return allocate_array(self, shape, dtype, stream)

    def zeros(DeviceBase self, shape, dtype, *, stream=None):
        """A buffer of zeros.

        Parameters
        ----------
        shape : int or sequence of int
        dtype : NumPy or PyTorch dtype
        stream : Stream, optional
            The fill is queued there. Without it, the call blocks.

        Raises
        ------
        OutOfMemoryError
            If there is no room, even after the cache has been released.
        """
        cdef Buffer buffer = allocate_array(self, shape, dtype, stream)
        fill_buffer(buffer, 0, stream)
        return buffer

    def full(DeviceBase self, shape, value, dtype, *, stream=None):
        """A buffer with `value` in every element.

        Parameters
        ----------
        shape : int or sequence of int
        value : number or NumPy scalar
        dtype : NumPy or PyTorch dtype
        stream : Stream, optional
            The fill is queued there. Without it, the call blocks.

        Raises
        ------
        OutOfMemoryError
            If there is no room, even after the cache has been released.
        TypeError, OverflowError
            If the element type cannot hold `value`.
        """
        cdef Buffer buffer = allocate_array(self, shape, dtype, stream)
        fill_buffer(buffer, value, stream)
        return buffer

    def to_device(DeviceBase self, array, *, stream=None):
        """A new buffer with the shape, type and values of `array`.

        Parameters
        ----------
        array : array, tensor, Buffer or bytes-like
        stream : Stream, optional
            The copy is queued there. It still blocks if `array` is pageable host memory.

        Raises
        ------
        OutOfMemoryError
            If there is no room, even after the cache has been released.
        TypeError
            If device memory cannot hold the element type.
        """
        return upload(self, array, stream)

    def compile(
        self, source, *, core="vector", defines=None, include_dirs=(), tiling=None,
        auto_sync=True, debug=False, options=(),
    ):
        """Build Ascend C source and load it. This blocks; an unchanged source comes from a cache.

        Parameters
        ----------
        source : str or Path
            The source text, or a file.
        core : {"vector", "cube", "aicpu"}
            The core type of kernels that do not show their own.
        defines : mapping, optional
            Macros, by name.
        include_dirs : sequence of paths
            Where to look for headers.
        tiling : str or Path, or a list of them, optional
            The headers that hold the operator's tiling structs, as text or as files.
        auto_sync : bool
            Whether the NPU's compiler synchronises vector and scalar operations by itself. The
            checker assumes the same. `--cce-auto-sync=off` in `options` also turns it off.
        debug : bool
            Build for a debugger: with debug information and, on the host device, unoptimised.
        options : sequence of str
            Further compiler flags. The host device ignores those that start with `--cce-`.

        Returns
        -------
        Module

        Raises
        ------
        CompileError
            The source does not compile, or there is no compiler.
        NotSupportedError
            Kernels of this kind cannot be built for this chip.
        """
        return modules().compile_module(
            self, source, core=core, defines=defines, include_dirs=include_dirs, tiling=tiling,
            auto_sync=auto_sync, debug=debug, options=options,
        )

    def load(self, path_or_bytes, *, core=None):
        """Load a kernel binary. This blocks until it is on the device.

        Parameters
        ----------
        path_or_bytes : path or bytes-like
            The binary's file, or its content.
        core : {"vector", "cube", "aicpu"}, optional
            The core type, for an NPU object that has no record of it.

        Returns
        -------
        Module

        Raises
        ------
        ValueError
            It is no kernel binary, or `core` contradicts its records.
        NotSupportedError
            It is an NPU object, and this is the host device.
        """
        return modules().load_module(self, path_or_bytes, core)

    def __reduce__(self):
        return Device, (self.index,)

    def __repr__(self):
        return f"<Device {self.index}: {self.properties.name}>"


set_device_type(Device)


def opened_devices():
    return list(devices.values())
