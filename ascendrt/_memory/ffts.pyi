from collections.abc import Iterable
from typing import NoReturn, SupportsIndex, final

from ascendrt._device import Device
from ascendrt._memory.allocator import CachingAllocator
from ascendrt._memory.buffer import Buffer
from ascendrt._runtime.base import Closable
from ascendrt._runtime.stream import Stream

@final
class FftsBlock(Closable):
    """A ring of `window_size` slots of `block_size` bytes. Made by `FftsAllocator.alloc`.

    Slice `i` of an operator uses slot `i % window_size`.
    """
    def __init__(self, *args: NoReturn, **kwargs: NoReturn) -> None: ...
    @property
    def device(self) -> Device:
        """The device that holds the memory."""
    @property
    def block_size(self) -> int:
        """The bytes in one slot: the request, rounded up to pages."""
    @property
    def window_size(self) -> int:
        """The allocator's window when the block was made."""
    def addr(self, i: SupportsIndex) -> int:
        """Return the address of a slice's slot.

        Work that is given the address is not tracked: call `record_stream` after queuing it.

        Parameters
        ----------
        i : int
            The number of the slice.
        """
    def slot(self, i: SupportsIndex) -> Buffer:
        """Return a slice's slot as a uint8 buffer, which keeps the whole block's memory alive.

        Parameters
        ----------
        i : int
            The number of the slice.
        """
    def record_stream(self, stream: Stream) -> None:
        """Count what a stream has queued so far as a use of every slot. It does not block.

        Parameters
        ----------
        stream : Stream
            The stream whose work was given a slot's address.
        """

@final
class FftsAllocator(Closable):
    """Rings of memory slots, for an operator of which only a few slices are in flight.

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
    def __new__(
        cls, allocator: CachingAllocator, window_size: int, *, page_size: int | None = None
    ) -> FftsAllocator: ...
    @property
    def allocator(self) -> CachingAllocator:
        """The allocator that the blocks come from."""
    @property
    def page_size(self) -> int:
        """What a slot is rounded up to; 64 KiB unless another was given."""
    @property
    def window_size(self) -> int:
        """The slots in each later block. Existing blocks keep their own."""
    @window_size.setter
    def window_size(self, window_size: int) -> None: ...
    def alloc(self, nbytes: int, *, stream: Stream | None = None) -> FftsBlock:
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
    def alloc_batch(self, sizes: Iterable[int], *, stream: Stream | None = None) -> list[FftsBlock]:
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
    def recycle(self) -> None:
        """Make freed blocks whose work is done available to every user of the parent.

        They are in the parent's cache already; its `empty_cache()` gives them to the driver.
        """
