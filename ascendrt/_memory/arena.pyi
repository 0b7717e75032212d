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
    def __new__(cls, device: Device | int, stream: Stream | None = None) -> DeviceArena: ...
    @property
    def device(self) -> Device:
        """The device that holds the memory."""
    @property
    def stream(self) -> Stream:
        """The stream in whose order layouts follow each other."""
    @property
    def ffts_address(self) -> int: ...
    def arguments(self, sizes: Iterable[int]) -> list[Buffer]: ...
    def workspace(self, nbytes: int) -> Buffer: ...
    def free_workspace(self) -> None: ...
    def write(
        self, buffer: Buffer, data: NDArray[np.generic] | np.generic | HostBytes | Tensor
    ) -> None: ...
    def clear_l2_cache(self, blocks: int | None = None) -> None: ...

def prefetch_into_l2(buffer: Buffer, stream: Stream) -> None: ...
