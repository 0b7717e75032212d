"""What an operator's host program says of it, and the calls that the program answers.

The program's side is csrc/ascendc/include/op_host/program.h.
"""

from __future__ import annotations

import json
import re
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from ascendrt._errors import AscendError

if TYPE_CHECKING:
    from ascendrt._runtime.properties import DeviceProperties

# The vendor's number for each element type, with NumPy's name and the kernel's.
TYPES = {
    0: ("float32", "float"),
    1: ("float16", "half"),
    2: ("int8", "int8_t"),
    3: ("int32", "int32_t"),
    4: ("uint8", "uint8_t"),
    6: ("int16", "int16_t"),
    7: ("uint16", "uint16_t"),
    8: ("uint32", "uint32_t"),
    9: ("int64", "int64_t"),
    10: ("uint64", "uint64_t"),
    11: ("float64", "double"),
    12: ("bool", "bool"),
    27: ("bfloat16", "bfloat16_t"),
}
UNDEFINED, ND = 28, 2
# The formats that kernels compare their FORMAT_ macros with.
_FORMATS = {"NCHW": 0, "NHWC": 1, "ND": ND, "NC1HWC0": 3, "FRACTAL_Z": 4, "NC1HWC0_C04": 12}
_FORMATS |= {"FRACTAL_Z_C04": 13, "HWCN": 16, "NDHWC": 27, "FRACTAL_ZZ": 28, "FRACTAL_NZ": 29}
_FORMATS |= {"NCDHW": 30, "DHWCN": 31, "NDC1HWC0": 32, "FRACTAL_Z_3D": 33, "NCL": 47}
_ATTRIBUTE_TYPES = {"Bool": "?", "Int": "q", "Float": "f"}
_TIME_LIMIT = 60
_Value = TypeVar("_Value")


class TilingError(AscendError, ValueError):
    """An operator's own host code refused a call, or failed."""


class Tensor(NamedTuple):
    """A tensor as host code sees it."""

    type: int
    shape: tuple[int, ...]
    format: int = ND
    data: bytes = b""


# For each declared input or output: no tensor, one, or a list's.
Tensors = Sequence[Sequence[Tensor]]


class Parameter(NamedTuple):
    name: str
    optional: bool
    is_list: bool
    # Entry i of every parameter's types is one combination, unless `any_combination`.
    types: list[int]
    formats: list[int]
    any_combination: bool
    # Whether host code reads its values.
    is_read: bool
    # What an output starts as, for each combination; empty if it is not filled.
    initial: list[float]
    type_from: str
    shape_from: str


class Attribute(NamedTuple):
    name: str
    kind: str
    required: bool
    default: Any

    def encode(self, value: object) -> str:
        """The program's words for `value`: a list's length or -1, and the bytes."""
        element, is_list = self.kind.removeprefix("List"), self.kind.startswith("List")
        if self.kind == "String" and isinstance(value, str):
            return f"-1 x{value.encode().hex()}00"
        if element.startswith("List"):
            raise NotImplementedError(f"attribute {self.name}: lists of lists are not supported")
        array = np.asarray(value)
        kinds = {"Bool": "b", "Int": "iu", "Float": "iuf"}.get(element, "")
        if array.ndim != is_list or (array.size and array.dtype.kind not in kinds):
            raise TypeError(f"attribute {self.name} is declared as {self.kind}, and is {value!r}")
        data = np.array(array.tolist(), _ATTRIBUTE_TYPES[element]).tobytes()
        return f"{array.size if is_list else -1} x{data.hex()}"


def _attribute(name: str, kind: str, required: bool, default: Any) -> Attribute:
    """A float's default gets its shortest spelling, which is how its author wrote it."""
    is_float = isinstance(default, float)
    return Attribute(name, kind, required, float(str(np.float32(default))) if is_float else default)


def type_name(number: int) -> str:
    return TYPES[number][0] if number in TYPES else f"type {number}"


def ask(program: Path, words: str, what: str, gaps: Sequence[str] = ()) -> Any:
    """The program's answer. Host code runs in a process of its own, where a crash harms nothing."""
    try:
        done = subprocess.run(
            [program], input=words.encode(), capture_output=True, timeout=_TIME_LIMIT, check=False
        )
    except subprocess.TimeoutExpired:
        raise TilingError(f"{what} did not finish in {_TIME_LIMIT} seconds") from None
    log = list(dict.fromkeys(done.stderr.decode(errors="replace").strip().splitlines()))
    if done.returncode < 0:
        lines = [f"{what} crashed: {signal.strsignal(-done.returncode)}", *log]
        lacks = ["It may have needed one of these:", *gaps] if gaps else []
        raise TilingError("\n".join([*lines, *lacks]))
    if done.returncode or not done.stdout:
        raise TilingError(
            "\n".join([f"{what} failed{':' if log else ', and logged no error'}", *log])
        )
    return json.loads(done.stdout.splitlines()[-1])


def describe(program: Path, gaps: Sequence[str] = ()) -> Any:
    return ask(program, "describe", "the registration of the operator", gaps)


def _family(chip: str) -> str:
    """The name by which a definition knows the chip: Ascend910B3 is an ascend910b."""
    match = re.match(r"ascend(910_9\d|\d+[a-z]?)", chip.lower())
    return match[0] if match else chip.lower()


