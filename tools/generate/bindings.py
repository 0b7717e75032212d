"""The functions of ascendrt.acl and ascendrt.rt: their Cython source and their stubs."""

from __future__ import annotations

from tools.generate.interface import (
    INTEGERS,
    Row,
    bare,
    enum_annotation,
    integer_type,
    is_handle,
    limits,
    named,
    rows_of,
)
from tools.generate.python_types import definitions

# The room for a returned string: ACL_PKG_VERSION_MAX_SIZE, which no chip's name reaches.
TEXT_BYTES = 128
ACCESS = {"read": "m.READ", "write": "m.WRITE", "value": "m.VALUE"}
STREAMS = ("aclrtStream", "rtStream_t")
PREAMBLE = '''"""The {module}* C functions and types under their own names.

Out-parameters are returned, and a failure raises AscendError. No context is bound for you.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t

from ascendrt._raw cimport marshal as m
from ascendrt._runtime.base cimport note_caller, raise_findings

from ascendrt._raw import generated_{module} as _generated_{module}, keepalive as _keepalive_module

cdef object types = _generated_{module}
cdef object keepalive = _keepalive_module
cdef dict busy_streams = keepalive.busy_streams
cdef object tickets = keepalive.tickets
'''
STUB_PREAMBLE = """# Generated from the interface table.

from collections.abc import Sequence

from _typeshed import StrOrBytesPath

from ascendrt._raw.structs import Address, Items, Memory, Payload
"""


