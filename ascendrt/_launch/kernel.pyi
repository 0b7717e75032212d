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
    """One function of a module, made by `Module.kernel`. `launch` queues it.

    Attributes
    ----------
    name : str
        Its name in the module.
    device : Device
        The device on which the module is loaded.
    """
    def __init__(self, *args: NoReturn, **kwargs: NoReturn) -> None: ...
    @property
    def name(self) -> str:
        """The name that it was looked up by."""
    @property
    def device(self) -> Device:
        """The device that it belongs to."""
    @property
    def handle(self) -> aclrtFuncHandle:
        """The `aclrtFuncHandle`; on a CANN with only the rt calls, the registered stub."""
    def launch(
        self,
        stream: Stream,
        blocks: SupportsIndex,
        *args: _Argument,
        config: LaunchConfig | None = None,
    ) -> None:
        """Queue the kernel. It blocks only while the stream's queue is full.

        Parameters
        ----------
        stream : Stream
            A stream of the kernel's device.
        blocks : int
            How many blocks run, from 1 to 65535.
        *args
            One for each parameter. A pointer takes a Buffer, a tensor on the device,
            `inline(data)`, an address or None. Buffers and tensors stay alive until it has run.
        config : LaunchConfig, optional

        Raises
        ------
        TypeError, ValueError, OverflowError
            If an argument does not fit its parameter, which the message names. Nothing is queued.
        """

def inline(data: _Data) -> Inline:
    """A pointer argument to a copy of `data`, made now, that travels with the launch.

    Parameters
    ----------
    data : NumPy array or scalar, CPU tensor, ctypes structure or bytes-like
        Something small, such as tiling.

    Raises
    ------
    TypeError
        If `data` is device memory, or has no size of its own, as an int or a list has none.
    ValueError
        If it has more than 1 MiB.
    """