class Definition:
    """One operator of a program, as it is on one chip."""

    def __init__(
        self, program: Path, gaps: Sequence[str], said: Any, name: str, device: DeviceProperties
    ) -> None:
        self.name, self._program, self.gaps, self._device = name, program, gaps, device
        self._fields, self._structs = said["fields"], said["structs"]
        own = said["operators"][name]
        # The 910_93 has the cores of the 910B.
        chips = [_family(device.name), "ascend910b", "ascend910_93"]
        config = next((own["chips"][chip] for chip in chips if chip in own["chips"]), None)
        if config is None:
            raise ValueError(
                f"{name} is not defined for the {device.name}, only for: {', '.join(own['chips'])}"
            )
        self.inputs, self.outputs = (
            list(
                {row[0]: Parameter(*row) for row in (*own["common"][side], *config[side])}.values()
            )
            for side in ("inputs", "outputs")
        )
        for index in own["read_inputs"]:
            self.inputs[index] = self.inputs[index]._replace(is_read=True)
        self.attributes = [_attribute(*row) for row in own["attributes"]]
        self.infers_shapes: bool = own["infers_shapes"]
        snake = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()
        self.file: str = config.get("opFile.value", snake)
        self.entry: str = config.get("opInterface.value", snake)

    def combination(self, inputs: Tensors, outputs: Tensors) -> int:
        """The first declared combination of types that the tensors fit, preferably in format ND."""
        given = [
            (parameter, tensor.type)
            for parameter, tensors in zip(
                self.inputs + self.outputs, (*inputs, *outputs), strict=True
            )
            for tensor in tensors
            if tensor.type != UNDEFINED and parameter.types
        ]
        count = max((len(p.types) for p in self.inputs + self.outputs), default=0)
        fitting = [
            index
            for index in range(count or 1)
            if all(
                t in (p.types if p.any_combination else [pick(p.types, index)]) for p, t in given
            )
        ]
        if not fitting:
            shown = {p.name: p for p, _ in given}.values()
            known = (", ".join(type_name(pick(p.types, i)) for p in shown) for i in range(count))
            found = ", ".join(dict.fromkeys(f"{p.name}: {type_name(t)}" for p, t in given))
            raise TypeError(
                f"{self.name} does not take {found}; it takes ({'), ('.join(dict.fromkeys(known))})"
            )
        return min(fitting, key=lambda i: sum(pick(p.formats or [ND], i) != ND for p, _ in given))

    def macros(self, given: Tensors, combination: int) -> dict[str, object]:
        """The kernel's macros for these inputs and outputs."""
        macros: dict[str, object] = {f"FORMAT_{name}": code for name, code in _FORMATS.items()}
        for parameter, tensors in zip(self.inputs + self.outputs, given, strict=True):
            number = tensors[0].type if tensors else pick(parameter.types or [0], combination)
            name = parameter.name.upper()
            macros[f"DTYPE_{name}"] = TYPES.get(number, TYPES[2])[1]
            macros[f"FORMAT_{name}"] = pick(parameter.formats or [ND], combination)
        return macros

    def encode_attributes(self, given: Mapping[str, object]) -> str:
        names = [attribute.name for attribute in self.attributes]
        if unknown := [name for name in given if name not in names]:
            raise TypeError(
                f"{self.name} has no input or attribute {unknown[0]}; its attributes are: "
                f"{', '.join(names) or 'none'}"
            )
        words = [str(len(names))]
        for attribute in self.attributes:
            value = given.get(attribute.name, attribute.default)
            if value is None and attribute.required:
                raise TypeError(f"{self.name} needs the attribute {attribute.name}")
            if value is None:
                value = {"Bool": False, "Int": 0, "Float": 0, "String": ""}.get(attribute.kind, [])
            words.append(attribute.encode(value))
        return " ".join(words)

    def run(self, command: str, inputs: Tensors, outputs: Tensors, attributes: str) -> Any:
        """Run the shape and type inference ("infer"), or the tiling function ("tile")."""
        device = self._device
        words = [command, self.name, device.name, device.cube_cores, device.vector_cores]
        words += [device.ub_bytes, device.l2_bytes, device.total_memory]
        words += [*_words(inputs), *_words(outputs), attributes]
        what = f"the {'tiling function' if command == 'tile' else 'shape inference'} of {self.name}"
        return ask(self._program, " ".join(map(str, words)), what, self.gaps)

    def tiling_header(self) -> str | None:
        """The BEGIN_TILING_DATA_DEF structs registered for it, as the kernel needs them."""
        pattern = re.compile(rf"{self.name}(_\d+)?")
        registered = {op: struct for op, struct in self._structs.items() if pattern.fullmatch(op)}
        written: dict[str, str] = {}

        def write(struct: str) -> None:
            fields = {row[2]: row for row in self._fields if row[0] == struct}
            lines = [f"BEGIN_TILING_DATA_DEF({struct})"]
            for _, qualified, name, length in fields.values():
                type_ = qualified.rpartition("::")[2]
                if length < 0:
                    write(type_)
                    lines.append(f"TILING_DATA_FIELD_DEF_STRUCT({type_}, {name});")
                elif length:
                    lines.append(f"TILING_DATA_FIELD_DEF_ARR({type_}, {length}, {name});")
                else:
                    lines.append(f"TILING_DATA_FIELD_DEF({type_}, {name});")
            if fields:
                written.setdefault(struct, "\n".join([*lines, "END_TILING_DATA_DEF;\n"]))

        for struct in registered.values():
            write(struct)
        ends = [
            f"REGISTER_TILING_DATA_CLASS({op}, {s})\n"
            for op, s in registered.items()
            if s in written
        ]
        return "".join([*written.values(), *ends]) or None


def pick(values: Sequence[_Value], combination: int) -> _Value:
    """A parameter's type, format or first value in a combination. A shorter list repeats."""
    return values[combination % len(values)]


def _words(side: Tensors) -> Iterator[object]:
    yield len(side)
    for tensors in side:
        yield len(tensors)
        for tensor in tensors:
            yield from (tensor.type, tensor.format, len(tensor.shape), *tensor.shape)
            yield f"x{tensor.data.hex()}"
