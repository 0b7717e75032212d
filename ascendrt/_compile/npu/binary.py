"""Builds an NPU object: with CANN's run-time compiler, or where there is none, with ccec itself."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ascendrt._compile import metadata, records, tools
from ascendrt._compile.elf import Elf, FormatError, empty
from ascendrt._compile.layouts import FILE, Layouts, Probe
from ascendrt._compile.metadata import KernelInfo, Metadata
from ascendrt._compile.npu.entries import Entry, KernelType, as_device_functions, inner_names
from ascendrt._compile.npu.toolkit import Toolkit
from ascendrt._compile.plan import LIBRARY_HEADER, Built, Instance, Plan
from ascendrt._compile.request import Request, Source
from ascendrt._compile.source import reach, signs
from ascendrt._compile.source.tokens import BYTES, quote
from ascendrt._compile.source.unit import Unit, early_defines, search_flags, write_main
from ascendrt._compile.tools import ToolError
from ascendrt._errors import NotSupportedError

# Each chip's architecture, as ccec and the run-time compiler name it.
_ARCHITECTURES = {
    "Ascend910B": ("dav-c220", "dav-2201"),
    "Ascend910_93": ("dav-c220", "dav-2201"),
    "Ascend950": ("dav-c310", "dav-3510"),
}
_SIDES = {"vector": "vec", "cube": "cube"}
_CODE_FLAGS = shlex.split(
    "-mllvm -cce-aicore-stack-size=0x8000 -mllvm -cce-aicore-function-stack-size=0x8000 "
    "-mllvm -cce-aicore-record-overflow=true -mllvm -cce-aicore-addr-transform "
    "-mllvm -cce-aicore-dcci-insert-for-scalar=false"
)
_READS_WORKSPACE = re.compile(r"\b(GetUserWorkspace|GetSysWorkSpacePtr)\b")
_SETS_WORKSPACE = re.compile(r"\bSetSysWork[Ss]pace")
_MATMUL_SERVER = re.compile(r"\b(KfcServer|KfcCommClient|REGIST_MATMUL_OBJ)\b")


def _header(name: str) -> str:
    return f"#include {quote(str(tools.INCLUDE_DIR / 'ascendrt' / name))}\n"


class _Builder:
    def __init__(self, toolkit: Toolkit, chip: str, work: Path) -> None:
        self._toolkit, self._work = toolkit, work
        known = [names for prefix, names in _ARCHITECTURES.items() if chip.startswith(prefix)]
        if not known:
            raise NotSupportedError(
                f"compile knows the chips {', '.join(_ARCHITECTURES)}, not {chip}; build the "
                "kernel with the vendor's tools and give it to Device.load"
            )
        self._architecture, self._rtc_architecture = known[0]
        self._has_ffts = chip.startswith(metadata.FFTS_CHIPS)
        if not (toolkit.rtc or self._has_ffts):
            raise NotSupportedError(f"building for {chip} needs {self._missing_rtc()}")

    def _missing_rtc(self) -> str:
        return f"CANN's run-time compiler, and {self._toolkit.root} has no libacl_rtc.so"

    def _options(self, request: Request, source: Source, *, with_library: bool = True) -> list[str]:
        """What both compilers take."""
        options = ["-O3", "--cce-auto-sync" if request.auto_sync else "--cce-auto-sync=off"]
        if request.debug:
            options.append("-g")
        options += [*early_defines(request.defines), *request.options]
        options += search_flags(source, request.include_dirs)
        if with_library:
            options += [f"-I{folder}" for folder in self._toolkit.header_folders]
        return options

    def _ccec(self, core: str) -> list[str]:
        architecture = f"--cce-aicore-arch={self._architecture}-{_SIDES[core]}"
        command = [self._toolkit.compiler, "-xcce", "-std=c++17", "--cce-aicore-only", architecture]
        if self._toolkit.version_header:
            command += ["-include", str(self._toolkit.version_header)]
        return command + (_CODE_FLAGS if self._has_ffts else ["-D__DAV_C310__"])

    def _main(self, preamble: str, source: Source, ending: str = "") -> Path:
        start = '#include "kernel_operator.h"\n' + _header("tiling.h") + _header("layout.h")
        whole = replace(source, content=source.content + b"\n" + ending.encode(BYTES))
        return write_main(tools.scratch(self._work, ".cpp"), start + preamble, whole)

    def scan(self, request: Request, source: Source, preamble: str) -> Unit:
        folders = [tools.INCLUDE_DIR, *self._toolkit.header_folders]
        if source is request.tiling:
            # Only its structs are read, and by our own macros, which the vendor's would replace.
            main = write_main(tools.scratch(self._work, ".cpp"), preamble, source)
            options = self._options(request, source, with_library=False)
            return Unit([*self._ccec(request.core), *options], main, folders)

        def may_be_missing(name: str, includer: str) -> bool:
            is_vendors = name.startswith(("include/", "kernel_")) or LIBRARY_HEADER.match(name)
            return not (is_vendors or any(map(Path(includer).is_relative_to, folders)))

        command = [*self._ccec(request.core), *self._options(request, source)]
        main = self._main(_header("markers.h") + preamble, source)
        return Unit(command, main, folders, may_be_missing)

    def _source(
        self, plan: Plan, built: Sequence[Instance], code: str, names: Mapping[str, str]
    ) -> Path:
        before, after = as_device_functions(plan, names)
        preamble = "#ifndef TILING_KEY_VAR\n#define TILING_KEY_VAR 0UL\n#endif\n"
        preamble = plan.preamble + preamble + _tiling_macro(plan, built) + before
        return self._main(preamble, plan.request.source, after + code)

    def _compile(self, plan: Plan, core: str, main: Path, *flags: str) -> Path:
        request, output = plan.request, main.with_suffix(".o")
        command = [*self._ccec(core), *self._options(request, request.source), *flags]
        tools.run([*command, *plan.unit.placeholder_flags, "-c", main, "-o", output])
        return output

    def layouts(self, plan: Plan, built: Sequence[Instance]) -> Layouts:
        probe = Probe(plan, built, [one.kernel.name + one.arguments for one in built])
        while True:
            main = self._source(plan, built, probe.code(), {})
            try:
                compiled = self._compile(plan, plan.request.core, main, "-fno-access-control")
            except ToolError as error:
                if FILE not in str(error) or not probe.simplify(str(error)):
                    raise
            else:
                return probe.read(compiled.read_bytes())

    def entries(
        self, plan: Plan, built: Sequence[Instance], counts: Sequence[int]
    ) -> Iterator[Entry]:
        """Each kernel's entry, or a refusal of one that would not be built rightly."""
        request = plan.request
        # Code under #if for the other side is seen only when that side is preprocessed.
        other = Plan(replace(request, core=min(_SIDES.keys() - {request.core})), self.scan)
        sides = [(side, reach.Index(side.unit.declarations)) for side in (plan, other)]
        for instance, count in zip(built, counts, strict=True):
            kernel, name = instance.kernel, instance.info.name
            code = "\n".join(
                signs.code_of(
                    index.reached(
                        k.declaration for k in side.kernels if k.path == kernel.path
                    ).values()
                )
                for side, index in sides
            )
            uses_workspace = _READS_WORKSPACE.search(code) and not _SETS_WORKSPACE.search(code)
            if uses_workspace and kernel.workspace is None:
                raise NotSupportedError(
                    f"{name} uses the system workspace, but no parameter is known to be it; mark "
                    "that parameter __kfc_workspace__"
                )
            if _MATMUL_SERVER.search(code) and not self._toolkit.rtc:
                raise NotSupportedError(f"REGIST_MATMUL_OBJ in {name} needs {self._missing_rtc()}")
            type_ = self._type(instance, code, is_alone=len(built) == 1)
            yield Entry(instance, count, type_, kernel.workspace if uses_workspace else None)

    def _type(self, instance: Instance, code: str, *, is_alone: bool) -> KernelType | None:
        info = instance.info
        if stated := instance.kernel.task(info.tiling_key):
            return KernelType.of(stated, info.name)
        task = signs.inferred_task(code)
        if task == signs.BOTH_SIDES:
            # The vendor's compiler infers a type only for a file's sole kernel, and not on a 950.
            if self._toolkit.rtc and is_alone and self._has_ffts:
                return None
            raise NotSupportedError(
                f"{info.name} names both cube and vector operations, and its type cannot be "
                "inferred here; declare it __cube__, __vector__ or __mix__(1, 2)"
            )
        if info.core == "cube" and task in ("", "KERNEL_TYPE_MIX_AIV_1_0"):
            return KernelType(1, 0, mixed=bool(task))
        return KernelType.of(task or "KERNEL_TYPE_AIV_ONLY", info.name)

    def link(self, plan: Plan, entries: Sequence[Entry]) -> bytes:
        built, output = [entry.instance for entry in entries], tools.scratch(self._work, ".out")
        request = plan.request
        if self._toolkit.rtc:
            names = inner_names(plan, "rtc")
            main = self._source(plan, built, "".join(one.for_rtc(names) for one in entries), names)
            script = Path(__file__).with_name("rtc.py")
            command = [
                sys.executable,
                "-I",
                str(script),
                str(self._toolkit.rtc),
                str(main),
                str(output),
            ]
            command += [f"--npu-arch={self._rtc_architecture}"]
            command += [*self._options(request, request.source), *plan.unit.placeholder_flags]
            tools.run(command)
            return output.read_bytes()
        # The vendor's library tests the macros of a mixed kernel, so each type is built apart.
        objects: list[Path] = []
        for type_ in dict.fromkeys(entry.type for entry in entries if entry.type):
            flags = ["-D__MIX_CORE_MACRO__=1"] if type_.cube and type_.vector else []
            if (type_.cube, type_.vector) == (1, 1):
                flags.append("-D__MIX_CORE_AIC_RATION__=1")
            for core in type_.cores:
                names = inner_names(plan, str(len(objects)))
                code = "".join(e.for_core(names, type_, core) for e in entries if e.type == type_)
                main = self._source(plan, built, code, names)
                objects.append(self._compile(plan, core, main, *flags))
        linker = [self._toolkit.linker, "-m", "aicorelinux", "-Ttext=0"]
        tools.run([*linker, *objects, "-static", "-o", output])
        return output.read_bytes()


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


