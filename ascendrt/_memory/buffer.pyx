"""Device buffers, the pinned arrays that they copy with, and their exchange through DLPack."""

cimport cython
from cpython.buffer cimport (
    PyBUF_SIMPLE, PyBuffer_FillInfo, PyBuffer_Release, PyObject_CheckBuffer, PyObject_GetBuffer
)
from cpython.number cimport PyNumber_Index
from cython.operator cimport dereference
from libcpp.memory cimport shared_ptr

from ascendrt._cpp.driver cimport Status, ensure_usable, kOk, kOutOfMemory
from ascendrt._cpp.launch cimport Span, copy_memory, fill_memory
from ascendrt._cpp.memory cimport allocate_pinned
from ascendrt._cpp.runtime cimport CDevice, CStream, Ref, borrow_memory, wait_for_uses
from ascendrt._memory.dtypes cimport as_dtype, as_shape, count_bytes, element_bytes, extents_of
from ascendrt._runtime.base cimport as_address, as_device, check, note_caller, share
from ascendrt._runtime.stream cimport enter_optional_stream, enter_stream, leave_stream

import ctypes
import gc
import math

import numpy as np

from ascendrt._memory.dtypes import bfloat16, is_bfloat16

cdef object BYTE = np.dtype(np.uint8)


include "dlpack.pxi"
include "pinned.pxi"
include "transfer.pxi"


@cython.final
@cython.no_gc
cdef class Buffer(Closable):
    """Dense device memory with a shape and an element type.

    Its memory is reused only once the last view is gone and queued work has no more use for it.
    A call with `stream=` is queued. One without waits for the streams that used the buffer, and
    is complete on return.
    """

    def __init__(self):
        raise TypeError("buffers come from a Device (empty, zeros, to_device...) or from_dlpack")

    def __dealloc__(self):
        if self.memory != NULL:
            try:
                note_caller()
            finally:
                self.memory.release()

    cdef void _release(self) noexcept:
        cdef Allocation* memory = self.memory
        self.memory = NULL
        if memory != NULL:
            memory.release()

    cdef Buffer _view(self, Py_ssize_t offset, Py_ssize_t nbytes, tuple shape, object dtype):
        ensure_live(self)
        cdef Buffer view = wrap_memory(self.device, self.memory, self.data + offset, nbytes)
        view._shape, view.dtype = shape, dtype
        view._read_only, view._lease = self._read_only, self._lease
        return view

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
        return (self.nbytes,) if self._shape is None else self._shape

    @property
    def size(self):
        """The number of elements."""
        return self.nbytes // self.dtype.itemsize

    def numpy(self):
        """A copy of the contents in a new NumPy array."""
        ensure_live(self)
        array = np.empty(self.shape, self.dtype)
        copy_with_host(self, array, False, None)
        return array

    def copy_from(self, src, *, stream=None):
        """Copy a host array or a device buffer, of the same type and size, into this buffer."""
        if is_device_tensor(src):
            copy_on_device(self, as_buffer(src, self.device, "src"), "src", stream)
            return
        array = as_host_array(src, "src")
        check_match(self, array, "src")
        copy_with_host(self, array if array.flags.c_contiguous else array.copy("C"), True, stream)

    def copy_to(self, dst, *, stream=None):
        """Copy this buffer into a host array or a device buffer of the same type and size."""
        if is_device_tensor(dst):
            copy_on_device(as_buffer(dst, self.device, "dst"), self, "dst", stream)
            return
        if not PyObject_CheckBuffer(dst) and not hasattr(dst, "__dlpack__"):
            raise TypeError(f"dst must be an array or a Buffer, not {type(dst).__name__}")
        array = as_host_array(dst, "dst")
        if not array.flags.writeable or isinstance(dst, np.generic):
            raise ValueError("dst is read-only")
        check_match(self, array, "dst")
        dense = array if array.flags.c_contiguous else np.empty(array.shape, array.dtype)
        copy_with_host(self, dense, False, stream)
        if dense is not array:
            array[...] = dense

    def fill(self, value, *, stream=None):
        """Set every element to `value`, which the element type must be able to hold."""
        fill_buffer(self, element_bytes(value, self.dtype), stream)

    def record_stream(self, stream):
        """Count what `stream` has queued so far as a use of this buffer.

        Call it after queuing work that was given the raw address.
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
        """The same memory as another element type. The last axis takes up the difference."""
        dtype = as_dtype(dtype)
        shape = self.shape
        if dtype.itemsize != self.dtype.itemsize:
            row = (shape[-1] if shape else 1) * self.dtype.itemsize
            if row % dtype.itemsize:
                raise ValueError(f"the last axis has {row} bytes: no whole number of {dtype}")
            shape = (*shape[:-1], row // dtype.itemsize)
        if <size_t>self.data % dtype.alignment:
            raise ValueError(f"the address {<size_t>self.data:#x} is not aligned for {dtype}")
        return self._view(0, self.nbytes, shape, dtype)

    def reshape(self, shape):
        """The same memory in another shape. One extent may be -1."""
        extents = list(extents_of(shape))
        if extents.count(-1) == 1:
            unknown = extents.index(-1)
            extents[unknown] = 1
            extents[unknown] = self.size // (math.prod(as_shape(extents)) or 1)
        wanted = as_shape(extents)
        if count_bytes(wanted, self.dtype) != self.nbytes:
            raise ValueError(f"cannot reshape {self.shape} into {shape}")
        return self._view(0, self.nbytes, wanted, self.dtype)

    def __bool__(self):
        return self.nbytes != 0

    def __len__(self):
        if not self.shape:
            raise TypeError("a buffer with no axes has no length")
        return self.shape[0]

    def __getitem__(self, key):
        """A view of part of the first axis."""
        rows, rest = range(len(self)), self.shape[1:]
        row_bytes = count_bytes(rest, self.dtype)
        if isinstance(key, slice):
            if key.step is not None and key.step != 1:
                raise ValueError(f"a buffer is dense, so the step must be 1, not {key.step}")
            rows = rows[key]
            shape = (len(rows), *rest)
            return self._view(rows.start * row_bytes, len(rows) * row_bytes, shape, self.dtype)
        if isinstance(key, bool) or not hasattr(key, "__index__"):
            raise TypeError(f"only the first axis is indexed, by an int or a slice, not {key!r}")
        if not -len(rows) <= PyNumber_Index(key) < len(rows):
            raise IndexError(f"index {key} is out of range for shape {self.shape}")
        return self._view(rows[key] * row_bytes, row_bytes, rest, self.dtype)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("a Buffer is device memory: numpy() makes a host copy")

    def __dlpack_device__(self):
        ensure_live(self)
        return (EXTENSION_DEVICE, self.device.index)

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        """Export the memory. Waits for the work that uses it, unless `stream` is -1."""
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            if tuple(dl_device) != (CPU_DEVICE, 0) or copy is False:
                raise BufferError(f"cannot export to device {dl_device} with copy={copy}")
            options = {} if max_version is None else {"max_version": max_version}
            return self.numpy().__dlpack__(**options)
        versioned = max_version is not None and max_version[0] >= 1
        if copy:
            return export_tensor(upload(self.device, self, None), versioned, COPIED_FLAG)
        if not isinstance(stream, int) or stream != -1:
            wait_for_buffer(self)
        return export_tensor(self, versioned, READ_ONLY_FLAG if self._read_only else 0)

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
      if (spare_buffer_count == 0) return PyType_GenericAlloc(type, items);
      void* memory = memset(spare_buffers[--spare_buffer_count], 0, type->tp_basicsize);
      return PyObject_Init(static_cast<PyObject*>(memory), type);
    }

    static void keep_spare_buffer(void* memory) {
      if (spare_buffer_count == 16) return PyObject_Free(memory);
      spare_buffers[spare_buffer_count++] = memory;
    }

    static void use_spare_buffers(PyObject* type) {
      reinterpret_cast<PyTypeObject*>(type)->tp_alloc = take_spare_buffer;
      reinterpret_cast<PyTypeObject*>(type)->tp_free = keep_spare_buffer;
    }
    """
    void use_spare_buffers(object buffer_type)


