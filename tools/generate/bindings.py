"""The functions of ascendrt.acl and ascendrt.rt: plans for _raw/calls.pyx, and stubs."""

from __future__ import annotations

from typing import Any

from tools.generate.interface import (
    INTEGERS,
    Row,
    array_code,
    bare,
    enum_annotation,
    integer_type,
    is_callback,
    is_handle,
    limits,
    module_of,
    named,
    rows,
    value_type,
)
from tools.generate.python_types import definitions

# These two are as in calls.pyx.
TEXT_BYTES = 4096
RESULT = 10
STREAMS = ("aclrtStream", "rtStream_t")
# Plain numbers are converted first, then lists of them, since both give the lengths of memory.
STAGES = {"nothing": 0, "signed": 0, "unsigned": 0, "address": 0, "float": 0, "numbers": 1}
MODULE = '''"""The {module}* C functions and types under their own names.

Out-parameters are returned, and a failure raises AscendError. No context is bound for you.
"""

from ascendrt._raw import calls as _calls, generated_{module} as _types

__all__ = {types}
globals().update({{name: getattr(_types, name) for name in __all__}})
for _plan in (
{plans}
):
    globals()[_plan["name"]] = _calls.bind(__name__, _plan)
    __all__.append(_plan["name"])
'''
STUB_PREAMBLE = """# Generated from the interface table.

from collections.abc import Iterable, Sequence

from _typeshed import StrOrBytesPath

from ascendrt._raw.structs import Address, Items, Memory, Payload
"""


class Class(str):
    """The name of a generated class, which a plan holds as the class itself."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"_types.{self}"


class Binding:
    """One function. A parameter's place is its index among the C parameters."""

    def __init__(self, index: int, row: Row) -> None:
        self.index, self.row = index, row
        self.places = {parameter["name"]: at for at, parameter in enumerate(row["params"])}
        self.inputs: list[tuple[str, str]] = []  # name, annotation
        self.defaults: dict[str, int | None] = {}
        self.outputs: list[tuple[Row, str]] = []  # how it is given, annotation
        self.steps = [self._step(parameter) for parameter in row["params"]]
        self.failure = self._add_result()

    def _step(self, parameter: Row) -> Row:
        role, c_type = parameter.get("role"), value_type(parameter)
        target = parameter.get("handle") or value_type({"type": bare(parameter["type"])[:-1]})
        if role in ("out", "inout", "out_text", "out_array", "out_list"):
            step = self._output(parameter, target)
        elif role in ("callback", "handler", "payload"):
            step = self._callback(parameter, c_type)
        elif role == "by_address":
            step = self._number(parameter, target) | {"by_address": True}
        elif c_type in named("structs"):
            step = self._pointer(parameter | {"role": "copied"}, c_type)
        elif role is not None or target in named("structs"):
            step = self._pointer(parameter, target)
        else:
            step = self._number(parameter, c_type)
        if owner := parameter.get("kept_by"):
            step["owner"] = RESULT if owner == "result" else self.places[owner]
        if parameter.get("not_default"):
            step["not_default"] = True
        lengths = [self.places[name] for name in parameter.get("length", ())]
        if step["take"] == "each":
            step["partner"] = lengths.pop()
        if lengths:
            step["lengths"] = tuple(lengths[:1] if role == "out_array" else lengths)
        return {"name": parameter["name"], "place": self.places[parameter["name"]], **step}

    def _take(self, parameter: Row, annotation: str, default: int | None = None) -> None:
        self.inputs.append((parameter["name"], annotation))
        if parameter.get("optional"):
            self.defaults[parameter["name"]] = parameter.get("default", default)

    def _measures(self, parameter: Row, *roles: str) -> bool:
        return any(
            other.get("role") in roles and parameter["name"] in other.get("length", ())
            for other in self.row["params"]
        )

    def _number(self, parameter: Row, c_type: str) -> Row:
        if c_type == "float":
            self._take(parameter, "float")
            return {"take": "float"}
        if c_type == "void*" or is_handle(c_type):
            stream = f"{c_type} | None" if c_type in STREAMS else c_type
            self._take(parameter, "Address | None" if c_type == "void*" else stream)
            return {"take": "address"}
        annotation = "int" if c_type in INTEGERS else enum_annotation(c_type)
        self._take(parameter, annotation, TEXT_BYTES * self._measures(parameter, "out_text"))
        lowest, highest = limits(c_type)
        return {"take": "signed" if lowest else "unsigned", "highest": highest}

    def _output(self, parameter: Row, c_type: str) -> Row:
        role, place = parameter["role"], self.places[parameter["name"]]
        lengths = [self.places[name] for name in parameter.get("length", ())]
        step: Row = {"take": "nothing", "by_address": True}
        if role == "out_text":
            step, output, annotation = {"take": "new_text"}, _gives("char*"), "str"
        elif role == "out_list":
            output = {"give": "list", "count": lengths[0], "kind": Class(c_type[:-1])}
            annotation = f"list[{c_type[:-1]}]"
        elif role == "out_array":
            kind = Class(c_type) if c_type in named("structs") else array_code(c_type)
            step, annotation = {"take": "new_array", "kind": kind}, f"list[{_annotation(c_type)}]"
            output = {"give": "array", "count": lengths[-1], "kind": kind}
        elif c_type in named("structs"):
            step = {"take": "new_struct", "kind": Class(c_type)}
            output, annotation = {"give": "view"}, c_type
        else:
            output, annotation = _gives(c_type), _annotation(c_type)
            if role == "inout":
                step |= self._number(parameter, c_type)
            elif self._measures(parameter, "out_array", "out_list"):
                return step  # The list that it measures has this length.
        self.outputs.append((output | {"place": place}, annotation))
        return step

    def _callback(self, parameter: Row, c_type: str) -> Row:
        role, data = parameter["role"], parameter.get("data")
        if role == "payload":
            self._take(parameter, "Payload | None" if parameter.get("optional") else "Payload")
            return {"take": "nothing"}
        passed = named("typedefs")[c_type]["params"]
        takes_payload = any(bare(one["type"]) == "void*" for one in passed)
        annotation = f"{c_type}[Payload] | int" if takes_payload else f"{c_type} | int"
        self._take(parameter, annotation + " | None" * (role == "handler"))
        step = {"take": role, "kind": tuple(_passed_kind(value_type(one)) for one in passed)}
        return step | ({"partner": self.places[data], "data": data} if data else {})

    def _pointer(self, parameter: Row, target: str) -> Row:
        role = parameter.get("role")
        step: Row = {"take": role}
        if role in ("text", "format"):
            takes = (
                "StrOrBytesPath" if parameter["name"].lower().endswith("path") else "str | bytes"
            )
        elif role == "pointers":
            takes = "Sequence[Memory] | int"
        elif role in ("read_each", "write_each"):
            step = {"take": "each", "access": role.removesuffix("_each")}
            takes = "Sequence[Memory] | int"
        elif role == "numbers":
            step["kind"], takes = array_code(target), "Iterable[Address] | int"
        elif role == "array":
            step, takes = {"take": "structs", "kind": Class(target)}, f"Items[{target}]"
        elif role in (None, "copied"):
            step, takes = {"take": role or "struct", "kind": Class(target)}, target
        else:
            step, takes = {"take": "memory", "access": role}, "Memory"
            if role == "patched":
                step["partner"] = self.places[parameter["patched_if"]]
        self._take(parameter, takes if role == "copied" else f"{takes} | None")
        return step

    def _add_result(self) -> str:
        """Gives the rule by which the function has failed."""
        c_type = value_type({"type": self.row["ret"], "handle": self.row.get("handle")})
        if self.row.get("returns_code"):
            self.outputs = [(_gives("int"), "int")]
            return "missing_code"
        if c_type in ("aclError", "rtError_t"):
            return "nonzero"
        if c_type != "void":
            self.outputs = [(_gives(c_type), _annotation(c_type))]
        return "null_handle" if is_handle(c_type) else "missing_symbol"

    def plan(self) -> Row:
        row, names = self.row, tuple(name for name, _ in self.inputs)
        shown = [
            f"{name}={self.defaults[name]}" if name in self.defaults else name for name in names
        ]
        plan: dict[str, Any] = {
            "name": row["name"],
            "index": self.index,
            "doc": f"{row['name']}({', '.join(shown)})\n--\n\n{row['doc']}",
            "inputs": names,
            "defaults": tuple(self.defaults.values()),
            "steps": sorted(self.steps, key=lambda step: STAGES.get(step["take"], 2)),
            "outputs": [output for output, _ in self.outputs],
            "failure": self.failure,
        }
        plan |= {flag: True for flag in ("quick", "waits") if row.get(flag)}
        if drains := row.get("drains"):
            plan["drain"] = f"{drains}_drained"
        related = {"stream": "stream", "released": row.get("releases"), "drained": drains}
        return plan | {
            key: self.places[name] for key, name in related.items() if name in self.places
        }

    def stub(self) -> str:
        inputs = [
            f"{name}: {annotation}" + (f" = {self.defaults[name]}" if name in self.defaults else "")
            for name, annotation in self.inputs
        ]
        returned = [annotation for _, annotation in self.outputs] or ["None"]
        result = returned[0] if len(returned) == 1 else f"tuple[{', '.join(returned)}]"
        head = f"def {self.row['name']}({', '.join(inputs)}) -> {result}:"
        return f'{head}\n    """{self.row["doc"]}"""'


