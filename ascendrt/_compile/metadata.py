"""What a kernel binary says about itself: versioned JSON in an ELF section."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ascendrt._compile import records
from ascendrt._compile.datatypes import SCALAR_SIZES, Field, Type, scalar
from ascendrt._compile.elf import Elf, FormatError
from ascendrt._memory.dtypes import declared_bfloat16

SECTION = ".ascendrt.meta"
VERSION = 2
CORES = ("vector", "cube", "aicpu")
NPU_MACHINE = 0x1029
# Only on these chips does a mixed kernel take the FFTS address.
FFTS_CHIPS = ("Ascend910B", "Ascend910_93")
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
    # The offset and size of each argument, from an NPU object's own records. They are not stored.
    slots: tuple[tuple[int, int], ...] | None = None


@dataclass(frozen=True)
class Metadata:
    # "host" or "cann".
    target: str
    # The core type that it is loaded as. For an NPU object this may also be "mixed", or
    # "unstated" where it has no record.
    core: str
    kernels: tuple[KernelInfo, ...]
    tiling: Type | None = None
    # Why the tiling struct has no known layout.
    tiling_problem: str | None = None


def _encode_type(type_: Type | None) -> object:
    if type_ is None:
        return None
    fields = [[field.name, field.offset, _encode_type(field.type)] for field in type_.fields]
    return [type_.kind, type_.size, type_.alignment, _encode_type(type_.element), fields]


def _encode_kernel(kernel: KernelInfo) -> object:
    row = {key: value for key, value in vars(kernel).items() if key != "slots"}
    if kernel.parameters is not None:
        row["parameters"] = [[name, _encode_type(type_)] for name, type_ in kernel.parameters]
    return row


def attach(image: bytes, metadata: Metadata) -> bytes:
    document = {
        "version": VERSION,
        "target": metadata.target,
        "core": metadata.core,
        "kernels": [_encode_kernel(kernel) for kernel in metadata.kernels],
        "tiling": _encode_type(metadata.tiling),
        "tiling_problem": metadata.tiling_problem,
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
    if kind in SCALAR_SIZES and row[1:] == [SCALAR_SIZES[kind]] * 2 + [None, []]:
        return scalar(kind)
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


def _decode(section: bytes) -> tuple[int, Metadata]:
    try:
        document = json.loads(section)
        version = _typed(document["version"], int)
        if version <= VERSION:
            return version, Metadata(
                _typed(document["target"], str),
                _decode_core(document["core"]),
                tuple(map(_decode_kernel, document["kernels"])),
                None if document["tiling"] is None else _decode_type(document["tiling"]),
                _optional(document.get("tiling_problem"), str),
            )
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise FormatError("its kernel descriptions are damaged") from error
    raise FormatError(
        f"its format is version {version}, and this ascendrt reads up to version {VERSION}; "
        "upgrade ascendrt, or compile the kernels again"
    )


def _with_records(described: Metadata, recorded: dict[str, records.Recorded]) -> Metadata:
    """Add what an NPU object's own records say."""
    kernels = []
    for stored in described.kernels:
        info = stored
        if found := recorded.get(stored.symbol or ""):
            info = replace(stored, slots=found.slots)
            if len(found.cores) == 1:
                info = replace(info, core=min(found.cores))
        kernels.append(info)
    cores = {core for found in recorded.values() for core in found.cores}
    core = "mixed" if len(cores) > 1 else min(cores, default=described.core)
    return replace(described, core=core, kernels=tuple(kernels))


def read(image: bytes, core: str | None = None) -> Metadata:
    """Describe a binary of ours, or an NPU object from the vendor's tools.

    `core` is the core type of the kernels that have no record of theirs.
    """
    elf = Elf(image)
    section = elf.section(SECTION)
    if section is None and elf.machine != NPU_MACHINE:
        raise FormatError(
            "it is neither an NPU object nor built by Device.compile or `ascendrt cc --kernel`"
        )
    if section is None:
        recorded = records.read(elf)
        kernels = tuple(
            KernelInfo(name, name, mixed=one.takes_ffts) for name, one in recorded.items()
        )
        described = _with_records(Metadata("cann", "unstated", kernels), recorded)
        if core in ("vector", "cube") and not all(found.cores for found in recorded.values()):
            return replace(described, core=core)
    else:
        version, described = _decode(section)
        if described.target == "cann" and version == 1:
            # These have no records, and their mixed kernels have no parameter for the FFTS address.
            kernels = tuple(replace(info, mixed=False) for info in described.kernels)
            described = replace(described, kernels=kernels)
        elif described.target == "cann":
            described = _with_records(described, records.read(elf))
    fitting = {"vector", "cube"} if described.core in ("mixed", "unstated") else {described.core}
    if section is not None:
        fitting |= {info.core for info in described.kernels}
    if core is not None and core not in fitting:
        raise FormatError(f"it is for {' or '.join(sorted(fitting))} cores, not for core={core!r}")
    return described
