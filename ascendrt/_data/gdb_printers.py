"""Teaches gdb to print a kernel's tensors and short floats. gdb's own Python runs this file.

It only reads memory, and calls nothing in the program.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any

import gdb  # type: ignore[import-untyped,import-not-found,unused-ignore]

# These follow csrc/ascendc/include/base/constants.h and memory/local_memory.h.
_POSITIONS = {
    0: ("GM", "UB"),
    1: ("A1", "L1"),
    2: ("A2", "L0A"),
    3: ("B1", "L1"),
    4: ("B2", "L0B"),
    5: ("C1", "L1"),
    6: ("C2", "BIAS"),
    7: ("CO1", "L0C"),
    8: ("CO2", "UB"),
    9: ("VECIN", "UB"),
    10: ("VECOUT", "UB"),
    11: ("VECCALC", "UB"),
    12: ("SPM", "L1"),
    13: ("TSCM", "L1"),
    14: ("C2PIPE2GM", "FIXBUF"),
    15: ("C2PIPE2LOCAL", "FIXBUF"),
}
_CUBE_OFFSET_KIB = {"L1": 0, "L0A": 512, "L0B": 576, "L0C": 640, "BIAS": 768, "FIXBUF": 769}


class _Tensor:
    def __init__(self, title: str, element: Any, address: int, count: int) -> None:
        self._title, self._count = title, count
        self._first = gdb.Value(address).cast(element.pointer())

    def display_hint(self) -> str:
        return "array"

    def to_string(self) -> str:
        return self._title

    def children(self) -> Iterator[tuple[str, Any]]:
        for index in range(self._count):
            yield str(index), self._first[index]


def _local_tensor(value: Any, element: Any) -> _Tensor | None:
    place = value["address_"]
    if int(place["logicPos"]) not in _POSITIONS:  # Its constructor has not run yet.
        return None
    position, memory = _POSITIONS[int(place["logicPos"])]
    offset, size = int(place["bufferAddr"]), int(place["dataLen"])
    block = gdb.parse_and_eval("*(AscendrtBlock*)ascendrt_block")
    if memory == "UB":
        base = int(block["unified_buffer"])
    else:
        base = int(block["cube_memory"]) + _CUBE_OFFSET_KIB[memory] * 1024
    title = f"LocalTensor<{_name(element)}> in {position} at offset {offset}, {size} bytes"
    return _Tensor(title, element, base + offset, size // element.sizeof)


def _global_tensor(value: Any, element: Any) -> _Tensor:
    address, count = int(value["address_"]), int(value["bufferSize_"])
    size = f"{count} elements" if count else "no size given"
    return _Tensor(
        f"GlobalTensor<{_name(element)}> at {address:#x}, {size}", element, address, count
    )


class _ShortFloat:
    def __init__(self, value: Any, name: str) -> None:
        self._bytes, self._name = struct.pack("<H", int(value["bits"])), name

    def to_string(self) -> str:
        if self._name == "half":
            return f"{struct.unpack('<e', self._bytes)[0]:.5g}"
        return f"{struct.unpack('<f', bytes(2) + self._bytes)[0]:.4g}"


def _name(type_: Any) -> str:
    name = str(type_.strip_typedefs().unqualified())
    short = {
        "ascendrt::device::ShortFloat<10>": "half",
        "ascendrt::device::ShortFloat<7>": "bfloat16_t",
    }
    return short.get(name, name)


def _find_printer(value: Any) -> object:
    type_ = value.type.strip_typedefs()
    if type_.code != gdb.TYPE_CODE_STRUCT:
        return None
    name = _name(type_)
    if name in ("half", "bfloat16_t"):
        return _ShortFloat(value, name)
    if name.startswith("AscendC::LocalTensor<"):
        return _local_tensor(value, type_.template_argument(0))
    if name.startswith("AscendC::GlobalTensor<"):
        return _global_tensor(value, type_.template_argument(0))
    return None


gdb.pretty_printers.append(_find_printer)
