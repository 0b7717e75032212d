"""The C and C++ files that follow from the table."""

from __future__ import annotations

from collections.abc import Iterable

from tools.generate.interface import Row, bare, integer_type, named, rows

# What programs include besides acl/acl.h, which declares everything.
OTHER_HEADERS = (
    *(f"acl/{name}.h" for name in ("acl_base", "acl_base_rt", "acl_rt")),
    *(f"acl/error_codes/{name}_error_codes.h" for name in ("ge", "rt")),
    *(f"runtime/{name}.h" for name in ("base", "dev", "kernel", "rt", "rt_ffts")),
)


def _declare(item: Row) -> str:
    base, bracket, extent = item["type"].partition("[")
    return f"{base} {item['name']}{bracket}{extent}"


def _parameters(function: Row) -> str:
    return ", ".join(map(_declare, function["params"])) or "void"


def _header() -> str:
    lines = ["#pragma once", "#include <stdbool.h>", "#include <stddef.h>", "#include <stdint.h>"]
    lines += ["#ifdef __cplusplus", "#define ACL_ENUM_BASE(type) : type", 'extern "C" {', "#else"]
    lines += ["#define ACL_ENUM_BASE(type)", "#endif"]
    for row in rows("typedefs"):
        if row["kind"] == "callback":
            lines.append(f"typedef {row['ret']} (*{row['name']})({_parameters(row)});")
        else:
            lines.append(f"typedef {_declare(row)};")
    for row in rows("constants") + rows("errors"):
        suffix = {"uint32_t": "U", "uint64_t": "UL"}.get(row.get("type", ""), "")
        lines.append(f"#define {row['name']} {row['value']}{suffix}")
    for row in rows("enums"):
        name = row["name"]
        values = ", ".join(f"{member} = {value}" for member, value in row["values"].items())
        base = f"ACL_ENUM_BASE({integer_type(name)})"
        lines.append(f"typedef enum {name} {base} {{ {values} }} {name};")
    for row in rows("structs"):
        fields = " ".join(f"{_declare(field)};" for field in row["fields"])
        lines.append(f"typedef {row['kind']} {row['name']} {{ {fields} }} {row['name']};")
    lines += [f"{row['ret']} {row['name']}({_parameters(row)});" for row in rows("functions")]
    return "\n".join([*lines, "#ifdef __cplusplus", "}", "#endif", ""])


def _overload(row: Row) -> str:
    """A function under another name, with `fixed` arguments left out and `void **` made `T **`."""
    fixed = row.get("fixed", {})
    parameters, arguments = [], []
    for parameter in named("functions")[row["calls"]]["params"]:
        name = parameter["name"]
        typed = bare(parameter["type"]) == "void**"
        arguments.append(f"(void **){name}" if typed else fixed.get(name, name))
        if name not in fixed:
            default = " = nullptr" if parameter.get("optional") else ""
            parameters.append(f"T **{name}" if typed else _declare(parameter) + default)
    declared = ", ".join(parameters)
    head = "template <typename T>" if "T **" in declared else "inline"
    body = f"return {row['calls']}({', '.join(arguments)});"
    return f"{head} aclError {row['name']}({declared}) {{ {body} }}"


def _overloads() -> str:
    lines = ["#pragma once", '#include "acl/acl.h"', "#ifdef __cplusplus"]
    return "\n".join([*lines, *map(_overload, rows("overloads")), "#endif", ""])


def _x_macro(name: str, entries: Iterable[str]) -> str:
    lines = [f"#define {name}(X)", *(f"  X({entry})" for entry in entries)]
    return "#pragma once\n" + " \\\n".join(lines) + "\n"


def _function_entry(row: Row) -> str:
    arguments = ", ".join(parameter["name"] for parameter in row["params"])
    return f"{row['ret']}, {row['name']}, ({_parameters(row)}), ({arguments})"


def _functions() -> str:
    every = rows("functions")
    taking_memory = [row["name"] for row in every if row.get("takes_memory")]
    return _x_macro("ASCENDRT_FUNCTIONS", map(_function_entry, every)) + _x_macro(
        "ASCENDRT_MEMORY_FUNCTIONS", taking_memory
    )


def _code_entries() -> list[str]:
    first = {row["value"]: row for row in reversed(rows("errors"))}
    return [f'{code}, "{row["name"]}", "{row["meaning"]}"' for code, row in sorted(first.items())]


def _layouts() -> str:
    """Holds the compiler to the measured layouts, which the Python classes use."""
    facts = [f"sizeof({row['name']}) == 4" for row in rows("enums")]
    for row in rows("structs"):
        name = row["name"]
        facts += [f"sizeof({name}) == {row['size']}", f"alignof({name}) == {row['align']}"]
        for field in row["fields"]:
            facts.append(f"offsetof({name}, {field['name']}) == {field['offset']}")
            facts.append(f"sizeof({name}::{field['name']}) == {field['size']}")
    asserts = "".join(f"static_assert({fact});\n" for fact in facts)
    return f'#pragma once\n#include "acl/acl.h"\n{asserts}'


def files() -> dict[str, str]:
    return {
        "package/include/acl/acl.h": _header(),
        "package/include/acl/acl_rt_api.h": _overloads(),
        **{f"package/include/{name}": '#include "acl/acl.h"\n' for name in OTHER_HEADERS},
        "abi/functions.h": _functions(),
        "abi/codes.h": _x_macro("ASCENDRT_CODES", _code_entries()),
        "abi/layouts.h": _layouts(),
    }
