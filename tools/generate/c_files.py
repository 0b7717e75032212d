"""The C and C++ files that follow from the table."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from tools.generate.interface import Row, bare, integer_type, named, rows

# What programs include besides acl/acl.h, which declares everything.
OTHER_HEADERS = (
    *(f"acl/{name}.h" for name in ("acl_base", "acl_base_rt", "acl_rt", "acl_rt_allocator")),
    *(f"acl/error_codes/{name}_error_codes.h" for name in ("ge", "rt")),
    *(f"runtime/{name}.h" for name in ("base", "dev", "kernel", "mem", "rt", "rt_ffts")),
)


def declare(item: Row) -> str:
    base, bracket, extent = item["type"].partition("[")
    return f"{base} {item['name']}{bracket}{extent}"


def parameter_list(function: Row) -> str:
    return ", ".join(map(declare, function["params"])) or "void"


def _fields(row: Row) -> str:
    """A struct's fields that share an offset are an anonymous union."""
    declared = []
    for _, group in itertools.groupby(row["fields"], lambda field: field["offset"]):
        fields = [f"{declare(field)};" for field in group]
        is_union = row["kind"] == "struct" and len(fields) > 1
        declared += ["__extension__ union {", *fields, "};"] if is_union else fields
    return " ".join(declared)


def _header() -> str:
    lines = ["#pragma once", "#include <stdbool.h>", "#include <stddef.h>", "#include <stdint.h>"]
    lines += ["#ifdef __cplusplus", "#define ACL_ENUM_BASE(type) : type", 'extern "C" {', "#else"]
    lines += ["#define ACL_ENUM_BASE(type)", "#endif"]
    callbacks = [row for row in rows("typedefs") if row["kind"] == "callback"]
    for row in rows("typedefs"):
        if row["kind"] == "opaque":
            lines.append(f"typedef struct {row['name']} {row['name']};")
        elif row["kind"] == "alias":
            lines.append(f"typedef {declare(row)};")
    for row in rows("constants") + rows("errors"):
        suffix = {"uint32_t": "U", "uint64_t": "UL"}.get(row.get("type", ""), "")
        lines.append(f"#define {row['name']} {row['value']}{suffix}")
    for row in rows("enums"):
        name = row["name"]
        values = ", ".join(f"{member} = {value}" for member, value in row["values"].items())
        base = f"ACL_ENUM_BASE({integer_type(name)})"
        lines.append(f"typedef enum {name} {base} {{ {values} }} {name};")
    lines += [f"typedef {row['ret']} (*{row['name']})({parameter_list(row)});" for row in callbacks]
    for row in rows("structs"):
        lines.append(f"typedef {row['kind']} {row['name']} {{ {_fields(row)} }} {row['name']};")
    for row in rows("functions"):
        lines.append(
            f"{row['ret']} {row['name']}({parameter_list(row)}{', ...' * ('variadic' in row)});"
        )
    return "\n".join([*lines, "#ifdef __cplusplus", "}", "#endif", ""])


def _overload(row: Row) -> str:
    """A function under another name, with `fixed` arguments left out.

    A `symbol` becomes a reference to the variable. In other functions `void **` becomes `T **`.
    """
    fixed = row.get("fixed", {})
    given = named("functions")[row["calls"]]["params"]
    has_symbol = any(parameter["name"] == "symbol" for parameter in given)
    parameters, arguments = [], []
    for parameter in given:
        name = parameter["name"]
        shown = declare(parameter) + (" = nullptr" if parameter.get("optional") else "")
        passed = fixed.get(name, name)
        if name == "symbol":
            shown, passed = "const T &symbol", "(const void *)&symbol"
        elif bare(parameter["type"]) == "void**" and not has_symbol:
            shown, passed = f"T **{name}", f"(void **){name}"
        arguments.append(passed)
        if name not in fixed:
            parameters.append(shown)
    declared = ", ".join(parameters)
    head = "template <typename T>" if has_symbol or "T **" in declared else "inline"
    body = f"return {row['calls']}({', '.join(arguments)});"
    return f"{head} aclError {row['name']}({declared}) {{ {body} }}"


def _overloads() -> str:
    lines = ["#pragma once", '#include "acl/acl.h"', "#ifdef __cplusplus"]
    return "\n".join([*lines, *map(_overload, rows("overloads")), "#endif", ""])


def _x_macro(name: str, entries: Iterable[str]) -> str:
    lines = [f"#define {name}(X)", *(f"  X({entry})" for entry in entries)]
    return " \\\n".join(lines) + "\n"


def _function_entry(row: Row) -> str:
    arguments = ", ".join(parameter["name"] for parameter in row["params"])
    return f"{row['ret']}, {row['name']}, ({parameter_list(row)}), ({arguments})"


def _macros(**lists: Iterable[str]) -> str:
    return "#pragma once\n" + "".join(_x_macro(f"ASCENDRT_{name}", lists[name]) for name in lists)


def _functions() -> str:
    """The table holds a variadic function by its fixed parameters, and no macro can forward it."""
    every = rows("functions")
    exported = [row for row in every if row["library"] and "variadic" not in row]
    return _macros(
        FUNCTIONS=map(_function_entry, every),
        EXPORTED_FUNCTIONS=map(_function_entry, exported),
        MEMORY_FUNCTIONS=(row["name"] for row in every if row.get("takes_memory")),
    )


def _traced() -> str:
    wrapped = [row for row in rows("functions") if row.get("trace", "no") != "no"]
    return _macros(
        WRAPPED_FUNCTIONS=map(_function_entry, wrapped),
        TRACED_FUNCTIONS=(f"{r['name']}, {r['trace']}" for r in wrapped if r["trace"] != "handles"),
    )


def _refusal_entry(row: Row) -> str:
    types = ", ".join(parameter["type"] for parameter in row["params"])
    reason = "kRefusedByChip" if row["host"] == "refused" else "kNotModelled"
    return f"{row['ret']}, {row['name']}, ({types}), {row['answer']}, {reason}"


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
        "abi/codes.h": _macros(CODES=_code_entries()),
        "abi/traced.h": _traced(),
        "abi/refusals.h": _macros(
            REFUSALS=(_refusal_entry(row) for row in rows("functions") if "answer" in row)
        ),
        "abi/layouts.h": _layouts(),
    }
