"""How a kernel's parameters are described."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Final, NamedTuple, final

import numpy as np

from ascendrt._memory.dtypes import numpy_dtype

if TYPE_CHECKING:
    from ascendrt._types import DType


@final
class PointerType:
    """A device pointer in a signature: `PTR` takes any buffer, `PTR[dtype]` one of that type."""

    __slots__ = ("dtype",)

    def __init__(self, dtype: np.dtype[Any] | None = None) -> None:
        self.dtype = dtype

    def __getitem__(self, dtype: DType) -> PointerType:
        return PointerType(numpy_dtype(dtype))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PointerType) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __repr__(self) -> str:
        return "PTR" if self.dtype is None else f"PTR[{self.dtype}]"


@final
class FftsType:
    """The cross-core sync address in a signature. The library supplies it at each launch."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "FFTS"


PTR: Final = PointerType()
FFTS: Final = FftsType()


class Parameter(NamedTuple):
    """One declared parameter of a kernel."""

    name: str
    # A void or structured dtype is a struct by value; a void of size 0, one of unknown layout.
    # The strings "bfloat16" and "bfloat16*" name the types that NumPy lacks.
    type: PointerType | FftsType | np.dtype[Any] | str
    # A struct's natural alignment; 0 takes it from the dtype, or else from the argument.
    alignment: int = 0
