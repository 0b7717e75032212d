# Types that only the stubs use.

import ctypes
from collections.abc import Sequence
from typing import Protocol, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from typing_extensions import Buffer as HostBytes
from typing_extensions import CapsuleType

class Tensor(Protocol):
    def __dlpack__(self) -> object: ...

class TorchDType(Protocol):
    @property
    def is_floating_point(self) -> bool: ...
    def to_real(self) -> object: ...

class Lender(Protocol):
    @property
    def npu_stream(self) -> int: ...

DType: TypeAlias = DTypeLike | TorchDType
Shape: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Address: TypeAlias = SupportsIndex | ctypes.c_void_p
Scalar: TypeAlias = complex | np.generic
DeviceTensor: TypeAlias = Tensor | CapsuleType
Source: TypeAlias = ArrayLike | HostBytes | DeviceTensor

# A buffer's element type is known only when the program runs. These are the usual ones.
_Signed: TypeAlias = np.int8 | np.int16 | np.int32 | np.int64
_Unsigned: TypeAlias = np.uint8 | np.uint16 | np.uint32 | np.uint64
_Real: TypeAlias = np.float16 | np.float32 | np.float64
Array: TypeAlias = np.ndarray[tuple[int, ...], np.dtype[_Signed | _Unsigned | _Real]]
