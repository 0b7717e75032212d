"""Gates, which hold a stream back until the host lets it go."""

cimport cython
from cython.operator cimport dereference

from ascendrt._cpp.driver cimport Status
from ascendrt._cpp.runtime cimport CGate, CStream, Ref
from ascendrt._runtime.base cimport check
from ascendrt._runtime.stream cimport enter_stream, leave_stream


@cython.final
cdef class Hold:
    """Stops a stream until `release`. `ascendrt.testing.gate` is its public form."""

    cdef Ref[CGate] native

    def __cinit__(self, stream):
        cdef Status status
        cdef CStream* target = enter_stream(stream, None)
        with nogil:
            status = CGate.hold(dereference(target), &self.native)
        leave_stream(stream)
        check(status)

    def release(self):
        cdef Status status
        cdef Ref[CGate] gate = self.native
        if gate.get() != NULL:
            with nogil:
                status = gate.get().open()
            check(status)
            self.native.reset()
