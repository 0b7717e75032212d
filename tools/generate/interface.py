"""Reads the interface table in csrc/abi/table, the one place where the C ABI is declared.

A parameter's `role` says how Python passes it; without one it is a plain input.

    out, inout, out_text   returned
    text                   a C string
    read, write            host or device memory, with `length` naming what gives its size
    value                  like read, for the bytes of one kernel argument
    patched                like read, but the runtime writes to it where `patched_if` is not 0
    array                  `length` structs
    pointers               an array of pointers to host memory
    callback, payload      a function, and the `data` that it is called with

`kept_by` names the stream or handle that needs a parameter's memory after the call, until a
function `drains` or `releases` it. `handle` gives a `void *` its type. A `quick` function cannot
block, and is called with the GIL. One that `waits` raises what the checker has found. When one
that `takes_memory` refuses its range, the checker is asked what the range was.
"""

from __future__ import annotations

import functools
import json
from pathlib import Path
from typing import Any

Row = dict[str, Any]
SOURCE = Path(__file__).resolve().parents[2] / "csrc"

# Bytes, and whether signed.
INTEGERS = {
    **{f"int{bits}_t": (bits // 8, True) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}_t": (bits // 8, False) for bits in (8, 16, 32, 64)},
    "size_t": (8, False),
    "aclFloat16": (2, False),
}


@functools.cache
def rows(table: str) -> list[Row]:
    return list(json.loads((SOURCE / f"abi/table/{table}.json").read_text()))


@functools.cache
def named(table: str) -> dict[str, Row]:
    return {row["name"]: row for row in rows(table)}


def module_of(name: str) -> str:
    """The Python module that has this C name."""
    return "rt" if name.lower().startswith("rt") else "acl"


def rows_of(module: str, table: str) -> list[Row]:
    return [row for row in rows(table) if module_of(row["name"]) == module]


def bare(c_type: str) -> str:
    """The type without `const` and spaces."""
    return c_type.replace("const", "").replace(" ", "")


def is_handle(c_type: str) -> bool:
    return named("typedefs").get(c_type, {}).get("type") == "void *"


def integer_type(c_type: str) -> str:
    """The sized integer that holds an integer or enum type."""
    if c_type in named("enums"):
        return "int32_t" if named("enums")[c_type]["signed"] else "uint32_t"
    size, signed = INTEGERS[c_type]
    return f"{'' if signed else 'u'}int{size * 8}_t"


def limits(c_type: str) -> tuple[int, int]:
    size, signed = INTEGERS[integer_type(c_type)]
    count = 1 << size * 8
    return (-count // 2, count // 2 - 1) if signed else (0, count - 1)


def enum_annotation(name: str) -> str:
    """What a parameter or field of this enum takes: or-ing flags gives a plain int."""
    return f"{name} | int" if named("enums")[name].get("flags") else name