class Binding:
    """One function. In its body, c_NAME is the C value of NAME and NAME_view keeps it valid."""

    def __init__(self, row: Row) -> None:
        self.row = row
        self.name: str = row["name"]
        self.inputs: list[tuple[str, str, str | None]] = []  # name, annotation, default
        self.results: list[tuple[str, str]] = []  # expression, annotation
        self.arguments: list[tuple[str, str]] = []  # C type, expression
        self.numbers: list[str] = []  # converted first: the lengths of memory are among them
        self.before: list[str] = []
        self.on_failure: list[str] = []
        self.after: list[str] = []
        for parameter in row["params"]:
            self._add(parameter)
        self._add_lifetimes()

    def _add(self, parameter: Row) -> None:
        role, c_type = parameter.get("role"), parameter.get("handle") or bare(parameter["type"])
        if role in ("out", "inout"):
            self._add_output(parameter, parameter.get("handle") or c_type[:-1])
        elif role == "out_text":
            self._add_text_output(parameter)
        elif role in ("callback", "payload"):
            self._add_callback(parameter, c_type)
        elif role is not None or c_type[:-1] in named("structs"):
            self._add_pointer(parameter, c_type[:-1])
        else:
            self._add_number(parameter, c_type)
            self.arguments.append((_c_type(c_type), f"c_{parameter['name']}"))

    def _take(self, parameter: Row, annotation: str, default: str = "None") -> None:
        optional = parameter.get("optional")
        self.inputs.append((parameter["name"], annotation, default if optional else None))

    def _add_number(self, parameter: Row, c_type: str) -> None:
        name = parameter["name"]
        if c_type == "float":
            self._take(parameter, "float")
            value = name
        elif c_type == "void*" or is_handle(c_type):
            stream = f"{c_type} | None" if c_type in STREAMS else c_type
            self._take(parameter, "Address | None" if c_type == "void*" else stream)
            value = f'm.address({name}, "{name}")'
        else:
            annotation = "int" if c_type in INTEGERS else enum_annotation(c_type)
            self._take(parameter, annotation, str(TEXT_BYTES) if name == "maxLen" else "0")
            lowest, highest = limits(c_type)
            convert = "m.signed_number" if lowest else "m.unsigned_number"
            value = f'{convert}({name}, "{name}", {highest}{"LL" if lowest else "ULL"})'
        self.numbers.append(f"cdef {_c_type(c_type)} c_{name} = <{_c_type(c_type)}>{value}")
        if parameter.get("not_default"):
            self.before.append(f"m.refuse_default_stream(c_{name})")

    def _add_output(self, parameter: Row, c_type: str) -> None:
        name = parameter["name"]
        if c_type in named("structs"):
            self.before.append(f"cdef m.Block {name} = types.{c_type}()")
            self.arguments.append(("void*", f"{name}.start"))
            self.results.append((name, c_type))
            return
        if parameter["role"] == "inout":
            self._add_number(parameter, c_type)
        else:
            self.numbers.append(f"cdef {_c_type(c_type)} c_{name} = 0")
        self.arguments.append(("void*", f"&c_{name}"))
        if c_type in named("enums"):
            self.results.append((f"m.member(types.{c_type}, c_{name})", c_type))
        else:
            self.results.append((f"c_{name}", _annotation(c_type)))

    def _add_text_output(self, parameter: Row) -> None:
        name = parameter["name"]
        self.before += [f"cdef char c_{name}[{TEXT_BYTES}]", f"c_{name}[0] = 0"]
        for length in parameter.get("length", ()):
            self.before.append(f"c_{length} = min(c_{length}, {TEXT_BYTES}U)")
        self.arguments.append(("void*", f"c_{name}"))
        self.results.append((f"m.decoded(c_{name})", "str"))

    def _add_callback(self, parameter: Row, c_type: str) -> None:
        name = parameter["name"]
        self.numbers.append(f"cdef size_t c_{name} = 0")
        self.arguments.append(("size_t", f"c_{name}"))
        if parameter["role"] == "payload":
            self._take(parameter, "Payload | None" if parameter.get("optional") else "Payload")
            return
        self._take(parameter, f"{c_type}[Payload] | int")
        data = parameter["data"]
        self.before.append(f"token = m.callback({name}, {data}, c_stream, &c_{name}, &c_{data})")
        self.on_failure.append("keepalive.forget_callback(token)")

    def _add_pointer(self, parameter: Row, target: str) -> None:
        name, role = parameter["name"], parameter.get("role")
        common = f'{name}, "{name}", &c_{name}'
        if role == "text":
            takes = "StrOrBytesPath" if name.endswith("Path") else "str | bytes"
            view = f"m.text({common})"
        elif role == "pointers":
            takes, view = "Sequence[Memory] | int", f"m.pointers({common})"
        elif role == "array":
            takes = f"Items[{target}]"
            view = f"m.structs({common}, types.{target}, {_length(parameter)})"
        elif role is None:
            takes, view = target, f"m.one_struct({common}, types.{target})"
        else:
            access = ACCESS.get(role) or f"m.PATCH if c_{parameter['patched_if']} else m.READ"
            takes, view = "Memory", f"m.memory({common}, {access}, {_length(parameter)})"
        self._take(parameter, f"{takes} | None")
        self.numbers.append(f"cdef size_t c_{name} = 0")
        self.before.append(f"{name}_view = {view}")
        self.arguments.append(("size_t", f"c_{name}"))

    def _add_lifetimes(self) -> None:
        for parameter in self.row["params"]:
            name, owner = parameter["name"], parameter.get("kept_by")
            if owner is None:
                continue
            if is_handle(bare(parameter["type"])):
                self.after.append(f"{name}_view = keepalive.kept_by(c_{name})")
            keep = "keep_for_stream" if owner == "stream" else "keep"
            self.after += [f"if {name}_view is not None:"]
            self.after += [f"    keepalive.{keep}(c_{owner}, {name}_view)"]
        if released := self.row.get("releases"):
            self.before.append(f"taken = keepalive.take(c_{released})")
            self.on_failure.append(f"keepalive.put_back(c_{released}, taken)")
        if drained := self.row.get("drains"):
            handle = "" if drained == "device" else f"c_{drained}, "
            self.before.append("ticket = next(tickets) if busy_streams else None")
            self.after += ["if ticket is not None:"]
            self.after += [f"    keepalive.{drained}_drained({handle}ticket)"]

    def _outcome(self) -> tuple[str, str, str, tuple[str, str] | None]:
        """The result's C type, when it is a failure, the code to raise, and what it returns."""
        c_type = bare(self.row["ret"])
        if self.row.get("returns_code"):
            return "int", "c_result == m.kMissingSymbol", "c_result", ("c_result", "int")
        if c_type in ("aclError", "rtError_t"):
            return "int", "c_result != 0", "c_result", None
        missing = f'not c_result and not m.has_symbol("{self.name}")'
        if c_type == "char*":
            return "const char*", missing, "m.kMissingSymbol", ("m.decoded(c_result)", "str | None")
        returned = ("c_result", _annotation(c_type))
        if is_handle(c_type):
            return "void*", "not c_result", f'm.null_code("{self.name}")', returned
        return _c_type(c_type), missing, "m.kMissingSymbol", returned

    def _returned(self) -> list[tuple[str, str]]:
        direct = self._outcome()[3]
        return self.results if direct is None else [direct]

    def declaration(self) -> str:
        types = ", ".join(c_type for c_type, _ in self.arguments)
        entry = f"ascendrt::raw_call<&ascendrt::Api::{self.name}>"
        return f'    {self._outcome()[0]} call_{self.name} "{entry}"({types})'

    def definition(self) -> str:
        c_type, failed, code, _ = self._outcome()
        names = [name if value is None else f"{name}={value}" for name, _, value in self.inputs]
        cast = "<size_t>" if c_type == "void*" else ""
        call = f"c_result = {cast}call_{self.name}({', '.join(v for _, v in self.arguments)})"
        signature = f"{self.name}({', '.join(names)})\\n--\\n\\n"
        body = [f'"""{signature}{self.row["doc"]}"""']
        body += [f"cdef {'size_t' if cast else c_type} c_result", *self.numbers, "m.load()"]
        body += self.before
        body += [call] if self.row.get("quick") else ["note_caller()", "with nogil:", f"    {call}"]
        body += [f"if {failed}:", *(f"    {line}" for line in self.on_failure)]
        body += [f'    m.fail("{self.name}", {code})', *self.after]
        if self.row.get("waits"):
            body.append("raise_findings()")
        if returned := self._returned():
            body.append(f"return {', '.join(expression for expression, _ in returned)}")
        head = f"@cython.binding(False)\ndef {self.name}({', '.join(names)}):"
        return "\n    ".join([head, *body])

    def stub(self) -> str:
        inputs = [
            f"{name}: {annotation}{'' if default is None else f' = {default}'}"
            for name, annotation, default in self.inputs
        ]
        returned = [annotation for _, annotation in self._returned()] or ["None"]
        result = returned[0] if len(returned) == 1 else f"tuple[{', '.join(returned)}]"
        return f'def {self.name}({", ".join(inputs)}) -> {result}:\n    """{self.row["doc"]}"""'


