"""Builds an NPU object with CANN's ccec and ld.lld. Not yet run against the real tools."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ascendrt._compile import metadata, tools
from ascendrt._compile.elf import Elf, FormatError
from ascendrt._compile.metadata import KernelInfo, Metadata
from ascendrt._compile.plan import Instance, Plan
from ascendrt._compile.request import Request, Source
from ascendrt._compile.source.tokens import BYTES, quote, to_python
from ascendrt._compile.source.unit import Unit, early_defines, search_flags, write_main
from ascendrt._compile.tools import ToolError, Toolkit
from ascendrt._errors import NotSupportedError

_ARCHITECTURES = {"Ascend910B": "dav-c220", "Ascend910_93": "dav-c220", "Ascend950": "dav-c310"}
_SUFFIXES = {"vector": ("vec", "_mix_aiv"), "cube": ("cube", "_mix_aic")}
_FLAGS = shlex.split(
    "-xcce -O2 -std=gnu++17 --cce-aicore-only -mllvm -cce-aicore-addr-transform "
    "-mllvm -cce-aicore-record-overflow=false -mllvm -cce-aicore-function-stack-size=16000"
)


def _header(name: str) -> str:
    return f"#include {quote(str(tools.INCLUDE_DIR / 'ascendrt' / name))}\n"


class _Builder:
    def __init__(self, toolkit: Toolkit, chip: str, work: Path) -> None:
        self._toolkit, self._work = toolkit, work
        known = (arch for prefix, arch in _ARCHITECTURES.items() if chip.startswith(prefix))
        self._architecture = next(known, "")
        if not self._architecture:
            raise NotSupportedError(
                f"compile knows the chips {', '.join(_ARCHITECTURES)}, not {chip}; build the "
                "kernel with the vendor's tools and give it to Device.load"
            )

    def _command(self, request: Request, source: Source, core: str) -> list[str]:
        architecture = f"--cce-aicore-arch={self._architecture}-{_SUFFIXES[core][0]}"
        command = [self._toolkit.compiler, *_FLAGS, architecture, *early_defines(request.defines)]
        command.append("--cce-auto-sync" if request.auto_sync else "--cce-auto-sync=off")
        if request.debug:
            command.append("-g")
        command += request.options
        command += search_flags(source, request.include_dirs)
        if headers := self._toolkit.headers:
            command += [
                f"-I{folder}" for folder in (headers, headers / "interface", headers / "impl")
            ]
        return command

    def _main(self, preamble: str, source: Source) -> Path:
        start = '#include "kernel_operator.h"\n' + _header("tiling.h")
        return write_main(tools.scratch(self._work, ".cpp"), start + preamble, source)

    def scan(self, request: Request, source: Source, preamble: str) -> Unit:
        main = self._main(_header("markers.h") + preamble, source)
        # ccec's own headers are system headers, and the library's lie beside tikcfw or in asc.
        headers = self._toolkit.headers
        own = [headers.parent, headers.resolve().parent.parent / "asc"] if headers else []
        return Unit(self._command(request, source, request.core), main, [tools.INCLUDE_DIR, *own])

    def objects(self, plan: Plan, built: Sequence[Instance], ending: str) -> Iterator[Path]:
        """One object for each core type that the kernels run on."""
        request = plan.request
        cores = {core for instance in built for core in _cores(instance)} or {request.core}
        source = replace(request.source, content=request.source.content + ending.encode(BYTES))
        for core in sorted(cores):
            # Every kernel is in every object, so each needs another name in all but one.
            names = {k.name: f"{k.name}_on_{core}" for k in plan.kernels if len(cores) > 1}
            for instance in built:
                if core in _cores(instance):
                    names[instance.kernel.name] = (
                        _name(instance) + _SUFFIXES[core][1] * instance.info.mixed
                    )
            lines = [f"#define {old} {new}\n" for old, new in names.items() if old != new]
            main = self._main(plan.preamble + _tiling_macro(plan, built) + "".join(lines), source)
            output = main.with_suffix(".o")
            command = [*self._command(request, source, core), *plan.unit.placeholder_flags]
            tools.run([*command, "-c", main, "-o", output])
            yield output

    def link(self, plan: Plan, built: Sequence[Instance], ending: str = "") -> bytes:
        output = tools.scratch(self._work, ".out")
        command = [self._toolkit.linker, "-m", "aicorelinux", "-Ttext=0"]
        tools.run([*command, *self.objects(plan, built, ending), "-static", "-o", output])
        return output.read_bytes()


def _cores(instance: Instance) -> tuple[str, ...]:
    info = instance.info
    uses_both = info.mixed and not re.search(r"(_|,)0", instance.kernel.task(info.tiling_key))
    return ("cube", "vector") if uses_both else (info.core,)


def _name(instance: Instance) -> str:
    key = instance.info.tiling_key
    return instance.kernel.name + ("" if key is None else f"_{key}")


def _tiling_macro(plan: Plan, built: Sequence[Instance]) -> str:
    """GET_TILING_DATA, which the vendor's operator build would generate."""
    structs = set()
    for kernel, arguments in [(i.kernel, i.arguments) for i in built] or [
        (k, "") for k in plan.kernels
    ]:
        for call in plan.tiling.reads(kernel.body):
            scope = kernel.scope_for(arguments)
            structs.add(plan.tiling.require(call[0], kernel.body, scope, plan.request.tiling_key))
    if len(structs) > 1:
        raise ToolError(
            "its kernels read different tiling structs; use GET_TILING_DATA_WITH_STRUCT"
        )
    structs = structs or {plan.tiling.struct((), plan.unit.scope, plan.request.tiling_key) or ""}
    struct = structs.pop()
    macro = f"GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT({struct}, name, address)"
    return f"#undef GET_TILING_DATA\n#define {macro}\n" if struct else ""


