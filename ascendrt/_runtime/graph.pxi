@cython.final
@cython.no_gc_clear
cdef class Graph(Closable):
    """Captured work. It keeps its buffers and modules alive, and replays on their addresses."""

    cdef Ref[CGraph] native
    cdef readonly DeviceBase device
    cdef tuple _keepers  # These keep its callbacks, and the owners of borrowed memory that it uses.

    def __init__(self):
        raise TypeError("graphs come from `with stream.capture() as graph`")

    def __dealloc__(self):
        Graph._release(self)

    cdef void _release(self) noexcept:
        anchor_all(self._keepers)
        self._keepers = None
        with nogil:
            self.native.reset()

    cdef int _hold_keepers(self) except -1:
        cdef size_t at
        cdef Keeper keeper
        cdef Resource* resource
        cdef list keepers = []
        for at in range(self.native.get().resources().size()):
            resource = self.native.get().resources()[at].get()
            keeper = find_keeper(resource.foreign_owner())
            if keeper is not None:
                keeper.resource = resource
                keepers.append(keeper)
        self._keepers = tuple(keepers)
        return 0

    def launch(self, stream):
        """Queue the captured work. This does not wait for it.

        Parameters
        ----------
        stream : Stream
            Any stream of the graph's device. Its next wait raises what fails in this replay.
        """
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
cdef class GraphPool(Closable):
    """Memory that several graphs share for their temporaries. Made by `Device.create_graph_pool`.

    Replays of its graphs run one after another, on whichever streams they are launched. The
    memory goes back to the allocator with the last of those graphs; closing the pool only ends
    further captures into it.
    """

    cdef shared_ptr[CGraphPool] native
    cdef readonly DeviceBase device

    def __init__(self):
        raise TypeError("graph pools come from Device.create_graph_pool")

    cdef void _release(self) noexcept:
        self.native.reset()

    def __repr__(self):
        if self._closed:
            return "<GraphPool closed>"
        return f"<GraphPool on device {self.device.index}>"


def create_graph_pool(DeviceBase device not None):
    cdef GraphPool pool = GraphPool.__new__(GraphPool)
    pool.device, pool.native = device, new_graph_pool()
    return pool


@cython.final
@cython.internal
cdef class Capture:
    cdef Stream stream
    cdef shared_ptr[CGraphPool] pool
    cdef Graph graph
    cdef Ref[CGraph] native  # set while the capture is open

    def __init__(self, Stream stream, pool):
        self.stream = stream
        if pool is None:
            return
        if not isinstance(pool, GraphPool):
            raise TypeError(f"pool must be a GraphPool or None, not {type(pool).__name__}")
        ensure_open(pool)
        if pool.device is not stream.device:
            raise ValueError(
                f"pool is of device {pool.device.index}, and the stream of device "
                f"{stream.device.index}"
            )
        self.pool = (<GraphPool>pool).native

    def __enter__(self):
        cdef Status status
        cdef Graph graph = Graph.__new__(Graph)
        cdef CStream* stream = enter_stream(self.stream, None)
        with nogil:
            status = begin_capture(dereference(stream), self.pool, &graph.native)
        try:
            if is_out_of_streams(status):
                with nogil:
                    status = begin_capture(dereference(stream), self.pool, &graph.native)
        finally:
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
        if not graph._closed:
            graph._hold_keepers()
