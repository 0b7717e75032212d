"""Decides what goes into a binary, in the same way for both targets."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ascendrt._compile import diagnostics
from ascendrt._compile.cache import Inputs
from ascendrt._compile.host import host_code
from ascendrt._compile.metadata import KernelInfo, Metadata
from ascendrt._compile.request import Request, Source
from ascendrt._compile.source import selections
from ascendrt._compile.source.kernels import (
    KEY_MARK,
    Kernel,
    by_name,
    find_kernels,
    keys_tested,
)
from ascendrt._compile.source.tiling import Tiling, read_header
from ascendrt._compile.source.tokens import Token, canonical, from_python, quote, spell, to_python
from ascendrt._compile.source.unit import Unit, define_lines
from ascendrt._compile.tools import INCLUDE_DIR, ToolError

# Preprocesses a source that follows a preamble.
Scanner = Callable[[Request, Source, str], Unit]

# The vendor's headers for what the host device lacks. Kernels often include them without need.
LIBRARY_HEADER = re.compile(
    r"(lib|ascendc|adv_api|basic_api|tiling|utils/(std|base|debug)|c_api|simt_api|impl|interface)/"
    r"|(inner_interface|dav_\w+)/|kernel_(operator|struct|cube|utils|tensor|tpipe)_"
)
# The vendor's operator build gives each DTYPE_X a twin, ORIG_DTYPE_X, for use in #if.
_DATA_TYPES = {
    "float": ("DT_FLOAT", 0),
    "half": ("DT_FLOAT16", 1),
    "int8_t": ("DT_INT8", 2),
    "int32_t": ("DT_INT32", 3),
    "uint8_t": ("DT_UINT8", 4),
    "int16_t": ("DT_INT16", 6),
    "uint16_t": ("DT_UINT16", 7),
    "uint32_t": ("DT_UINT32", 8),
    "int64_t": ("DT_INT64", 9),
    "uint64_t": ("DT_UINT64", 10),
    "double": ("DT_DOUBLE", 11),
    "bool": ("DT_BOOL", 12),
    "bfloat16_t": ("DT_BF16", 27),
    # Kernels test for these too, and an unknown name in an #if would count as DT_FLOAT.
    "complex64": ("DT_COMPLEX64", 16),
    "int4b_t": ("DT_INT4", 29),
    "complex32": ("DT_COMPLEX32", 33),
    "hifloat8_t": ("DT_HIFLOAT8", 34),
    "fp8_e5m2_t": ("DT_FLOAT8_E5M2", 35),
    "fp8_e4m3fn_t": ("DT_FLOAT8_E4M3FN", 36),
    "fp8_e8m0_t": ("DT_FLOAT8_E8M0", 37),
    "fp4x2_e2m1_t": ("DT_FLOAT4_E2M1", 40),
    "fp4x2_e1m2_t": ("DT_FLOAT4_E1M2", 41),
}


@dataclass(frozen=True)
class Instance:
    """A kernel with its template arguments and tiling key settled."""

    kernel: Kernel
    info: KernelInfo
    arguments: str = ""


class Built(NamedTuple):
    image: bytes
    described: Metadata
    inputs: Inputs
    # The compiler's warnings that the user must see, also when the binary comes from the cache.
    warnings: list[str]


def _preamble(request: Request) -> str:
    defines = list(request.defines)
    twins = [
        (f"ORIG_{name}", str(_DATA_TYPES[value][1]))
        for name, value in defines
        if name.startswith("DTYPE_") and value in _DATA_TYPES
    ]
    if any(name.startswith(("DTYPE_", "ORIG_DTYPE_")) for name, _ in defines):
        defines = [*((name, str(code)) for name, code in _DATA_TYPES.values()), *twins, *defines]
    if request.tiling_key is not None:
        defines.append(("TILING_KEY_VAR", f"{request.tiling_key}UL"))
    return define_lines(defines)


def _selection(unit: Unit, kernel: str) -> selections.Selection:
    _, bracket, rest = kernel.partition("<")
    if not bracket:
        return selections.Selection()
    types = {name: number for name, (_, number) in _DATA_TYPES.items()}
    return selections.select(unit, from_python(bracket + rest), types)


class Plan:
    def __init__(self, request: Request, scan: Scanner) -> None:
        self.request = request
        self.preamble = _preamble(request)
        self._units = []
        classes = None
        if request.tiling:
            macros = quote(str(INCLUDE_DIR / "register/tilingdata_base.h"))
            self._units.append(scan(request, request.tiling, f"{self.preamble}#include {macros}"))
            structs, classes = read_header(self._units[0])
            self.preamble = structs + self.preamble
        unit = scan(request, request.source, self.preamble)
        if classes and classes.is_mirrored_in(unit):
            self.preamble = _preamble(request)
            unit = scan(request, request.source, self.preamble)
        self.unit = unit
        self._units.append(unit)
        if advice := diagnostics.missing_dtypes(n for n in unit.undefined if n.startswith("ORIG_")):
            raise ToolError(advice)
        self._selection = _selection(unit, request.kernel or "")
        self.tiling = Tiling(unit, classes, self._selection.struct)
        self.kernels = [
            replace(kernel, selected_task=self._selection.task)
            for kernel in find_kernels(unit.declarations, unit.scope, request.core)
        ]
        self._instantiated: dict[tuple[str, ...], list[str]] = {}
        for kernel in (kernel for kernel in self.kernels if kernel.is_instance):
            self._instantiated.setdefault(kernel.path, []).append(kernel.arguments)

    @classmethod
    def of(cls, request: Request, scan: Scanner) -> Plan:
        """The plan for the core type that all the kernels state, if they do."""
        plan = cls(request, scan)
        stated = {kernel.placement(request.core)[0] for kernel in plan.kernels if kernel.body}
        if len(stated) != 1 or request.core in stated:
            return plan
        return cls(replace(request, core=stated.pop()), scan)

    def inputs(self) -> Inputs:
        found = Inputs({}, set(), set())
        for unit in self._units:
            unit.add_inputs(found)
        return found

    def warnings(self, later_messages: str = "") -> list[str]:
        """What changes the program's meaning, from preprocessing and from `later_messages`."""
        sources = [*filter(None, [self.request.tiling]), self.request.source]
        found = [
            warning
            for unit in self._units
            for messages in (unit.messages, later_messages)
            for warning in diagnostics.changes_of_meaning(messages, sources, is_own=unit.is_own)
        ]
        if self._selection.is_left_out:
            found.append(
                f"ASCENDC_TPL_SEL does not list {self.request.kernel}, so the vendor's build of "
                "the operator has no such kernel"
            )
        return list(dict.fromkeys(found))

    def missing_includes(self) -> str:
        return "".join(self.unit.missing.values())

    def lacks_includes(self) -> bool:
        return not all(map(LIBRARY_HEADER.match, self.unit.missing))

    def has_host_code(self) -> bool:
        return any(map(host_code.is_launcher, self.unit.declarations))

    def keys(self, kernel: Kernel) -> tuple[tuple[int, ...] | None, bool]:
        """The keys that `kernel` may test for, and whether it does so only in its own body."""
        if KEY_MARK in self.unit.undefined:
            return (), False
        shared = self._shared_key_tests
        return keys_tested([*shared, *kernel.body], kernel.scope), not shared

    @cached_property
    def _shared_key_tests(self) -> list[Token]:
        """The tokens of each declaration that tests the tiling key and is no kernel."""
        kernels = {id(kernel.declaration) for kernel in self.kernels}
        return [
            token
            for part in self.unit.declarations
            if id(part) not in kernels and any(token.text == KEY_MARK for token in part.tokens)
            for token in part.tokens
        ]

    def contents(self, key_limit: int | None) -> tuple[list[Instance], list[KernelInfo]]:
        """What to build now, and what can be built only for template arguments or a key.

        A kernel that tests for up to `key_limit` keys (None: any number) is built for each.
        """
        named, core = by_name(self.kernels), self.request.core
        if self.request.kernel is not None:
            name, bracket, rest = self.request.kernel.partition("<")
            arguments = from_python(bracket + rest)
            if name not in named:
                raise ToolError(f"with these settings it has no kernel {name}")
            info = named[name].describe(name, core, arguments, self.request.tiling_key)
            return [Instance(named[name], info, arguments)], []
        built, deferred = [], []
        for name, kernel in named.items():
            keys, is_local = self.keys(kernel)
            info = kernel.describe(name, core)
            template = kernel.declaration.template
            if keys is None and not template:
                built.append(Instance(kernel, info))
                continue
            written = to_python(", ".join(map(spell, template))) if template else None
            deferred.append(
                replace(info, symbol=None, parameters=None, template=written, tiling_keys=keys)
            )
            if keys is None:
                built += self._explicit_instances(name, kernel)
            elif not template and is_local and (key_limit is None or len(keys) <= key_limit):
                built += [Instance(kernel, kernel.describe(name, core, key=key)) for key in keys]
        return built, deferred

    def require_kernels(self) -> None:
        """For after compiling, since a syntax error can hide a kernel."""
        if not by_name(self.kernels):
            wanted = 'extern "C"' if self.request.core == "aicpu" else "__global__"
            raise ToolError(f"{self.missing_includes()}it defines no kernel (no {wanted} function)")

    def _explicit_instances(self, name: str, template: Kernel) -> Iterator[Instance]:
        written = self._instantiated.get(template.path, ())
        for arguments in dict.fromkeys(map(canonical, filter(None, written))):
            yield Instance(
                template, template.describe(name, self.request.core, arguments), arguments
            )
