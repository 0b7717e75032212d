cdef extern from "runtime/gate.h" namespace "ascendrt" nogil:
    cppclass CGate "ascendrt::Gate":
        @staticmethod
        Status hold(CStream& stream, Ref[CGate]* gate)
        Status open()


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
