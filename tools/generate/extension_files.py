"""The runtime's C API for extension modules: a header that calls the loaded table, and its .pxd."""

from __future__ import annotations

from tools.generate.c_files import declare, parameter_list
from tools.generate.interface import Row, rows

HEADER = """// Generated from the interface table. ascendrt_NAME calls NAME in the
// runtime that ascendrt has loaded, and is traced as ascendrt's own calls are. It needs no GIL.
// Call ascendrtImport() first.
#pragma once

#include "acl/acl.h"
#include "ascendrt/extension.h"

// What a call gives when the installed CANN lacks the function.
#define ASCENDRT_MISSING_FUNCTION (-207000)
"""
PXD = """# Generated from the interface table: the loaded runtime, without the GIL.
# Call ascendrtImport() first. The functions give their codes, and raise nothing.

from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

cdef extern from "ascendrt/api.h":
    int ascendrtImport() except -1

cdef extern from "ascendrt/api.h" nogil:
    const int ASCENDRT_MISSING_FUNCTION"""


def _wrapper(row: Row) -> str:
    name, parameters = row["name"], parameter_list(row)
    found = f'ascendrt_extension->function("{name}", &ascendrt_place)'
    arguments = ", ".join(parameter["name"] for parameter in row["params"])
    call = f"(({row['ret']} (*)({parameters})){found})({arguments});"
    body = f"static int ascendrt_place; {'' if row['ret'] == 'void' else 'return '}{call}"
    return f"static inline {row['ret']} ascendrt_{name}({parameters}) {{ {body} }}"


def _types(row: Row) -> str:
    """A `const` on the parameter itself means nothing to a caller."""
    kinds = (one["type"].removesuffix("const") for one in row["params"])
    return ", ".join(kind if "*" in kind else kind.removeprefix("const ") for kind in kinds)


def _declarations() -> list[str]:
    lines = []
    for row in rows("typedefs"):
        if row["kind"] != "callback":
            lines.append(f"ctypedef {row.get('type', 'struct')} {row['name']}")
    for row in rows("constants") + rows("errors"):
        lines.append(f"const {row.get('type', 'int')} {row['name']}")
    for row in rows("enums"):
        lines += [f"ctypedef enum {row['name']}:", *(f"    {name}" for name in row["values"])]
    for row in rows("typedefs"):
        if row["kind"] == "callback":
            lines.append(f"ctypedef {row['ret']} (*{row['name']})({_types(row)}) noexcept nogil")
    for row in rows("structs"):
        lines.append(f"ctypedef {row['kind']} {row['name']}:")
        lines += [f"    {declare(field).replace('bool ', 'bint ')}" for field in row["fields"]]
    for row in rows("functions"):
        lines.append(f'{row["ret"]} {row["name"]} "ascendrt_{row["name"]}"({_types(row)})')
    return lines


def files() -> dict[str, str]:
    return {
        "package/include/ascendrt/api.h": "\n".join(
            [HEADER, *map(_wrapper, rows("functions")), ""]
        ),
        "package/include/ascendrt_api.pxd": "\n    ".join([PXD, *_declarations()]) + "\n",
    }
