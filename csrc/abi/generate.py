"""Writes everything that follows from the interface table: generate.py OUTPUT_DIRECTORY.

The build copies OUTPUT/package into the Python package, compiles each OUTPUT/cython/*.pyx as
one of its modules, and puts OUTPUT and OUTPUT/package/include on the C++ include path.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any


def rows(name: str) -> list[dict[str, Any]]:
    return list(json.loads((Path(__file__).parent / "table" / f"{name}.json").read_text()))


def declare(item: dict[str, Any]) -> str:
    base, bracket, extent = item["type"].partition("[")
    return f"{base} {item['name']}{bracket}{extent}"


def parameters(function: dict[str, Any]) -> str:
    return ", ".join(map(declare, function["params"])) or "void"


def c_header() -> str:
    lines = ["#pragma once", "#include <stdbool.h>", "#include <stddef.h>", "#include <stdint.h>"]
    lines += ["#ifdef __cplusplus", "#define ACL_ENUM_BASE(type) : type", 'extern "C" {', "#else"]
    lines += ["#define ACL_ENUM_BASE(type)", "#endif"]
    for row in rows("typedefs"):
        if row["kind"] == "callback":
            lines.append(f"typedef {row['ret']} (*{row['name']})({parameters(row)});")
        else:
            lines.append(f"typedef {declare(row)};")
    for row in rows("constants") + rows("errors"):
        suffix = {"uint32_t": "U", "uint64_t": "UL"}.get(row.get("type", ""), "")
        lines.append(f"#define {row['name']} {row['value']}{suffix}")
    for row in rows("enums"):
        base = "int32_t" if row["signed"] else "uint32_t"
        values = ", ".join(f"{name} = {value}" for name, value in row["values"].items())
        lines.append(f"typedef enum {row['name']} ACL_ENUM_BASE({base}) {{ {values} }} {row['name']};")
    for row in rows("structs"):
        fields = " ".join(f"{declare(field)};" for field in row["fields"])
        lines.append(f"typedef {row['kind']} {row['name']} {{ {fields} }} {row['name']};")
    lines += [f"{row['ret']} {row['name']}({parameters(row)});" for row in rows("functions")]
    return "\n".join([*lines, "#ifdef __cplusplus", "}", "#endif", ""])


def function_list() -> str:
    entries = [
        f"  X({row['ret']}, {row['name']}, ({parameters(row)}), "
        f"({', '.join(parameter['name'] for parameter in row['params'])}))"
        for row in rows("functions")
    ]
    return "#pragma once\n#define ASCENDRT_FUNCTIONS(X) \\\n" + " \\\n".join(entries) + "\n"


def code_list() -> str:
    first = {row["value"]: row for row in reversed(rows("errors"))}
    entries = [f'  X({code}, "{first[code]["name"]}", "{first[code]["meaning"]}")' for code in sorted(first)]
    return "#pragma once\n#define ASCENDRT_CODES(X) \\\n" + " \\\n".join(entries) + "\n"


def main(output: Path) -> None:
    files = {"package/include/acl/acl.h": c_header(), "abi/functions.h": function_list()}
    files["abi/codes.h"] = code_list()
    for name, text in files.items():
        path = output / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists() or path.read_text() != text:  # an untouched file rebuilds nothing
            path.write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
