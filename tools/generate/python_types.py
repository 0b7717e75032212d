"""The handles, constants, enums and structs of ascendrt.acl and ascendrt.rt, as Python source."""

from __future__ import annotations

from tools.generate.interface import (
    INTEGERS,
    Row,
    bare,
    enum_annotation,
    is_handle,
    named,
    rows,
    rows_of,
    value_type,
)

LEGACY_NAMES = {
    "RtAicpuArgsExT": "rtAicpuArgsEx_t",
    "RtTaskCfgInfoT": "rtTaskCfgInfo_t",
    "RtStreamT": "rtStream_t",
}
PREAMBLE = '''"""Generated from the interface table: the types of ascendrt.{module}."""

from __future__ import annotations

import collections.abc as _abc
import enum as _enum
import typing as _typing

from ascendrt._raw import structs as _structs
'''


def _passed(c_type: str) -> str:
    """The annotation of a callback's argument."""
    if c_type in named("enums") or is_handle(c_type):
        return c_type
    return {"void*": "_structs.Payload", "char*": "str"}.get(c_type, "int")


def _typedef(row: Row) -> str:
    name = row["name"]
    if "same_as" in row:
        return f"{name}: _typing.TypeAlias = _generated_acl.{row['same_as']}"
    if row["kind"] == "callback":
        passed = ", ".join(_passed(value_type(parameter)) for parameter in row["params"])
        return f"{name}: _typing.TypeAlias = _abc.Callable[[{passed}], object]"
    if is_handle(name):
        checked = f'if _typing.TYPE_CHECKING:\n    {name} = _typing.NewType("{name}", int)'
        return f"{checked}\nelse:\n    class {name}(_structs.Handle): pass"
    return f"{name}: _typing.TypeAlias = int"


def _enum(name: str, values: dict[str, int]) -> list[str]:
    members = [f"    {member} = {value}" for member, value in values.items()]
    return [f"class {name}(_enum.IntEnum):", *members]


def _codec(c_type: str) -> tuple[str, str]:
    """The expression for a field's codec, and the annotation of what the field takes."""
    base, _, extent = c_type.rstrip("]").partition("[")
    if base == "char":
        return f"_structs.Text({extent})", "str"
    if extent:
        codec, takes = _codec(base)
        return f"_structs.ArrayOf({codec}, {extent})", f"_abc.Iterable[{takes}]"
    if base == "bool":
        return "_structs.Boolean()", "bool"
    if base in named("structs"):
        return f"_structs.Nested({base})", base
    if base in named("enums"):
        return f"_structs.Member({base}, {named('enums')[base]['signed']})", enum_annotation(base)
    is_address = base.endswith("*") or is_handle(base)
    return f"_structs.Integer{INTEGERS['uint64_t' if is_address else base]}", "int"


def _field(field: Row) -> tuple[str, str]:
    """The expression for a field's descriptor, and the annotation of what it takes."""
    c_type, offset = bare(field["type"]), field["offset"]
    if "length" not in field:
        codec, takes = _codec(c_type.replace("char", "uint8_t") if "binary" in field else c_type)
        return f"_structs.Field({offset}, {codec})", takes
    place = f'{offset}, "{field["length"]}"'
    if c_type == "void*" or is_handle(c_type[:-1]):
        items = f"{'patched' in field}, {1 if c_type == 'void*' else 8}"
        return f"_structs.BytesPointer({place}, {items})", "_structs.Memory"
    return f"_structs.ArrayPointer({place}, {c_type[:-1]})", f"_structs.Items[{c_type[:-1]}]"


def _struct(row: Row) -> list[str]:
    union = row["kind"] == "union"
    lines = [f"class {row['name']}(_structs.{'Union' if union else 'Struct'}):"]
    lines += [f'    """The C {row["kind"]} of {row["size"]} bytes."""', "    __slots__ = ()"]
    lines += [f"    _size = {row['size']}"]
    fields = {field["name"]: _field(field) for field in row["fields"]}
    lines += [f"    {name} = {descriptor}" for name, (descriptor, _) in fields.items()]
    parameters = [f"{name}: {takes} | None = None" for name, (_, takes) in fields.items()]
    lines += [f"    def __init__(self, {'*, ' * union}{', '.join(parameters)}) -> None:"]
    return [*lines, f"        self._create({', '.join(fields)})"]


def definitions(module: str) -> dict[str, list[str]]:
    """The lines that define each public name, in an order that runs."""
    typedefs = [row for row in rows_of(module, "typedefs") if row["name"] != "char_t"]
    found = {row["name"]: [_typedef(row)] for row in typedefs if row["kind"] != "callback"}
    for row in rows_of(module, "constants") + rows_of(module, "errors"):
        found[row["name"]] = [f"{row['name']}: _typing.Final = {row['value']}"]
    for row in rows_of(module, "enums"):
        name = row["name"]
        found[name] = _enum(name, row["values"])
        found |= {key: [f"{key}: _typing.Final = {name}.{key}"] for key in row["values"]}
    found |= {row["name"]: [_typedef(row)] for row in typedefs if row["kind"] == "callback"}
    found |= {row["name"]: _struct(row) for row in rows_of(module, "structs")}
    if module == "rt":
        found |= {old: [f"{old}: _typing.TypeAlias = {new}"] for old, new in LEGACY_NAMES.items()}
        found["RtError"] = ["from ascendrt._raw.generated_errors import RtError as RtError"]
    return found


def _types(module: str) -> str:
    lines = [PREAMBLE.format(module=module)]
    if module == "rt":
        lines.append("from ascendrt._raw import generated_acl as _generated_acl")
    lines += [line for definition in definitions(module).values() for line in definition]
    unexported = [row["name"] for row in rows_of(module, "functions") if not row["library"]]
    return "\n".join([*lines, f"UNEXPORTED: list[str] = {unexported}", ""])


def _legacy_errors() -> str:
    legacy = rows("legacy_errors")
    lines = ['"""Generated from the interface table: the legacy rtError_t."""']
    lines += ["import enum as _enum", *_enum("RtError", {r["name"]: r["value"] for r in legacy})]
    pairs = [f"    {row['code']}: RtError.{row['name']}," for row in legacy if "code" in row]
    return "\n".join([*lines, "BY_CODE = {", *pairs, "}", ""])


def files() -> dict[str, str]:
    return {
        **{f"package/_raw/generated_{module}.py": _types(module) for module in ("acl", "rt")},
        "package/_raw/generated_errors.py": _legacy_errors(),
    }
