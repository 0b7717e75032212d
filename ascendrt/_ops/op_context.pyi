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
    def device(self) -> Device: ...
    @property
    def streams(self) -> tuple[Stream, ...]: ...
    @streams.setter
    def streams(self, streams: Stream | Iterable[Stream]) -> None: ...
    @property
    def host_blocks(self) -> int: ...
    @property
    def device_blocks(self) -> int: ...
    @property
    def tiling_block_size(self) -> int: ...
    @property
    def copy_stream(self) -> Stream | None: ...
    @property
    def launch_with_tiling(self) -> bool: ...
    @property
    def overflow_output(self) -> Buffer | None: ...
    def overflowed(self, *, stream_index: int = 0) -> bool: ...
    def stage_tiling(
        self, data: NDArray[np.generic] | np.generic | HostBytes, *, stream_index: int = 0
    ) -> Buffer: ...
    def device_arguments(self, nbytes: SupportsIndex) -> Buffer: ...
    def host_arguments(self, nbytes: SupportsIndex) -> NDArray[np.uint8]: ...
    def stats(self) -> PoolStats: ...