def _described(
    image: bytes, entries: Sequence[Entry], kernels: Sequence[KernelInfo], *, by_rtc: bool
) -> Iterator[KernelInfo]:
    """`kernels`, as the runtime will see them."""
    try:
        recorded = records.read(Elf(image))
    except FormatError as error:
        raise ToolError(f"the compiler's output cannot be read: {error}") from None
    for entry, info in zip(entries, kernels, strict=True):
        found = recorded.get(entry.symbol)
        if found is None or not found.cores:
            raise ToolError(f"the compiler's output has no typed entry {entry.symbol}")
        core = "vector" if "vector" in found.cores else "cube"
        # Our own entries declare the FFTS address; the run-time compiler's follow their records.
        mixed = found.takes_ffts if by_rtc else bool(entry.type and entry.type.mixed)
        yield replace(info, symbol=entry.symbol, core=core, mixed=mixed)


def build(request: Request, toolkit: Toolkit, work: Path) -> Built:
    if request.core == "aicpu":
        raise NotSupportedError(
            "AI CPU kernels for an NPU are built with the vendor's cross compiler"
        )
    builder = _Builder(toolkit, request.chip or "", work)
    plan = Plan.of(request, builder.scan)
    built, deferred = plan.contents(key_limit=0)
    try:
        layouts = builder.layouts(plan, built)
        plan.require_kernels()
        entries = list(builder.entries(plan, built, layouts.parameter_counts))
        image = builder.link(plan, entries) if entries else empty(metadata.NPU_MACHINE)
    except ToolError as error:
        raise ToolError(plan.missing_includes() + str(error)) from None
    kernels = (*deferred, *_described(image, entries, layouts.kernels, by_rtc=bool(toolkit.rtc)))
    described = Metadata("cann", plan.request.core, kernels, layouts.tiling, layouts.tiling_problem)
    return Built(image, described, plan.inputs(), plan.warnings())
