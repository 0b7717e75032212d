"""Reads the interface table in csrc/abi/table, the one place where the C ABI is declared.

Functions have a file for each group. A parameter's `role` says how Python passes it; without one
it is a plain input. `length` names the parameters that give its size.

    out, inout, out_text   returned
    out_array, out_list    returned as a list, from our memory or from the runtime's own
    text, format           a C string, and one whose percent signs are doubled
    read, write            host or device memory
    read_each, write_each  a list of those; `length` names the count and the list of sizes
    value                  like read, for the bytes of one kernel argument
    patched                like read, but the runtime writes to it where `patched_if` is not 0
    array, numbers         a list of structs, or of integers or handles
    copied, by_address     a struct or number of which the runtime is shown a copy
    pointers               an array of pointers to host memory
    callback, handler      a function that is called once for a task, or any number of times
    payload                the `data` that such a function is called with

`kept_by` names the stream or handle that needs a parameter's memory after the call, until a
function `drains` or `releases` it. `handle` gives a `void *` its type. A `quick` function cannot
block, and is called with the GIL. One that `waits` raises what the checker has found. When one
that `takes_memory` refuses its range, the checker is asked what the range was.

`trace` names the function in core/trace/events.h that describes the call. It is "handles" where
the tracer only watches the call, and "no" where a name that suggests work is not traced.

`library` is null for what CANN declares without exporting. `host` marks what the host device does
not implement: "refused" by a 910B too, or a "placeholder". With an `answer`, its entry point is
generated and always gives that code.
"""

from __future__ import annotations

import functools
import json
import re
from pathlib import Path
from typing import Any

Row = dict[str, Any]
SOURCE = Path(__file__).resolve().parents[2] / "csrc"

# Bytes, and whether signed.
INTEGERS = {
    **{f"int{bits}_t": (bits // 8, True) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}_t": (bits // 8, False) for bits in (8, 16, 32, 64)},
    "int": (4, True),
    "size_t": (8, False),
    "aclFloat16": (2, False),
}

KEYS = {
    "functions": "name ret params library doc handle same_as variadic quick waits returns_code "
    "drains releases takes_memory trace host answer",
    "params": "name type role length patched_if data kept_by handle optional default not_default",
    "typedefs": "name kind type ret params same_as",
    "structs": "name kind size align fields",
    "fields": "name type offset size length patched binary deprecated",
    "enums": "name signed flags values",
    "constants": "name value type",
    "errors": "name value meaning",
    "legacy_errors": "name value code",
    "overloads": "name calls fixed",
}
VALUES = {
    "role": "out inout out_text out_array out_list text format read write read_each write_each "
    "value patched array numbers copied by_address pointers callback handler payload",
    "host": "refused placeholder",
}
SUGGESTS_WORK = re.compile("Malloc|MemAlloc|Free|Memcpy|Memset|Launch|Synchronize|Wait")


def check(row: Row, table: str, where: str) -> None:
    """Refuse a row that the generators would misread."""
    where = f"{where}: {row.get('name')}"
    if unknown := sorted(row.keys() - KEYS[table].split()):
        raise ValueError(f"{where} has unknown keys: {', '.join(unknown)}")
    for key in VALUES.keys() & row.keys():
        if row[key] not in VALUES[key].split():
            raise ValueError(f"{where} has an unknown {key}: {row[key]}")
    if table == "functions" and "trace" not in row and SUGGESTS_WORK.search(row["name"]):
        raise ValueError(f'{where} needs a "trace" key, which may be "no"')
    for inner in ("params", "fields"):
        for item in row.get(inner, ()):
            check(item, inner, where)


@functools.cache
def rows(table: str) -> list[Row]:
    folder, found = SOURCE / "abi/table", []
    for path in sorted([*folder.glob(f"{table}.json"), *folder.glob(f"{table}/*.json")]):
        for row in json.loads(path.read_text()):
            check(row, table, path.name)
            found.append(row)
    return found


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
    row = named("typedefs").get(c_type, {})
    return row.get("type") == "void *" or row.get("kind") == "opaque"


def is_callback(c_type: str) -> bool:
    return named("typedefs").get(c_type, {}).get("kind") == "callback"


def value_type(item: Row) -> str:
    """The type that Python sees. A pointer to an opaque struct is a handle of the struct's name."""
    c_type: str = item.get("handle") or bare(item["type"])
    is_opaque = named("typedefs").get(c_type[:-1], {}).get("kind") == "opaque"
    return c_type[:-1] if is_opaque else c_type


def array_code(c_type: str) -> str:
    """The array module's code for an integer, enum, handle or address."""
    if c_type == "void*" or is_handle(c_type):
        return "Q"
    return {"int32_t": "i", "uint32_t": "I", "uint64_t": "Q"}[integer_type(c_type)]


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
