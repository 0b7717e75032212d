"""The records in an NPU object's `.ascend.meta` sections, read as CANN's runtime reads them."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from ascendrt._compile.elf import Elf, FormatError

SECTION = ".ascend.meta"
_HEAD = struct.Struct("<HH")
# The records of one function.
_TYPE, _CROSS_CORE, _RATIO, _PARAMETER_SUMMARY, _PARAMETER = 1, 2, 3, 16, 17
# A record of the whole object, with the value that has the FFTS address patched into a global.
_PATCHED_GLOBAL, _FFTS_ADDRESS = 4, 2
# The values of a type record.
_UNIFIED, _CUBE, _VECTOR, _MIXED_CUBE, _MIXED_VECTOR, _CUBE_HALF, _VECTOR_HALF = range(1, 8)
_ONE_SIDED = {_CUBE: "cube", _CUBE_HALF: "cube", _VECTOR: "vector", _VECTOR_HALF: "vector"}
SUFFIXES = {"cube": "_mix_aic", "vector": "_mix_aiv"}
_ADDRESS_BYTES = 8


@dataclass(frozen=True)
class Recorded:
    """What the runtime knows of one kernel."""

    # The core types that it has code for; none where the object does not say.
    cores: frozenset[str]
    # Whether its arguments start with the FFTS address, on the chips that have one.
    takes_ffts: bool
    # The offset and size of each argument that the caller gives; None where there is no record.
    slots: tuple[tuple[int, int], ...] | None


def _records(section: bytes | None) -> Iterator[tuple[int, bytes]]:
    position = 0
    while section and position + _HEAD.size < len(section):
        kind, length = _HEAD.unpack_from(section, position)
        position += _HEAD.size + length
        if position <= len(section):
            yield kind, section[position - length : position]


def _word(body: bytes, index: int = 0) -> int:
    return int.from_bytes(body[4 * index : 4 * index + 4], "little")


def _slots(
    symbol: str, records: list[tuple[int, bytes]], takes_ffts: bool
) -> tuple[tuple[int, int], ...] | None:
    summary = dict(records).get(_PARAMETER_SUMMARY)
    if summary is None:
        return None
    rows = sorted([_word(body, i) for i in (1, 2, 3)] for k, body in records if k == _PARAMETER)
    if len(rows) != _word(summary) or any(row[0] != index for index, row in enumerate(rows)):
        raise FormatError(f"the parameter records of {symbol} are damaged")
    slots = [(offset, size) for _, offset, size in rows]
    # These records include hidden arguments, and do not say which those are.
    if takes_ffts and slots[:1] == [(0, _ADDRESS_BYTES)]:
        return None
    return tuple(slots)


def runtime_name(symbol: str) -> tuple[str, str | None]:
    """The name that the runtime registers, and the side that a `_mix_ai?` anywhere in it shows."""
    for core, suffix in SUFFIXES.items():
        before, found, after = symbol.rpartition(suffix)
        if found:
            return before + after, core
    return symbol, None


def read(elf: Elf) -> dict[str, Recorded]:
    """The kernels of an object, by the names that the runtime finds them under."""
    is_patched = any(
        kind == _PATCHED_GLOBAL and _word(body) == _FFTS_ADDRESS
        for kind, body in _records(elf.section(SECTION))
    )
    kernels: dict[str, Recorded] = {}
    for symbol in elf.functions():
        name, side = runtime_name(symbol)
        records = list(_records(elf.section(f"{SECTION}.{symbol}")))
        values = {kind: _word(body) for kind, body in records}
        recorded_core = _ONE_SIDED.get(values.get(_TYPE, 0))
        core = recorded_core or side or ("cube" if values.get(_TYPE) == _UNIFIED else None)
        is_mixed = values.get(_CROSS_CORE) == 1 or bool(side and not recorded_core)
        takes_ffts = is_mixed and not is_patched
        cores = frozenset([core] if core else [])
        if other := kernels.get(name):
            kernels[name] = Recorded(other.cores | cores, other.takes_ffts, other.slots)
        else:
            kernels[name] = Recorded(cores, takes_ffts, _slots(symbol, records, takes_ffts))
    return kernels


def encode(cube: int, vector: int, *, mixed: bool) -> bytes:
    """The records of a kernel that runs on so many cube and vector cores for each block."""
    if not mixed:
        return struct.pack("<HHI", _TYPE, 4, _CUBE if cube else _VECTOR)
    kind = _MIXED_CUBE if cube else _MIXED_VECTOR
    return struct.pack("<HHIHHHH", _TYPE, 4, kind, _RATIO, 4, cube, vector)
