from collections.abc import Callable, Iterable
from typing import Literal, SupportsIndex, TypeVar, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Buffer as HostBytes

from ascendrt._device import Device
from ascendrt._memory.buffer import Buffer
from ascendrt._ops.tiling import PoolStats
from ascendrt._runtime.base import Closable
from ascendrt._runtime.stream import Stream
from ascendrt._types import Address

_Memory = TypeVar("_Memory", bound=Address | Buffer)

@final
class OpContext(Closable):
    """What operations share: streams, tiling pools, runners and the way of executing.

    Parameters
    ----------
    device : Device or int
    stream : Stream or sequence of Stream
        The execute streams.
    host_blocks, device_blocks : int
        The most tiling blocks in pinned and in device memory. They are taken as they are needed.
    tiling_block_size : int
        The size of each block in bytes, and so the largest tiling data.
    async_tiling_copy : bool
        Whether tiling is copied on a stream of its own.
    launch_mode : {"kernel", "graph"}
    allocate, free : callable, optional
        Given together, `allocate(nbytes)` and `free(memory)` supply the blocks on the device.
    check_overflow : bool
        Whether `overflowed` can be used.

    Raises
    ------
    ValueError
        If a count or size is out of range, or only one of `allocate` and `free` is given.
    """

    async_tiling_copy: bool
    execute_type: Literal["normal", "prelaunch", "launch"]
    launch_mode: Literal["kernel", "graph"]
    stream: Stream
    def __new__(
        cls,
        device: Device | int,
        stream: Stream | Iterable[Stream],
        *,
        host_blocks: int = 128,
        device_blocks: int = 32,
        tiling_block_size: int = 3145728,
        async_tiling_copy: bool = False,
        launch_mode: Literal["kernel", "graph"] = "kernel",
        allocate: Callable[[int], _Memory | None] | None = None,
        free: Callable[[_Memory], object] | None = None,
        check_overflow: bool = False,
    ) -> OpContext: ...
    @property
    def device(self) -> Device:
        """The device that it belongs to."""
    @property
    def streams(self) -> tuple[Stream, ...]:
        """The execute streams, which operations pick by index. Set it to one or to several."""
    @streams.setter
    def streams(self, streams: Stream | Iterable[Stream]) -> None: ...
    @property
    def host_blocks(self) -> int:
        """The most tiling blocks that it takes in pinned memory."""
    @property
    def device_blocks(self) -> int:
        """The most tiling blocks that it takes on the device."""
    @property
    def tiling_block_size(self) -> int:
        """The bytes in one tiling block."""
    @property
    def copy_stream(self) -> Stream | None:
        """The stream of asynchronous tiling copies, or None while they are off."""
    @property
    def launch_with_tiling(self) -> bool:
        """Whether tiling travels with the launch's host arguments, as it does in kernel mode."""
    @property
    def overflow_output(self) -> Buffer | None:
        """The int32 on the device that `overflowed` reads, or None without `check_overflow`."""
    def overflowed(self, *, stream_index: int = 0) -> bool:
        """Wait for a stream, and tell whether arithmetic overflowed since the last call.

        Parameters
        ----------
        stream_index : int
            Which of the execute streams.

        Raises
        ------
        KernelError
            If the stream has failed.
        """
    def stage_tiling(
        self, data: NDArray[np.generic] | np.generic | HostBytes, *, stream_index: int = 0
    ) -> Buffer:
        """A uint8 Buffer that holds `data` for the work that the stream is given from now on.

        It leases a device block until it is closed or dropped. While queued work holds all the
        blocks, the call waits.

        Parameters
        ----------
        data : NumPy array or scalar, ctypes structure or bytes-like
        stream_index : int
            Which of the execute streams.

        Raises
        ------
        ValueError
            If `data` is larger than a tiling block.
        """
    def device_arguments(self, nbytes: SupportsIndex) -> Buffer:
        """An uninitialised Buffer for an argument block: `nbytes`, rounded up to 32."""
    def host_arguments(self, nbytes: SupportsIndex) -> NDArray[np.uint8]:
        """An uninitialised uint8 array in page-locked memory: `nbytes`, rounded up to 32."""
    def stats(self) -> PoolStats:
        """How many tiling blocks and runners there are, and how many are in use."""
