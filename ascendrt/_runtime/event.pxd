from ascendrt._cpp.runtime cimport CEvent, Ref
from ascendrt._runtime.base cimport Closable, DeviceBase


cdef class Event(Closable):
    cdef Ref[CEvent] native
    cdef readonly DeviceBase device

    # A reference of the caller's own, which a close() on another thread leaves alone.
    cdef Ref[CEvent] _hold(self) except *


cdef Event create_event(DeviceBase device)
