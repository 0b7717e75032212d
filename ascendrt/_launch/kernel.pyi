import ctypes
from typing import Literal, NoReturn, SupportsIndex, TypeAlias, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Buffer as HostBytes

from ascendrt._base import Closable
from ascendrt._device import Device
from ascendrt._signature import FftsType
from ascendrt._stream import Stream
from ascendrt._types import DeviceTensor
from ascendrt.acl import aclrtFuncHandle

_Argument: TypeAlias = DeviceTensor | Inline | float | np.generic | ctypes._CData | FftsType | None

@final
class LaunchConfig:
    def __new__(
        cls,
        *,
        timeout: float | None = None,
        schedule: Literal["normal", "batch"] | None = None,
        dynamic_ub_bytes: int | None = None,
        engine: Literal["cube", "vector"] | None = None,
        block_offset: int | None = None,
        block_prefetch: bool | None = None,
        dump: bool | None = None,
        profiling: bool | None = None,
    ) -> LaunchConfig: ...
    @property
    def timeout(self) -> float | None: ...
    @property
    def schedule(self) -> Literal["normal", "batch"] | None: ...
    @property
    def dynamic_ub_bytes(self) -> int | None: ...
    @property
    def engine(self) -> Literal["cube", "vector"] | None: ...
    @property
    def block_offset(self) -> int | None: ...
    @property
    def block_prefetch(self) -> bool | None: ...
    @property
    def dump(self) -> bool | None: ...
    @property
    def profiling(self) -> bool | None: ...

@final
class Inline:
    def __new__(cls, data: NDArray[np.generic] | np.generic | HostBytes) -> Inline: ...

@final
class Kernel(Closable):
    def __init__(self, *args: NoReturn, **kwargs: NoReturn) -> None: ...
    @property
    def name(self) -> str: ...
    @property
    def device(self) -> Device: ...
    @property
    def handle(self) -> aclrtFuncHandle: ...
    def launch(
        self,
        stream: Stream,
        blocks: SupportsIndex,
        *args: _Argument,
        config: LaunchConfig | None = None,
    ) -> None: ...

def inline(data: NDArray[np.generic] | np.generic | HostBytes) -> Inline: ...