def _c_type(c_type: str) -> str:
    if c_type == "void*" or is_handle(c_type):
        return "size_t"
    return c_type if c_type == "float" else integer_type(c_type)


def _annotation(c_type: str) -> str:
    return c_type if c_type == "float" or is_handle(c_type) else "int"


def _length(parameter: Row) -> str:
    """One name is the length itself, two are a sum, and three are pitch, width and height."""
    names = [f"c_{name}" for name in parameter.get("length", ())]
    if len(names) < 2:
        return "".join(names) or "0"
    if len(names) == 2:
        names.append("2")  # two rows: a pitch and a width
    return f"m.extent({', '.join(names)})"


def _module(module: str) -> dict[str, str]:
    bindings = [Binding(row) for row in rows_of(module, "functions")]
    types = list(definitions(module))
    functions = [binding.name for binding in bindings]
    source = [PREAMBLE.format(module=module)]
    # The names are in one string, because a list of hundreds takes seconds to compile.
    source += [f'__all__ = "{" ".join(types)}".split()']
    source += ["globals().update({name: getattr(types, name) for name in __all__})"]
    source += [f'__all__ += "{" ".join(functions)}".split()']
    source += ['cdef extern from "driver/raw_call.h" nogil:']
    source += [binding.declaration() for binding in bindings]
    source += [binding.definition() for binding in bindings]
    stub = [STUB_PREAMBLE, f"from ascendrt._raw.generated_{module} import ("]
    stub += [*(f"    {name} as {name}," for name in types), ")", f"__all__ = {types + functions}"]
    stub += [binding.stub() for binding in bindings]
    return {
        f"cython/{module}.pyx": "\n".join([*source, ""]),
        f"package/{module}.pyi": "\n".join([*stub, ""]),
    }


def files() -> dict[str, str]:
    return _module("acl") | _module("rt")
