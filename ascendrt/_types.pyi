# Types that only the stubs use.

import ctypes
from collections.abc import Sequence
from typing import Protocol, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Buffer as HostBytes
from typing_extensions import CapsuleType

class Tensor(Protocol):
    def __dlpack__(self) -> object: ...

class Lender(Protocol):
    @property
    def npu_stream(self) -> int: ...

Shape: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Address: TypeAlias = SupportsIndex | ctypes.c_void_p
Scalar: TypeAlias = complex | np.generic
DeviceTensor: TypeAlias = Tensor | CapsuleType
Source: TypeAlias = ArrayLike | HostBytes | DeviceTensor
