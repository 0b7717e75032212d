"""The layout of a C++ type, and its NumPy counterpart."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from ascendrt._launch.signature import PTR, Parameter
from ascendrt._memory import dtypes as _dtypes

SCALAR_SIZES = {
    "bool": 1,
    "bfloat16": 2,
    **{f"{sign}int{8 * size}": size for sign in ("", "u") for size in (1, 2, 4, 8)},
    **{f"float{8 * size}": size for size in (2, 4, 8)},
}
_SPELLINGS = {"bool": "bool", "float16": "half", "float32": "float", "float64": "double"}


class UnknownTypeError(Exception):
    """A type or a constant is beyond what is derived from the source."""


class Field(NamedTuple):
    name: str
    offset: int
    type: Type


@dataclass(frozen=True)
class Type:
    # A key of SCALAR_SIZES, or pointer, array, struct or opaque.
    kind: str
    # 0 where it is not known.
    size: int = 0
    alignment: int = 0
    # What a pointer points to, or an array holds.
    element: Type | None = None
    fields: tuple[Field, ...] = ()

    @property
    def length(self) -> int:
        return self.size // self.element.size if self.element and self.element.size else 0

    @property
    def spelling(self) -> str | None:
        """A scalar's name in Ascend C."""
        return _SPELLINGS.get(self.kind, f"{self.kind}_t") if self.kind in SCALAR_SIZES else None

    def dtype(
        self, bfloat16: Callable[[], np.dtype[np.generic]] = _dtypes.bfloat16
    ) -> np.dtype[np.generic]:
        if self.kind == "bfloat16":
            return bfloat16()
        if self.kind in SCALAR_SIZES:
            return np.dtype(self.kind)
        if self.kind == "pointer":
            return np.dtype(np.uint64)
        if self.kind == "array" and self.element:
            element = self.element.dtype(bfloat16)
            return np.dtype((element.base, (self.length, *element.shape)))
        if self.kind == "struct":
            return np.dtype(
                {
                    "names": [field.name for field in self.fields],
                    "formats": [field.type.dtype(bfloat16) for field in self.fields],
                    "offsets": [field.offset for field in self.fields],
                    "itemsize": self.size,
                }
            )
        return np.dtype(f"V{self.size}")

    def parameter(self, name: str) -> Parameter:
        if self.kind == "bfloat16":
            return Parameter(name, "bfloat16")
        if self.kind != "pointer":
            return Parameter(name, self.dtype(), self.alignment)
        element = self.element.kind if self.element else "opaque"
        if element == "bfloat16":
            return Parameter(name, "bfloat16*")
        # GM_ADDR is a pointer to uint8_t, and takes any buffer.
        is_typed = element in SCALAR_SIZES and element != "uint8"
        return Parameter(name, PTR[element] if is_typed else PTR)


OPAQUE = Type("opaque")


@cache
def scalar(kind: str) -> Type:
    return Type(kind, SCALAR_SIZES[kind], SCALAR_SIZES[kind])


def pointer(element: Type) -> Type:
    return Type("pointer", 8, 8, element if element.kind in SCALAR_SIZES else None)


def array(element: Type, length: int) -> Type:
    if not element.size or not 0 < length * element.size < 1 << 31:
        raise UnknownTypeError
    return Type("array", element.size * length, element.alignment, element)


def round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment
