"""The caching allocator."""

cimport cython
from libcpp.vector cimport vector

from ascendrt._cpp.driver cimport CallStack, ensure_usable, format_bytes, in_forked_child
from ascendrt._cpp.memory cimport CMemoryStats, PoolOptions, SegmentInfo, kNoLimit, pinned_pool
from ascendrt._memory.buffer cimport allocate
from ascendrt._runtime.base cimport as_device, as_size, check, ensure_open, pin, unpin

from operator import itemgetter

from ascendrt._memory.stats import MemoryStats
from ascendrt._runtime.base import device_count
from ascendrt.host import library_path


cdef dict default_allocators = {}


cdef size_t as_limit(object limit) except? 1:
    return kNoLimit if limit is None else <size_t>as_size(limit, "limit")


cdef vector[size_t] as_sizes(object sizes) except *:
    cdef vector[size_t] found
    if isinstance(sizes, (str, bytes)) or not hasattr(sizes, "__iter__"):
        raise TypeError(f"sizes must be a sequence of integers, not {type(sizes).__name__}")
    for size in sizes:
        found.push_back(as_size(size, "each of sizes"))
    return found


cdef double as_slack(object slack) except -1:
    if isinstance(slack, bool) or not hasattr(slack, "__float__"):
        raise TypeError(f"slack must be a number, not {type(slack).__name__}")
    if not slack >= 0:
        raise ValueError(f"slack must be a fraction of at least 0, such as 0.02, not {slack}")
    return slack


# A thread that did not survive a fork may hold the pool's lock.
cdef CAllocator* pool_of(CachingAllocator allocator) except NULL:
    ensure_open(allocator)
    if in_forked_child():
        check(ensure_usable())
    return allocator.native


cdef object read_stats(CAllocator* pool):
    return MemoryStats(**<dict>pool.stats())


cdef list describe_frames(const CallStack* stack):
    cdef list frames = []
    if stack != NULL:
        for at in range(stack.frames.size()):
            frames.append({
                "filename": stack.frames[at].file.decode(),
                "line": stack.frames[at].line,
                "name": stack.frames[at].function.decode(),
            })
    return frames


cdef dict describe_segment(SegmentInfo& segment, int device):
    cdef list blocks = []
    cdef size_t total = 0, allocated = 0, active = 0, requested = 0
    for block in segment.blocks:
        state = "inactive"
        if block.live or block.pending:
            state = "active_allocated" if block.live else "active_pending_free"
            active += block.span
        total += block.span
        allocated += block.span if block.live else 0
        requested += block.size
        blocks.append({
            "address": block.address,
            "size": block.span,
            "requested_size": block.size,
            "state": state,
            "frames": describe_frames(block.stack),
        })
    return {
        "device": device,
        "address": segment.blocks.front().address,
        "total_size": total,
        "allocated_size": allocated,
        "active_size": active,
        "requested_size": requested,
        "stream": 0,
        "segment_type": "small" if segment.small else "large",
        "segment_pool_id": (0, 0),
        "is_expandable": segment.expandable,
        "frames": [],
        "blocks": blocks,
    }


