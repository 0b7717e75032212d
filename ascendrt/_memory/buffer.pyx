"""Device buffers, the pinned arrays that they copy with, and their exchange through DLPack."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo, PyObject_CheckBuffer
from cpython.number cimport PyIndex_Check, PyNumber_AsSsize_t
from cpython.object cimport PyObject, PyObject_TypeCheck, PyTypeObject
from cpython.ref cimport Py_INCREF
from cpython.sequence cimport PySequence_Fast_ITEMS
from cython.operator cimport dereference

from ascendrt._cpp.batch cimport CopyBatch
from ascendrt._cpp.driver cimport Status, ensure_usable, in_forked_child, kOk, kOutOfMemory
from ascendrt._cpp.launch cimport Span, copy_memory, fill_memory, is_page_locked
from ascendrt._cpp.loans cimport try_wait_for_memory, wait_for_memory
from ascendrt._cpp.memory cimport allocate_pinned
from ascendrt._cpp.numpy_layout cimport NumpyArray
from ascendrt._cpp.runtime cimport CDevice, CStream, Ref
from ascendrt._cpp.sharing cimport connect_peers
from ascendrt._memory.dtypes cimport (
    MOST_AXES, as_element, as_shape, count_bytes, dlpack_element, element_bytes, extents_of,
    multiply_overflows
)
from ascendrt._memory.sources cimport (
    HOST, ImportedTensor, View, array_over, is_tensor, lasting_keeper, lend, open_source,
    open_tensor, reader_of, shape_of
)
from ascendrt._runtime.base cimport as_address, as_device, as_integer, as_size, check, note_caller
from ascendrt._runtime.keeper cimport Keeper, new_keeper
from ascendrt._runtime.stream cimport enter_optional_stream, enter_stream, leave_stream

import ctypes
import gc
import importlib

import numpy as np

cdef Element BYTE = as_element(np.uint8)
cdef object NDARRAY = np.ndarray


include "../_launch/fast_method.pxi"
include "dlpack.pxi"
include "pinned.pxi"
include "transfer.pxi"
include "batch.pxi"
include "views.pxi"


@cython.final
@cython.no_gc_clear
cdef class Buffer(Closable):
    """Dense device memory with a shape and an element type.

    Buffers come from a Device's `empty`, `zeros`, `full`, `to_device` and `alloc`, or from
    `from_dlpack`. The memory is reused only once the last view is gone and queued work has no
    more use for it. A call with `stream=` is queued. One without waits for the streams that used
    the buffer, raises a fault of any of them, and is complete on return.

    Indexing takes integers and then at most one slice, and gives a view: `b[1]`, `b[1, 2]`,
    `b[1, 2:5]`. Assigning to such an index is a `fill` with a number, or else a `copy_from`.

    Attributes
    ----------
    device : Device
        The device whose memory this is.
    nbytes : int
        The size in bytes.
    """

    def __init__(self):
        raise TypeError("buffers come from a Device (empty, zeros, to_device...) or from_dlpack")

    def __dealloc__(self):
        if type(self._lease) is Keeper:
            (<Keeper>self._lease).anchor()
        if self.memory != NULL:
            try:
                note_caller()
            finally:
                self.memory.release()

    cdef void _release(self) noexcept:
        cdef Allocation* memory = self.memory
        self.memory = NULL
        if type(self._lease) is Keeper:
            (<Keeper>self._lease).anchor()
            self._lease = None
        if memory != NULL:
            memory.release()

    @property
    def ptr(self):
        """The device address. Uses of it are not tracked: see `record_stream`."""
        ensure_live(self)
        return <size_t>self.data

    @property
    def _as_parameter_(self):
        return ctypes.c_void_p(self.ptr)

    @property
    def shape(self):
        """The extent of each axis, as a tuple."""
        return (extent_of(self, 0),) if self._shape is None else self._shape

    @property
    def ndim(self):
        """The number of axes."""
        return count_axes(self)

    @property
    def size(self):
        """The number of elements."""
        return self.nbytes // self.element.size

    @property
    def dtype(self):
        """The element type, as a NumPy dtype."""
        return self.element.dtype

    @property
    def itemsize(self):
        """The size of one element in bytes."""
        return self.element.size

    def numpy(self):
        """Copy the contents into a new NumPy array, after waiting for the work that uses them.

        Returns
        -------
        numpy.ndarray

        Raises
        ------
        KernelError
            If a stream that used the buffer has failed.
        """
        cdef View view
        ensure_live(self)
        array = open_source(np.empty(self.shape, self.element.dtype), &view, "the result")
        copy_with_host(self, array, &view, False, None)
        return array

    def item(self):
        """The only element, as a Python number. It waits as `numpy` does.

        Raises
        ------
        ValueError
            If the buffer does not have exactly one element.
        """
        if self.nbytes != self.element.size:
            raise ValueError(f"item() needs exactly one element, and the shape is {self.shape}")
        array = self.numpy()
        if array.dtype.names == ("bfloat16",):  # ml_dtypes is not installed.
            array = (array["bfloat16"].reshape(1).astype(np.uint32) << 16).view(np.float32)
        return array.item()

    def copy_from(self, src, *, stream=None):
        """Copy host or device data into this buffer. Nothing is converted.

        Parameters
        ----------
        src : array, tensor, Buffer or bytes-like
            It has the same element type and size. In host memory it may be strided. It may be
            on another device; peer access is then turned on, and `stream` may be of either.
        stream : Stream, optional
            The copy is queued there. It still blocks if `src` is pageable host memory.

        Raises
        ------
        TypeError
            If the element types differ.
        ValueError
            If the shapes differ, or the two overlap.
        """
        copy_with(self, src, True, "src", stream)

    def copy_to(self, dst, *, stream=None):
        """Copy this buffer into host or device memory. Nothing is converted.

        Parameters
        ----------
        dst : array, tensor, Buffer or bytes-like
            It has the same element type and size. In host memory it may be strided. It may be
            on another device; peer access is then turned on, and `stream` may be of either.
        stream : Stream, optional
            The copy is queued there. It still blocks if `dst` is pageable host memory.

        Raises
        ------
        TypeError
            If the element types differ.
        ValueError
            If the shapes differ, the two overlap, or `dst` is read-only.
        """
        check_destination(dst)
        copy_with(self, dst, False, "dst", stream)

    def fill(self, value, *, stream=None):
        """Set every element to `value`.

        Parameters
        ----------
        value : number or NumPy scalar
            A real number is rounded to the nearest that the element type has.
        stream : Stream, optional
            The fill is queued there. Without it, the call blocks.

        Raises
        ------
        TypeError, OverflowError
            If the element type cannot hold `value`.
        """
        fill_buffer(self, value, stream)

    def share(self):
        """A picklable handle, whose `open()` gives this buffer in another process, with no copy.

        Work is not ordered between processes: wait before you send the handle, or share an event.
        Keep the buffer until the others have opened theirs. The driver shares the whole
        allocation, also for a view.

        Returns
        -------
        BufferHandle

        Raises
        ------
        ValueError
            If the buffer was not made with `shareable=True`.
        """
        return importlib.import_module("ascendrt._memory.sharing").share_buffer(self)

    def record_stream(self, stream):
        """Count what `stream` has queued so far as a use of this buffer. It does not block.

        Call it after queuing work that was given the raw address.

        Parameters
        ----------
        stream : Stream
        """
        cdef Status status = kOk
        cdef Ref[Allocation] memory = hold_memory(self)
        cdef CStream* target = enter_stream(stream, self.device)
        if memory.get() != NULL:
            with nogil:
                status = target.record_use(dereference(memory.get()))
        leave_stream(stream)
        check(status)

    def view(self, dtype):
        """The same memory as another element type. The last axis takes up the difference.

        Parameters
        ----------
        dtype : NumPy or PyTorch dtype

        Raises
        ------
        ValueError
            If the last axis holds no whole number of the type, or is not aligned for it.
        """
        return retype_buffer(self, as_element(dtype))

    def __bool__(self):
        return self.nbytes != 0

    def __len__(self):
        if count_axes(self) == 0:
            raise TypeError("a buffer with no axes has no length")
        return extent_of(self, 0)

    def __getitem__(self, key):
        return select(self, key)

    def __setitem__(self, key, value):
        assign(select(self, key), value)

    def __delitem__(self, key):
        raise TypeError("the elements of a Buffer cannot be deleted")

    def __array__(self, dtype=None, copy=None):
        raise TypeError("a Buffer is device memory: numpy() makes a host copy")

    def __dlpack_device__(self):
        ensure_live(self)
        return (EXTENSION_DEVICE, self.device.index)

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        """Export the memory. It waits for the work that uses it, unless `stream` is -1."""
        cdef bint versioned = max_version is not None and max_version[0] >= 1
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            if tuple(dl_device) != (CPU_DEVICE, 0) or copy is False:
                raise BufferError(f"cannot export to device {dl_device} with copy={copy}")
            return export_host_copy(self, versioned)
        if copy:
            copied = upload(self.device, self, None)
            return to_capsule(make_export(copied, versioned, COPIED_FLAG), versioned)
        if not isinstance(stream, int) or stream != -1:
            wait_for_buffer(self)
        return to_capsule(make_export(self, versioned, 0), versioned)

    def __repr__(self):
        if self._closed:
            return "<Buffer closed>"
        place = f"{<size_t>self.data:#x} on device {self.device.index}"
        return f"<Buffer {self.dtype} {self.shape} at {place}>"


cdef extern from *:
    """
    // Cython's own free list does not serve a subclass. The GIL guards this one.
    static void* spare_buffers[16];
    static int spare_buffer_count;

    static PyObject* take_spare_buffer(PyTypeObject* type, Py_ssize_t items) {
      if (spare_buffer_count == 0) {
        // Only a buffer with a Keeper can be part of a cycle, so only that is tracked.
        PyObject* fresh = PyType_GenericAlloc(type, items);
        if (fresh != nullptr) PyObject_GC_UnTrack(fresh);
        return fresh;
      }
      void* memory = memset(spare_buffers[--spare_buffer_count], 0, type->tp_basicsize);
      return PyObject_Init(static_cast<PyObject*>(memory), type);
    }

    static void keep_spare_buffer(void* memory) {
      if (spare_buffer_count == 16) return PyObject_GC_Del(memory);
      spare_buffers[spare_buffer_count++] = memory;
    }

    static void use_spare_buffers(PyObject* type) {
      reinterpret_cast<PyTypeObject*>(type)->tp_alloc = take_spare_buffer;
      reinterpret_cast<PyTypeObject*>(type)->tp_free = keep_spare_buffer;
    }
    """
    void use_spare_buffers(object buffer_type)
    void PyObject_GC_Track(void* target)


use_spare_buffers(Buffer)
(<dict>(<PyTypeObject*>Buffer).tp_dict)["__dlpack_c_exchange_api__"] = PyCapsule_New(
    &TABLE, "dlpack_exchange_api", NULL
)

cdef PyMethodDef RESHAPE
add_fast_method(
    Buffer, &RESHAPE, "reshape", <void*>reshape_method,
    "reshape($self, /, shape, *more)\n--\n\n"
    """The same memory in another shape, given as `reshape((2, 3))` or `reshape(2, 3)`.

