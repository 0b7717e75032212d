"""What a kernel binary says about itself: versioned JSON in an ELF section."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any, TypeVar

from ascendrt._compile.datatypes import SCALAR_SIZES, Field, Type
from ascendrt._compile.elf import Elf, FormatError
from ascendrt._memory.dtypes import declared_bfloat16

SECTION = ".ascendrt.meta"
VERSION = 1
CORES = ("vector", "cube", "aicpu")
NPU_MACHINE = 0x1029
_MIXED_HALF = re.compile(r"_mix_ai[cv]$")
_T = TypeVar("_T")


@dataclass(frozen=True)
class KernelInfo:
    name: str
    # What the runtime finds it by. None for one that must first be given template arguments
    # or a tiling key.
    symbol: str | None
    parameters: tuple[tuple[str, Type], ...] | None = None
    core: str = "vector"
    mixed: bool = False
    # The template's parameter list, as written.
    template: str | None = None
    # The keys that it tests for; empty where they are not known, None where it needs no key.
    tiling_keys: tuple[int, ...] | None = None
    # The key that it was built for.
    tiling_key: int | None = None


@dataclass(frozen=True)
class Metadata:
    # "host" or "cann".
    target: str
    core: str
    kernels: tuple[KernelInfo, ...]
    tiling: Type | None = None


def _encode_type(type_: Type | None) -> object:
    if type_ is None:
        return None
    fields = [[field.name, field.offset, _encode_type(field.type)] for field in type_.fields]
    return [type_.kind, type_.size, type_.alignment, _encode_type(type_.element), fields]


def _encode_kernel(kernel: KernelInfo) -> object:
    if kernel.parameters is None:
        return vars(kernel)
    return vars(kernel) | {"parameters": [[n, _encode_type(t)] for n, t in kernel.parameters]}


def attach(image: bytes, metadata: Metadata) -> bytes:
    document = {
        "version": VERSION,
        "target": metadata.target,
        "core": metadata.core,
        "kernels": [_encode_kernel(kernel) for kernel in metadata.kernels],
        "tiling": _encode_type(metadata.tiling),
    }
    return Elf(image).with_section(SECTION, json.dumps(document, separators=(",", ":")).encode())


def _typed(value: object, expected: type[_T]) -> _T:
    if not isinstance(value, expected):
        raise TypeError(value)
    return value


def _optional(value: object, expected: type[_T]) -> _T | None:
    return None if value is None else _typed(value, expected)


def _decode_type(row: Any) -> Type:
    kind, size, alignment, element, fields = row
    result = Type(
        _typed(kind, str),
        _typed(size, int),
        _typed(alignment, int),
        None if element is None else _decode_type(element),
        tuple(Field(name, offset, _decode_type(inner)) for name, offset, inner in fields),
    )
    is_known = kind in (*SCALAR_SIZES, "pointer", "array", "struct", "opaque")
    is_aligned = 0 <= alignment < 1 << 31 and not alignment & (alignment - 1)
    if not is_known or not is_aligned or result.dtype(declared_bfloat16).itemsize != size:
        raise ValueError(row)
    return result


def _decode_core(core: object) -> str:
    return CORES[CORES.index(core)]


def _decode_kernel(row: Any) -> KernelInfo:
    parameters, keys = row["parameters"], row["tiling_keys"]
    if parameters is not None:
        parameters = tuple((_typed(name, str), _decode_type(type_)) for name, type_ in parameters)
    return KernelInfo(
        _typed(row["name"], str),
        _optional(row["symbol"], str),
        parameters,
        _decode_core(row["core"]),
        _typed(row["mixed"], bool),
        _optional(row["template"], str),
        None if keys is None else tuple(_typed(key, int) for key in keys),
        _optional(row["tiling_key"], int),
    )


def _decode(section: bytes) -> Metadata:
    try:
        document = json.loads(section)
        version = _typed(document["version"], int)
        if version <= VERSION:
            return Metadata(
                _typed(document["target"], str),
                _decode_core(document["core"]),
                tuple(map(_decode_kernel, document["kernels"])),
                None if document["tiling"] is None else _decode_type(document["tiling"]),
            )
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise FormatError("its kernel descriptions are damaged") from error
    raise FormatError(
        f"its format is version {version}, and this ascendrt reads up to version {VERSION}; "
        "upgrade ascendrt, or compile the kernels again"
    )


def kernel_symbols(elf: Elf) -> dict[str, bool]:
    """The kernels of an NPU object, and whether each is mixed."""
    return {_MIXED_HALF.sub("", name): bool(_MIXED_HALF.search(name)) for name in elf.functions()}


def read(image: bytes) -> Metadata:
    """Describe a binary of ours, or an NPU object from the vendor's tools."""
    elf = Elf(image)
    if (section := elf.section(SECTION)) is not None:
        return _decode(section)
    if elf.machine != NPU_MACHINE:
        raise FormatError(
            "it is neither an NPU object nor built by Device.compile or `ascendrt cc --kernel`"
        )
    symbols = kernel_symbols(elf)
    kernels = tuple(KernelInfo(name, name, mixed=mixed) for name, mixed in symbols.items())
    return Metadata("cann", "cube" if any(symbols.values()) else "vector", kernels)