def _symbols(image: bytes, instance: Instance) -> set[str]:
    """The symbols that `instance` may have: its name, or else a C++ name that holds it."""
    name = to_python(_name(instance))
    try:
        symbols = metadata.kernel_symbols(Elf(image))
    except FormatError as error:
        raise ToolError(f"the linker's output cannot be read: {error}") from None
    spellings = (name, f"{name}_mix_aic", f"{name}_mix_aiv")
    mangled = {s for s in symbols if any(f"{len(text)}{text}" in s for text in spellings)}
    return {name} if name in symbols else mangled


def build(
    request: Request, toolkit: Toolkit, work: Path
) -> tuple[bytes, Metadata, dict[str, bool]]:
    """The object, its description, and the files that it depends on."""
    if request.core == "aicpu":
        raise NotSupportedError(
            "AI CPU kernels for an NPU are built with the vendor's cross compiler"
        )
    builder = _Builder(toolkit, request.chip or "", work)
    plan = Plan.of(request, builder.scan)
    built, deferred = plan.contents(key_limit=0)
    ending = ""
    if request.kernel is None:
        built = [instance for instance in built if not instance.arguments]
    elif (arguments := built[0].arguments) and not plan.is_instantiated(built[0]):
        name = "::".join(built[0].kernel.path) + arguments
        ending = f"\ntemplate __global__ __aicore__ decltype({name}) {name};\n"
    try:
        image = builder.link(plan, built, ending)
    except ToolError as error:
        raise ToolError(plan.missing_includes() + str(error)) from None
    plan.require_kernels()
    kernels: list[KernelInfo] = []
    for instance in built:
        symbols = _symbols(image, instance)
        if len(symbols) > 1 and ending:
            symbols -= _symbols(builder.link(plan, built), instance)
        if len(symbols) != 1:
            raise ToolError(
                f"the object has no single symbol for {instance.info.name}; declare a kernel "
                'extern "C", and leave the instantiation of a template to Module.kernel'
            )
        kernels.append(replace(instance.info, symbol=symbols.pop()))
    cores = {core for instance in built for core in _cores(instance)}
    core = "cube" if "cube" in cores else plan.request.core
    return (
        image,
        Metadata("cann", core, (*deferred, *kernels), plan.tiling_layout(built)),
        plan.inputs(),
    )
