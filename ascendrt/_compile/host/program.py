"""Builds whole programs and launcher libraries against the host device."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ascendrt import host
from ascendrt._compile import cache, diagnostics, tools
from ascendrt._compile.host import host_code, launches
from ascendrt._compile.host.binary import make_compilable
from ascendrt._compile.host.compiler import CORE_MACROS, HostCompiler
from ascendrt._compile.plan import Plan
from ascendrt._compile.request import Request, Source
from ascendrt._compile.source.kernels import Kernel
from ascendrt._compile.source.tokens import BYTES
from ascendrt._compile.source.unit import Unit
from ascendrt._compile.tools import ToolError
from ascendrt._errors import CompileError

_DEVICE_WORDS = re.compile(rb"kernel_operator\.h|__global__|__aicore__")
_LAUNCHER_HEADER = re.compile(r"aclrtlaunch_(\w+)\.h")


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        raise diagnostics.explain(str(error), source, on_host=True) from None


class _File:
    """One C++ source. Only one with device code gets the kernel headers and the NPU's macros."""

    def __init__(self, request: Request, flags: Sequence[str], work: Path) -> None:
        self._flags, self._work = flags, work
        source = request.source
        self._has_device_code = source.name.endswith(".asc") or bool(
            _DEVICE_WORDS.search(source.content)
        )
        self.read(request)
        includes = self.plan.unit.text.includes
        uses_headers = any(name.endswith("/kernel_operator.h") for name in includes)
        if not self._has_device_code and (self.plan.kernels or uses_headers):
            self._has_device_code = True
            self.read(request)

    def _scan(self, request: Request, source: Source, preamble: str) -> Unit:
        macros = CORE_MACROS[request.core] if self._has_device_code else ()
        return self._compiler.scan(request, [*macros, *self._flags], source, preamble)

    def read(self, request: Request) -> None:
        instrumented = request.instrumented and self._has_device_code
        self._compiler = HostCompiler(self._work, instrumented, launches=True)
        with _explained(request.source):
            self.plan = Plan.of(
                request if self._has_device_code else replace(request, tiling=None), self._scan
            )

    def launchable(self) -> list[Kernel]:
        """The kernels that a name alone picks out."""
        defined = [kernel for kernel in self.plan.kernels if kernel.body]
        counts = Counter(kernel.name for kernel in defined)
        return [k for k in defined if counts[k.name] == 1 and k.declaration.template is None]

    def compile(self) -> Path:
        plan, request = self.plan, self.plan.request
        text = plan.unit.text
        with _explained(request.source):
            if plan.lacks_includes():
                raise ToolError(plan.missing_includes())
            make_compilable(plan)
            for kernel in (kernel for kernel in plan.kernels if kernel.body):
                if plan.keys(kernel)[0] is not None:
                    raise ToolError(
                        f"{kernel.name_token.place}: error: {kernel.name} tests its tiling key, "
                        "which a <<<...>>> launch does not carry; pass -DTILING_KEY_VAR=<key>"
                    )
                prints = host_code.prints(plan.unit.declarations, kernel.declaration)
                launches.add_host_side(
                    text, kernel, request.core, request.instrumented, prints=prints
                )
            launches.rewrite_launches(text, plan.kernels)
            own = {name for part in plan.unit.declarations if part.body for name in part.names()}
            launchers = [k for k in self.launchable() if f"aclrtlaunch_{k.name}" not in own]
            try:
                code = text.render() + "".join(map(launches.launcher, launchers))
                return self._compiler.compile(code, self._flags)
            except ToolError as error:
                raise ToolError(plan.missing_includes() + str(error)) from None


def _supply_launcher_headers(files: Sequence[_File], work: Path) -> None:
    """Write the aclrtlaunch_NAME.h that some files lack, and read those files again."""
    folder = work / "launchers"
    folder.mkdir()
    for file in files:
        for kernel in file.launchable():
            header = launches.launcher_header(kernel)
            (folder / f"aclrtlaunch_{kernel.name}.h").write_text(header, encoding=BYTES)
    for file in files:
        if any(map(_LAUNCHER_HEADER.fullmatch, file.plan.unit.missing)):
            request = file.plan.request
            file.read(replace(request, include_dirs=(*request.include_dirs, str(folder))))


def _compile_c(request: Request, compiler: HostCompiler, flags: Sequence[str]) -> Path:
    output = tools.scratch(compiler.work, ".o")
    command = [*compiler.command, "-x", "c", "-O2", "-fPIC", "-pthread"]
    command += [flag for flag in flags if "++" not in flag]
    command += [f"-D{name}={value}" for name, value in request.defines]
    command += [f"-I{folder}" for folder in (*request.include_dirs, tools.INCLUDE_DIR)]
    with _explained(request.source):
        tools.run([*command, "-c", request.source.name, "-o", output])
    return output


def build_program(
    requests: Sequence[Request],
    *,
    soname: str | None,
    instrumented: bool,
    compile_flags: Sequence[str] = (),
    link_inputs: Sequence[str] = (),
) -> bytes:
    """A program, or with `soname` a shared library. `link_inputs` are files and options."""
    if instrumented:  # so that a report can name the line of each call
        compile_flags = ["-g1", "-fno-optimize-sibling-calls", *compile_flags]
    with cache.workspace() as work:
        linker = HostCompiler(work, instrumented)
        c_files = [request for request in requests if request.source.name.endswith(".c")]
        files = [
            _File(request, compile_flags, work) for request in requests if request not in c_files
        ]
        _supply_launcher_headers(files, work)
        objects = [file.compile() for file in files]
        objects += [_compile_c(request, linker, compile_flags) for request in c_files]
        flags = [*link_inputs, "-Xlinker", f"-rpath={host.library_path().parent}", "-ldl"]
        if soname:
            # The device keeps the addresses of a library's kernels for ever.
            flags += ["-shared", "-Wl,-z,nodelete", "-Xlinker", f"-soname={soname}"]
        try:
            return linker.link(objects, flags).read_bytes()
        except ToolError as error:
            advice = "It has no main(); --shared builds a library, and --kernel a kernel binary.\n"
            lacks_main = re.search(r"undefined \w+ (to .)?main\b", str(error))
            raise CompileError(
                f"linking failed.\n{advice * bool(lacks_main)}{error}".rstrip()
            ) from None
