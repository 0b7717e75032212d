@cython.final
cdef class Graph(Closable):
    """Captured work. It keeps its buffers and modules alive, and replays on their addresses."""

    cdef Ref[CGraph] native
    cdef readonly DeviceBase device

    def __init__(self):
        raise TypeError("graphs come from `with stream.capture() as graph`")

    def __dealloc__(self):
        Graph._release(self)

    cdef void _release(self) noexcept:
        with nogil:
            self.native.reset()

    def launch(self, stream):
        """Queue the captured work on `stream`."""
        cdef Status status
        cdef CStream* target
        note_caller()
        pin(self)
        try:
            target = enter_stream(stream, self.device)
            with nogil:
                status = self.native.get().launch(dereference(target))
            leave_stream(stream)
            check(status)
        finally:
            unpin(self)

    def __repr__(self):
        return "<Graph closed>" if self._closed else f"<Graph on device {self.device.index}>"


@cython.final
@cython.internal
cdef class Capture:
    cdef Stream stream
    cdef Graph graph
    cdef Ref[CGraph] native  # set while the capture is open

    def __init__(self, Stream stream):
        self.stream = stream

    def __enter__(self):
        cdef Status status
        cdef Graph graph = Graph.__new__(Graph)
        cdef CStream* stream = enter_stream(self.stream, None)
        with nogil:
            status = CGraph.begin(dereference(stream), &graph.native)
        leave_stream(self.stream)
        check(status)
        graph.device = self.stream.device
        self.graph, self.native = graph, graph.native
        return graph

    def __exit__(self, error_type, error, traceback):
        cdef Status status = kOk
        cdef bint keep = False
        cdef Ref[CGraph] native = move(self.native)
        cdef Graph graph = self.graph
        if graph is None:
            raise ValueError("the capture is not open")
        self.graph = None
        try:
            if self.stream._flushes is not None:
                self.stream._flush()
            keep = error_type is None
        finally:
            with nogil:
                if keep:
                    status = native.get().end()
                else:
                    native.get().discard()
            if status != kOk or not keep:
                graph.close()
        check(status)