use_spare_buffers(Buffer)


cdef inline Buffer blank_buffer(DeviceBase device, Py_ssize_t nbytes):
    cdef Buffer buffer = Buffer.__new__(Buffer)
    buffer.device, buffer.nbytes, buffer.dtype = device, nbytes, BYTE
    return buffer


cdef Buffer wrap_memory(DeviceBase device, Allocation* memory, char* data, Py_ssize_t nbytes):
    cdef Buffer buffer = blank_buffer(device, nbytes)
    if memory != NULL:
        memory.retain()
    buffer.memory, buffer.data = memory, data
    return buffer


cdef Buffer allocate(CAllocator* allocator, DeviceBase device, Py_ssize_t nbytes, object stream):
    cdef Status status = kOk
    cdef Buffer buffer = blank_buffer(device, nbytes)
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
    dtype = as_dtype(dtype)
    cdef Buffer buffer = allocate(
        device.native_allocator, device, count_bytes(extents, dtype), stream
    )
    buffer._shape, buffer.dtype = extents, dtype
    return buffer


cdef Buffer upload(DeviceBase device, object source, object stream):
    if is_device_tensor(source):
        source = as_buffer(source, device, "array")
    else:
        source = as_host_array(source, "array")
    cdef Buffer buffer = allocate_array(device, source.shape, source.dtype, stream)
    buffer.copy_from(source, stream=stream)
    return buffer


cdef Buffer wrap_foreign(
    DeviceBase device, size_t address, tuple shape, object dtype, shared_ptr[void] owner
):
    cdef Py_ssize_t nbytes = count_bytes(shape, dtype)
    if nbytes != 0 and (address == 0 or address + nbytes < address):
        raise ValueError(f"{nbytes} bytes cannot be at address {address:#x}")
    cdef Buffer buffer = blank_buffer(device, nbytes)
    buffer.data, buffer._shape, buffer.dtype = <char*>address, shape, dtype
    with nogil:
        buffer.memory = borrow_memory(buffer.data, nbytes, owner)
    return buffer


cdef Buffer borrow_buffer(
    DeviceBase device, object address, object shape, object dtype, object owner
):
    return wrap_foreign(
        device, as_address(address, "ptr"), as_shape(shape), as_dtype(dtype), share(owner)
    )