Parameters
----------
shape : int or sequence of int
    One extent may be -1, which stands for whatever is left.
*more : int
    The extents after the first, if `shape` is an int.

Raises
------
ValueError
    If the number of elements would change.
"""
)


cdef inline Buffer blank_buffer(DeviceBase device, Py_ssize_t nbytes, Element element):
    cdef Buffer buffer = Buffer.__new__(Buffer)
    buffer.device, buffer.nbytes, buffer.element = device, nbytes, element
    return buffer


cdef Buffer wrap_memory(DeviceBase device, Allocation* memory, char* data, Py_ssize_t nbytes):
    cdef Buffer buffer = blank_buffer(device, nbytes, BYTE)
    if memory != NULL:
        memory.retain()
    buffer.memory, buffer.data = memory, data
    return buffer


cdef Buffer allocate(CAllocator* allocator, DeviceBase device, Py_ssize_t nbytes, object stream):
    cdef Status status = kOk
    cdef Buffer buffer = blank_buffer(device, nbytes, BYTE)
    note_caller()
    cdef CStream* target = enter_optional_stream(stream, device)
    if nbytes == 0:
        status = ensure_usable()
    else:
        buffer.memory = allocator.try_allocate(nbytes, target)
        if buffer.memory == NULL:
            with nogil:
                status = allocator.allocate(nbytes, target, &buffer.memory)
        if status == kOutOfMemory:
            gc.collect()  # a reference cycle may be all that holds some buffers
            with nogil:
                status = allocator.allocate(nbytes, target, &buffer.memory)
    leave_stream(stream)
    check(status)
    if buffer.memory != NULL:
        buffer.data = buffer.memory.data
    return buffer


cdef Buffer allocate_array(DeviceBase device, object shape, object dtype, object stream):
    cdef tuple extents = as_shape(shape)
    cdef Element element = as_element(dtype)
    cdef Buffer buffer = allocate(
        device.native_allocator, device, count_bytes(extents, element), stream
    )
    buffer._shape, buffer.element = extents, element
    return buffer


cdef Buffer borrow_buffer(
    DeviceBase device, object address, object shape, object dtype, object owner
):
    cdef View view
    cdef size_t start = as_address(address, "ptr")
    cdef tuple extents = as_shape(shape)
    cdef Element element = as_element(dtype)
    view.data, view.nbytes = <char*>start, count_bytes(extents, element)
    if view.nbytes != 0 and (start == 0 or start + view.nbytes < start):
        raise ValueError(f"{view.nbytes} bytes cannot be at address {start:#x}")
    cdef Buffer buffer = blank_buffer(device, view.nbytes, element)
    cdef Keeper keeper = new_keeper(owner)
    buffer.data, buffer._shape, buffer.memory = view.data, extents, lend(keeper, &view)
    if owner is not None:
        keeper.register()
        keeper.resource, buffer._lease = buffer.memory, keeper
        PyObject_GC_Track(<void*>buffer)
    return buffer
