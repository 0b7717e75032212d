"""Buffers and events that other processes open."""

from cython.operator cimport dereference
from libc.string cimport memcpy

from ascendrt._cpp.driver cimport Status, kOutOfMemory
from ascendrt._cpp.runtime cimport Allocation, CEvent, Ref
from ascendrt._cpp.sharing cimport (
    SharedRange, aclrtIpcEventHandle, allocate_shareable, create_shareable_event, export_event,
    export_memory, import_event, import_memory, physical_index
)
from ascendrt._memory.buffer cimport Buffer, ensure_live, wrap_memory
from ascendrt._memory.dtypes cimport Element, as_element, as_shape, count_bytes
from ascendrt._runtime.base cimport DeviceBase, as_device, check, note_caller
from ascendrt._runtime.event cimport Event

import gc
import weakref

from ascendrt._memory.handles import BufferHandle, EventHandle
from ascendrt._runtime.base import device_count

__all__ = [
    "new_buffer", "new_event", "open_buffer", "open_event", "share_buffer", "share_event"
]

# The runtime does not open an event in the process that made it.
cdef object shared_events = weakref.WeakValueDictionary()


cdef DeviceBase device_for(object handle, object device):
    if device is not None:
        return as_device(device)
    for index in range(device_count()):
        if physical_index(index) == handle._physical_device:
            return as_device(index)
    raise ValueError(
        f"the handle is of the machine's device {handle._physical_device}, which this process "
        "does not see: pass the device that is to use it"
    )


cdef Buffer shaped(Buffer buffer, tuple shape, Element element):
    buffer.memory.release()  # The buffer has its own reference.
    buffer._shape, buffer.element = shape, element
    return buffer


def new_buffer(DeviceBase device, shape, dtype):
    cdef Status status
    cdef Allocation* memory = NULL
    cdef Element element = as_element(dtype)
    cdef tuple extents = as_shape(shape)
    cdef Py_ssize_t nbytes = count_bytes(extents, element)
    note_caller()
    with nogil:
        status = allocate_shareable(dereference(device.native), nbytes, &memory)
    if status == kOutOfMemory:
        gc.collect()
        (<object>device).allocator.empty_cache()
        with nogil:
            status = allocate_shareable(dereference(device.native), nbytes, &memory)
    check(status)
    return shaped(wrap_memory(device, memory, memory.data, nbytes), extents, element)


def share_buffer(Buffer buffer):
    cdef Status status
    cdef SharedRange where
    ensure_live(buffer)
    cdef Ref[Allocation] _held = Ref[Allocation](buffer.memory)
    with nogil:
        status = export_memory(buffer.data, &where)
    check(status)
    place = (where.token, where.size, where.offset)
    return BufferHandle(buffer.shape, buffer.dtype, physical_index(buffer.device.index), place)


def open_buffer(handle, device):
    cdef Status status
    cdef SharedRange where
    cdef Allocation* memory = NULL
    cdef DeviceBase user = device_for(handle, device)
    cdef Element element = as_element(handle.dtype)
    cdef tuple extents = as_shape(handle.shape)
    cdef Py_ssize_t nbytes = count_bytes(extents, element)
    where.token, where.size, where.offset = handle._place
    if where.offset > where.size or <size_t>nbytes > where.size - where.offset:
        raise ValueError("the handle is damaged: its shape does not fit the shared memory")
    note_caller()
    with nogil:
        status = import_memory(dereference(user.native), where, &memory)
    check(status)
    return shaped(wrap_memory(user, memory, memory.data + where.offset, nbytes), extents, element)


def new_event(DeviceBase device):
    cdef Status status
    cdef Event event = Event.__new__(Event)
    event.device = device
    with nogil:
        status = create_shareable_event(dereference(device.native), &event.native)
    check(status)
    return event


def share_event(Event event):
    cdef Status status
    cdef aclrtIpcEventHandle shared
    cdef Ref[CEvent] held = event._hold()
    with nogil:
        status = export_event(dereference(held.get()), &shared)
    check(status)
    key = shared.reserved[:sizeof(shared)]
    shared_events.setdefault(key, event)
    return EventHandle(physical_index(event.device.index), key)


def open_event(handle, device):
    cdef Status status
    cdef aclrtIpcEventHandle shared
    cdef bytes key = handle._key
    cdef Event event = Event.__new__(Event)
    cdef Event own = shared_events.get(key)
    event.device = device_for(handle, device)
    if own is not None and not own._closed and own.device is event.device:
        event.native = own.native
        return event
    if <size_t>len(key) != sizeof(shared):
        raise ValueError("the handle is damaged")
    memcpy(&shared, <const char*>key, sizeof(shared))
    with nogil:
        status = import_event(dereference(event.device.native), shared, &event.native)
    check(status)
    return event
