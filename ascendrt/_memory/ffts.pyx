"""FFTS window blocks: rings of slots that one side of a kernel hands to the other."""

cimport cython
from cpython.number cimport PyNumber_Index
from libcpp.vector cimport vector

from ascendrt._cpp.driver cimport Status, format_bytes, kOutOfMemory
from ascendrt._cpp.memory cimport CAllocator, CFftsAllocator, CFftsBlock
from ascendrt._cpp.runtime cimport CStream
from ascendrt._memory.allocator cimport CachingAllocator, as_sizes, pool_of
from ascendrt._memory.buffer cimport wrap_memory
from ascendrt._runtime.base cimport (
    Closable, DeviceBase, as_size, check, ensure_open, note_caller, pin, unpin
)
from ascendrt._runtime.stream cimport enter_optional_stream, leave_stream

import gc


@cython.final
@cython.no_gc
cdef class FftsBlock(Closable):
    """A ring of `window_size` slots of `block_size` bytes. Made by `FftsAllocator.alloc`.

    Slice `i` of an operator uses slot `i % window_size`.
    """

    cdef CFftsBlock native
    cdef readonly DeviceBase device

    def __init__(self):
        raise TypeError("an FftsBlock comes from FftsAllocator.alloc")

    def __dealloc__(self):
        note_caller()

    cdef void _release(self) noexcept:
        self.native.memory.reset()

    cdef char* _address(self, object i) except? NULL:
        ensure_open(self)
        return self.native.address(PyNumber_Index(i) % self.native.window_size)

    @property
    def block_size(self):
        """The bytes in one slot: the request, rounded up to pages."""
        return self.native.block_size

    @property
    def window_size(self):
        """The allocator's window when the block was made."""
        return self.native.window_size

    def addr(self, i):
        """Return the address of a slice's slot.

        Work that is given the address is not tracked: call `record_stream` after queuing it.

        Parameters
        ----------
        i : int
            The number of the slice.
        """
        return <size_t>self._address(i)

    def slot(self, i):
        """Return a slice's slot as a uint8 buffer, which keeps the whole block's memory alive.

        Parameters
        ----------
        i : int
            The number of the slice.
        """
        cdef char* data = self._address(i)
        if self.device is None:
            raise TypeError("an FftsBlock comes from FftsAllocator.alloc")
        return wrap_memory(self.device, self.native.memory.get(), data, self.native.block_size)

    def record_stream(self, stream):
        """Count what a stream has queued so far as a use of every slot. It does not block.

        Parameters
        ----------
        stream : Stream
            The stream whose work was given a slot's address.
        """
        self.slot(0).record_stream(stream)

    def __repr__(self):
        if self._closed:
            return "<FftsBlock closed>"
        size = format_bytes(self.native.block_size).decode()
        return f"<FftsBlock of {self.native.window_size} x {size} at {self.addr(0):#x}>"


@cython.final
cdef class FftsAllocator(Closable):
    """FftsAllocator(allocator, window_size, *, page_size=None)\n--\n
    Rings of memory slots, for an operator of which only a few slices are in flight.

    FFTS is the chip's hardware task scheduler, which runs an operator in such slices.

    Parameters
    ----------
    allocator : CachingAllocator
        Where the memory comes from.
    window_size : int
        How many slices are in flight, and so how many slots a block has.
    page_size : int, optional
        What a slot is rounded up to: a power of two from 32, and 64 KiB by default.
    """

    cdef CFftsAllocator native
    cdef readonly CachingAllocator allocator

    def __cinit__(self, allocator, window_size, *, page_size=None):
        if not isinstance(allocator, CachingAllocator):
            raise TypeError(f"allocator must be a CachingAllocator, not {type(allocator).__name__}")
        ensure_open(allocator)
        check(self.native.set_window_size(as_size(window_size, "window_size")))
        if page_size is not None:
            check(self.native.set_page_size(as_size(page_size, "page_size")))
        self.allocator = allocator

    @property
    def window_size(self):
        """The slots in each later block. Existing blocks keep their own."""
        return self.native.window_size()

    @window_size.setter
    def window_size(self, window_size):
        ensure_open(self)
        check(self.native.set_window_size(as_size(window_size, "window_size")))

    @property
    def page_size(self):
        """What a slot is rounded up to; 64 KiB unless another was given."""
        return self.native.page_size()

    cdef int _fill(self, const size_t* sizes, size_t count, stream, CFftsBlock* blocks) except -1:
        cdef Status status
        cdef CAllocator* parent = self.allocator.native
        ensure_open(self)
        note_caller()
        cdef CStream* target = enter_optional_stream(stream, self.allocator.device)
        try:
            pin(self.allocator)
            for last_try in range(2):
                with nogil:
                    status = self.native.allocate(parent[0], sizes, count, target, blocks)
                if status != kOutOfMemory or last_try:
                    break
                gc.collect()
            unpin(self.allocator)
        finally:
            leave_stream(stream)
        return check(status)

    cdef FftsBlock _blank(self):
        cdef FftsBlock block = FftsBlock.__new__(FftsBlock)
        block.device = self.allocator.device
        return block

    def alloc(self, nbytes, *, stream=None):
        """Allocate one block. It blocks as `CachingAllocator.alloc` does.

        Parameters
        ----------
        nbytes : int
            The bytes that each slot must hold.
        stream : Stream, optional
            The stream that will use it. The memory may then be some that earlier work there still
            uses.

        Raises
        ------
        OutOfMemoryError
            If there is no room, even after waiting for pending blocks.
        """
        cdef size_t size = as_size(nbytes, "nbytes")
        cdef FftsBlock block = self._blank()
        self._fill(&size, 1, stream, &block.native)
        return block

    def alloc_batch(self, sizes, *, stream=None):
        """Allocate a block for each size. If any cannot be had, none is kept.

        Parameters
        ----------
        sizes : iterable of int
            The bytes that each block's slots must hold.
        stream : Stream, optional
            The stream that will use it. The memory may then be some that earlier work there still
            uses.

        Raises
        ------
        OutOfMemoryError
            If there is no room, even after waiting for pending blocks.
        """
        cdef vector[size_t] wanted = as_sizes(sizes)
        cdef vector[CFftsBlock] made = vector[CFftsBlock](wanted.size())
        self._fill(wanted.data(), wanted.size(), stream, made.data())
        blocks = [self._blank() for _ in range(made.size())]
        for at in range(made.size()):
            (<FftsBlock>blocks[at]).native = made[at]
        return blocks

    def recycle(self):
        """Make freed blocks whose work is done available to every user of the parent.

        They are in the parent's cache already; its `empty_cache()` gives them to the driver.
        """
        ensure_open(self)
        cdef CAllocator* pool = pool_of(self.allocator)
        pin(self.allocator)
        with nogil:
            pool.reclaim()
        unpin(self.allocator)

    def __repr__(self):
        if self._closed:
            return "<FftsAllocator closed>"
        return (
            f"<FftsAllocator on device {self.allocator.device.index}: window {self.window_size}, "
            f"pages of {format_bytes(self.native.page_size()).decode()}>"
        )
