from collections.abc import Iterable
from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Buffer as HostBytes

from ascendrt._device import Device
from ascendrt._memory.buffer import Buffer
from ascendrt._runtime.base import Closable
from ascendrt._runtime.stream import Stream
from ascendrt._types import Tensor

@final
class DeviceArena(Closable):
    """Memory for trying many kernels in turn: a slab for arguments and one for a workspace.

    The slabs only grow. A buffer of an earlier layout is stale, and using it raises `ValueError`.

    Parameters
    ----------
    device : Device or int
        The device, or its index.
    stream : Stream, optional
        The stream in whose order layouts follow each other. By default the arena makes its own.
    """
    def __new__(cls, device: Device | int, stream: Stream | None = None) -> DeviceArena: ...
    @property
    def device(self) -> Device:
        """The device that holds the memory."""
    @property
    def stream(self) -> Stream:
        """The stream in whose order layouts follow each other."""
    @property
    def ffts_address(self) -> int:
        """The address that kernels synchronise through across cores. It is read once."""
    def arguments(self, sizes: Iterable[int]) -> list[Buffer]:
        """Lay out a uint8 buffer for each size, packed on 64 bytes.

        The buffers of earlier calls become stale. It blocks only if the slab has to grow.

        Parameters
        ----------
        sizes : iterable of int
            The bytes of each buffer.

        Raises
        ------
        OutOfMemoryError
            If they do not fit, even once the workspace has been freed.
        """
    def workspace(self, nbytes: int) -> Buffer:
        """Return the start of the workspace, as a uint8 buffer.

        If the workspace has to grow, its contents are lost and its earlier buffers become stale.

        Parameters
        ----------
        nbytes : int
            The size in bytes.

        Raises
        ------
        OutOfMemoryError
            If there is no room, even after waiting for pending blocks.
        """
    def free_workspace(self) -> None:
        """Give up the workspace, if there is one. Queued work keeps the memory."""
    def write(
        self, buffer: Buffer, data: NDArray[np.generic] | np.generic | HostBytes | Tensor
    ) -> None:
        """Copy bytes to the start of one of this arena's buffers, and wait until that is done.

        Parameters
        ----------
        buffer : Buffer
            A buffer of the present layout.
        data : array, bytes or Buffer
            What to copy. Its dtype does not matter.

        Raises
        ------
        ValueError
            If the buffer is stale, is not from this arena, or is too small.
        """
    def clear_l2_cache(self, blocks: int | None = None) -> None:
        """Push everything out of the L2 cache, and wait until that is done.

        The first call compiles a kernel, and allocates three buffers the size of the cache.

        Parameters
        ----------
        blocks : int, optional
            How many blocks run the kernel. By default there is one for each AI core.
        """

def prefetch_into_l2(buffer: Buffer, stream: Stream) -> None: ...
