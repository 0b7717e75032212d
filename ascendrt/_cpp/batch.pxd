# csrc/core/launch/batch.h.

from ascendrt._cpp.driver cimport Status
from ascendrt._cpp.launch cimport Span
from ascendrt._cpp.runtime cimport CDevice, CStream


cdef extern from "launch/batch.h" namespace "ascendrt" nogil:
    cppclass CopyBatch:
        Status add(Span to, Span source, size_t size) except +
        Status run(CDevice& device, CStream* stream)