@cython.final
cdef class CachingAllocator(Closable):
    """CachingAllocator(device, *, limit=None, slack=0.02)\n--\n
    Device memory that is cached, and reused in stream order.

    Each device has one as `Device.allocator`. Make another to give some work a limit or counters of
    its own.

    Parameters
    ----------
    device : Device or int
        The device, or its index.
    limit : int, optional
        The most bytes to take from the driver.
    slack : float, default 0.02
        The fraction by which reserved memory may pass the peak in use. Beyond it, free memory is
        moved to where it is needed.
    """

    def __init__(self, device, *, limit=None, slack=0.02):
        cdef PoolOptions options
        if self.device is not None:
            raise TypeError("a CachingAllocator cannot be initialised twice")
        options.limit = as_limit(limit)
        options.slack = as_slack(slack)
        cdef DeviceBase target = as_device(device)
        check(ensure_usable())
        self._owned = CAllocator.create(target.native[0], options)
        self.native = self._owned.get()
        self.device = target
        self.slack = options.slack
        self._closed = False

    def __cinit__(self):
        self._closed = True

    def __dealloc__(self):
        if self._owned.get() != NULL:
            self.native.close()

    cdef void _release(self) noexcept:
        with nogil:
            self.native.close()
        self._owned.reset()

    def close(self):
        """Release the cache now, and the rest when the last buffer is done.

        A device's own allocator only releases its cache, and stays open.
        """
        if self._closed or self._owned.get() != NULL:
            Closable.close(self)
        else:
            self.empty_cache()

    def alloc(self, nbytes, *, stream=None):
        """Allocate an uninitialised uint8 buffer.

        It blocks only when memory is short, or for a moment to keep within the slack.

        Parameters
        ----------
        nbytes : int
            The size in bytes.
        stream : Stream, optional
            The stream that will use it. The memory may then be some that earlier work there still
            uses.

        Raises
        ------
        OutOfMemoryError
            If there is no room, even after waiting for pending blocks.
        """
        pin(self)
        try:
            return allocate(self.native, self.device, as_size(nbytes, "nbytes"), stream)
        finally:
            unpin(self)

    @property
    def limit(self):
        """The most bytes to take from the driver, or None. Lowering it releases the cache."""
        cdef size_t limit = pool_of(self).limit()
        return None if limit == kNoLimit else limit

    @limit.setter
    def limit(self, limit):
        cdef size_t bound = as_limit(limit)
        cdef CAllocator* pool = pool_of(self)
        pin(self)
        with nogil:
            status = pool.set_limit(bound)
        unpin(self)
        check(status)

    def stats(self):
        """Return the counters, as a `MemoryStats`. It makes no runtime call."""
        return read_stats(pool_of(self))

    def pinned_stats(self):
        """Return the counters of the device's pool of pinned host memory."""
        pool_of(self)
        return read_stats(&pinned_pool(self.device.native[0]))

    def reset_peaks(self):
        """Start the peaks in `stats()` again from the present values."""
        pool_of(self).reset_peaks()

    def empty_cache(self):
        """Give idle memory back to the driver, pinned host memory too.

        It does not wait, so memory that queued work may still touch stays.
        """
        cdef CAllocator* pool = pool_of(self)
        pin(self)
        with nogil:
            status = pool.empty_cache()
        unpin(self)
        check(status)
        with nogil:
            status = pinned_pool(self.device.native[0]).empty_cache()
        check(status)

    def snapshot(self):
        """List every block, in the schema of PyTorch's memory viewer.

        The viewer reads the result once it is pickled with protocol 4.
        """
        cdef vector[SegmentInfo] found
        cdef CAllocator* pool = pool_of(self)
        pin(self)
        with nogil:
            found = pool.snapshot()
        unpin(self)
        segments = [describe_segment(segment, self.device.index) for segment in found]
        segments.sort(key=itemgetter("address"))
        return {"segments": segments, "device_traces": [[] for _ in range(device_count())]}

    def __repr__(self):
        if self._closed or in_forked_child():
            return "<CachingAllocator closed>"
        cdef CMemoryStats stats = pool_of(self).stats()
        limit = self.limit
        return (
            f"<CachingAllocator on device {self.device.index}: "
            f"{format_bytes(stats.allocated).decode()} allocated, "
            f"{format_bytes(stats.reserved).decode()} reserved"
            f"{'' if limit is None else ', limit ' + format_bytes(limit).decode()}>"
        )


def allocator_library_path():
    """Return the library with `ascendrtAllocate` and `ascendrtFree`, for other frameworks."""
    return library_path().with_name("libascendrt_core.so")


def default_allocator(device):
    """The allocator that the device's own methods use."""
    cdef DeviceBase target = as_device(device)
    cdef CachingAllocator allocator = default_allocators.get(target.index)
    cdef PoolOptions defaults
    if allocator is None:
        allocator = CachingAllocator.__new__(CachingAllocator)
        allocator.native = &CAllocator.of(target.native[0])
        allocator.device = target
        allocator.slack = defaults.slack
        allocator._closed = False
    return default_allocators.setdefault(target.index, allocator)