def _gives(c_type: str) -> Row:
    if c_type in ("float", "char*"):
        return {"give": "float" if c_type == "float" else "text"}
    if c_type.endswith("*") or is_handle(c_type) or is_callback(c_type):
        return {"give": "unsigned"}
    give = {"int32_t": "int32", "int64_t": "int64"}.get(integer_type(c_type), "unsigned")
    return {"give": give} | ({"kind": Class(c_type)} if c_type in named("enums") else {})


def _annotation(c_type: str) -> str:
    if c_type == "char*":
        return "str | None"
    is_named = c_type in named("enums") or c_type in named("structs") or is_handle(c_type)
    return c_type if is_named or c_type == "float" else "int"


def _passed_kind(c_type: str) -> str:
    """How a callback's argument reaches Python."""
    if c_type in named("enums"):
        return Class(c_type)
    return {"void*": "payload", "char*": "text"}.get(c_type) or array_code(c_type)


def _module(module: str) -> dict[str, str]:
    every = enumerate(rows("functions"))
    bindings = [Binding(index, row) for index, row in every if module_of(row["name"]) == module]
    types = list(definitions(module))
    names = types + [binding.row["name"] for binding in bindings]
    plans = "\n".join(f"    {binding.plan()}," for binding in bindings)
    stub = [STUB_PREAMBLE, f"from ascendrt._raw.generated_{module} import ("]
    stub += [*(f"    {name} as {name}," for name in types), ")", f"__all__ = {names}"]
    stub += [binding.stub() for binding in bindings]
    return {
        f"package/{module}.py": MODULE.format(module=module, types=types, plans=plans),
        f"package/{module}.pyi": "\n".join([*stub, ""]),
    }


def files() -> dict[str, str]:
    return _module("acl") | _module("rt")
