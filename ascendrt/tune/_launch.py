"""What one candidate runs."""

from __future__ import annotations

import ctypes
import math
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, SupportsIndex, cast, final

import numpy as np

from ascendrt import Buffer, LaunchConfig
from ascendrt._memory.dtypes import numpy_dtype
from ascendrt.tune._space import Shadowed

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from ascendrt._launch.kernel import _Argument
    from ascendrt._types import Shape
    from ascendrt.tune._check import Expected


@final
@dataclass(frozen=True, eq=False)
class Operand:
    """An argument that lives in the tuner's arena."""

    role: Literal["input", "output", "inout", "workspace"]
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]
    data: NDArray[np.generic] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.dtype.hasobject:
            raise TypeError(f"an {self.role} cannot hold Python objects")
        if min(self.shape, default=0) < 0:
            raise ValueError(f"the {self.role} has a negative size: {self.shape}")

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def is_result(self) -> bool:
        return self.role in ("output", "inout")


def output(shape: Shape, dtype: DTypeLike) -> Operand:
    """An array that the kernel must write in full. It holds junk before each run.

    Parameters
    ----------
    shape : int or sequence of int
    dtype : dtype
    """
    extents = shape if isinstance(shape, Iterable) else (shape,)
    return Operand("output", tuple(map(operator.index, extents)), numpy_dtype(dtype))


def inout(array: NDArray[np.generic]) -> Operand:
    """An array that the kernel changes in place. It is restored before each run.

    Parameters
    ----------
    array : NumPy array
        Its values before the run.
    """
    if not isinstance(array, np.ndarray):
        raise TypeError(f"inout takes a NumPy array, not {type(array).__name__}")
    return Operand("inout", array.shape, array.dtype, array)


def workspace(nbytes: SupportsIndex) -> Operand:
    """Scratch memory. It holds junk before each run, and is not checked.

    Parameters
    ----------
    nbytes : int
    """
    return Operand("workspace", (operator.index(nbytes),), np.dtype(np.uint8))


@final
class Launch:
    """A candidate's blocks and arguments, in the order of `Kernel.launch`, and its defines.

    A NumPy array among the arguments is an input; `output`, `inout` and `workspace` name the other
    kinds of memory. Anything else goes to the kernel as it is. `kernel` and `expected` replace
    those of the sweep.

    Parameters
    ----------
    blocks : int
    *args
        One for each of the kernel's parameters.
    defines : mapping, optional
        The macros that this candidate is compiled with.
    kernel : str, optional
    tiling_key : int, optional
    config : LaunchConfig, optional
    expected : array, sequence of arrays or callable, optional
    """

    def __init__(
        self,
        blocks: SupportsIndex,
        *args: NDArray[np.generic] | Operand | _Argument,
        defines: Mapping[str, object] | None = None,
        kernel: str | None = None,
        tiling_key: int | None = None,
        config: LaunchConfig | None = None,
        expected: Expected | None = None,
    ) -> None:
        if config is not None and not isinstance(config, LaunchConfig):
            raise TypeError(f"config must be a LaunchConfig, not {type(config).__name__}")
        for value in (*args, *(defines or {}).values(), kernel, tiling_key):
            if isinstance(value, Shadowed):
                value.refuse()
        self.blocks = operator.index(blocks)
        self.args: tuple[Operand | _Argument, ...] = tuple(map(_as_input, args))
        self.defines = dict(defines or {})
        self.kernel, self.tiling_key, self.config = kernel, tiling_key, config
        self.expected = expected

    def __repr__(self) -> str:
        parts = [str(self.blocks), *map(_outline, self.args)]
        if self.defines:
            defines = {name: str(self.defines[name]) for name in sorted(self.defines)}
            parts.append(f"defines={defines}")
        named = {"kernel": self.kernel, "tiling_key": self.tiling_key, "config": self.config}
        parts += [f"{name}={value}" for name, value in named.items() if value is not None]
        return f"Launch({', '.join(parts)})"


def _as_input(argument: NDArray[np.generic] | Operand | _Argument) -> Operand | _Argument:
    if not isinstance(argument, np.ndarray):
        return argument
    if argument.ndim == 0 and argument.dtype.names:
        return cast(np.void, argument[()])  # a struct, passed by value
    return Operand("input", argument.shape, argument.dtype, argument)


def _outline(argument: object) -> str:
    """An argument without its address or an array's content. Fingerprints are made of these."""
    if isinstance(argument, Operand):
        return f"{argument.role}({argument.shape}, {argument.dtype})"
    if isinstance(argument, Buffer):
        return f"Buffer({argument.shape}, {argument.dtype})"
    if isinstance(argument, ctypes.Structure | ctypes.Union):
        return bytes(argument).hex()
    if argument is None or isinstance(argument, int | float | np.generic):
        return str(argument)
    if isinstance(argument, ctypes._SimpleCData) and not isinstance(argument, ctypes.c_void_p):
        return str(argument.value)
    return type(argument).__name__
