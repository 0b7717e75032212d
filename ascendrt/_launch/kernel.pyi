import ctypes
from typing import NoReturn, SupportsIndex, TypeAlias, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Buffer as HostBytes

from ascendrt._device import Device
from ascendrt._launch.config import LaunchConfig
from ascendrt._launch.signature import FftsType
from ascendrt._runtime.base import Closable
from ascendrt._runtime.stream import Stream
from ascendrt._types import DeviceTensor, Tensor
from ascendrt.acl import aclrtFuncHandle

_Data: TypeAlias = NDArray[np.generic] | np.generic | HostBytes | Tensor
_Argument: TypeAlias = DeviceTensor | Inline | float | np.generic | ctypes._CData | FftsType | None

@final
class Inline:
    def __new__(cls, data: _Data) -> Inline: ...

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

def inline(data: _Data) -> Inline: ...
