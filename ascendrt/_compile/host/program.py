"""Builds objects, programs and launcher libraries for the host device."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ascendrt import host
from ascendrt._compile import diagnostics, tools
from ascendrt._compile.host import coverage, host_code, launches, sides
from ascendrt._compile.host.binary import make_compilable
from ascendrt._compile.host.compiler import CORE_MACROS, HostCompiler, NeedsClangError
from ascendrt._compile.plan import Plan
from ascendrt._compile.request import Request, Source
from ascendrt._compile.source.kernels import Kernel
from ascendrt._compile.source.scopes import split_declarator
from ascendrt._compile.source.tokens import BYTES, Preprocessed
from ascendrt._compile.source.unit import Unit
from ascendrt._compile.tools import ToolError
from ascendrt._errors import CompileError

_DEVICE_WORDS = re.compile(rb"kernel_operator\.h|__global__|__aicore__")
# Each instrumented object has a copy of the hooks, and the linker must take any one of them.
_HOOKS = ("__tsan_*", "__ubsan_*", "__wrap_mem*")
_WEAKEN_HOOKS = ("objcopy", "--wildcard", *(f"--weaken-symbol={name}" for name in _HOOKS))
_LAUNCHER_HEADER = re.compile(r"aclrtlaunch_(\w+)\.h")


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        raise diagnostics.explain(str(error), source, on_host=True) from None


def _flags(request: Request) -> list[str]:
    # With these, the checker's report can name the line of each call. From DWARF 5, addr2line
    # takes our scratch file's name for that of the first source.
    lines = ["-gdwarf-4", "-g1", "-fno-optimize-sibling-calls"] if request.instrumented else []
    return [*lines, *request.options]


def _split_workspace(plan: Plan, kernel: Kernel) -> None:
    """With HAVE_WORKSPACE, the vendor's build keeps the start of the workspace for the system.

    The workspace is the last parameter, or with HAVE_TILING the one before it.
    """
    defines = dict(plan.request.defines)
    place = 2 if "HAVE_TILING" in defines else 1
    if "HAVE_WORKSPACE" not in defines or len(kernel.plain_parameters) < place:
        return
    if name := split_declarator(kernel.plain_parameters[-place])[1]:
        whole = f"(uint8_t*){name.text}"
        plan.unit.text.append(
            kernel.body[0],
            f" ::AscendC::SetSysWorkspaceForce({whole});"
            f" {name.text} = (decltype({name.text}))::AscendC::GetUserWorkspace({whole});",
        )


class _File:
    """One C++ source. Only one with device code gets the kernel headers and the NPU's macros."""

    def __init__(self, request: Request, language: str, work: Path) -> None:
        self._flags, self._work = _flags(request), work
        self._has_device_code = language == "asc" or bool(
            _DEVICE_WORDS.search(request.source.content)
        )
        self.read(request)
        includes = self.plan.unit.text.includes
        uses_headers = any(name.endswith("/kernel_operator.h") for name in includes)
        if not self._has_device_code and (self.plan.kernels or uses_headers):
            self._has_device_code = True
            self.read(request)

    def _scan(self, request: Request, source: Source, preamble: str) -> Unit:
        macros = CORE_MACROS[request.side or request.core] if self._has_device_code else ()
        return self._compiler.scan(request, [*macros, *self._flags], source, preamble)

    def read(self, request: Request, *, clang: bool = False) -> None:
        instrumented = request.instrumented and self._has_device_code
        self._compiler = HostCompiler(self._work, instrumented, launches=True, clang=clang)
        with _explained(request.source):
            plan = Plan.of(
                request if self._has_device_code else replace(request, tiling=None), self._scan
            )
            self.plan, self._cube = plan, None
            if self._has_device_code:
                self.plan, self._cube = sides.plans(plan, self._scan, cube_alone=False)

    def launchable(self) -> list[Kernel]:
        """The kernels that a name alone picks out."""
        defined = [kernel for kernel in self.plan.kernels if kernel.body]
        counts = Counter(kernel.name for kernel in defined)
        return [k for k in defined if counts[k.name] == 1 and k.declaration.template is None]

    def inputs(self) -> dict[str, bool]:
        return sides.inputs(self.plan, self._cube).files

    def compile(self, stem: Path) -> Path:
        try:
            self._compiler.coverage_stem = stem
            compiled = self._compile_side(self.plan)
            if self._cube is None:
                return compiled
            with sides.for_cube(self._compiler):
                other = self._compile_side(self._cube)
        except NeedsClangError:
            self.read(replace(self.plan.request, side=None), clang=True)
            return self.compile(stem)
        with _explained(self.plan.request.source):
            return sides.join(self._compiler, compiled, other, has_host_code=True)[0]

    def _compile_side(self, plan: Plan) -> Path:
        request, text = plan.request, plan.unit.text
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
                # Of two sides, only the vector one launches anything.
                prints = plan is self.plan and host_code.prints(
                    plan.unit.declarations, kernel.declaration
                )
                launches.add_host_side(text, kernel, request, prints=prints)
                _split_workspace(plan, kernel)
            launches.rewrite_launches(text, plan.kernels)
            own = {name for part in plan.unit.declarations if part.body for name in part.names()}
            launchers = [k for k in self.launchable() if f"aclrtlaunch_{k.name}" not in own]
            try:
                code = text.render() + "".join(map(launches.launcher, launchers))
                flags = [*self._flags, *(sides.FLAGS if request.side else ())]
                compiled = self._compiler.compile(code, flags)
            except ToolError as error:
                raise ToolError(plan.missing_includes() + str(error)) from None
        for warning in plan.warnings(self._compiler.messages):
            warnings.warn(warning, RuntimeWarning, stacklevel=1)
        return compiled


class _CFile:
    """One C source, which the system's compiler takes as it is."""

    def __init__(self, request: Request, work: Path) -> None:
        self._request, self._work = request, work
        self._command = [*tools.system_compiler(), "-x", "c", "-O2", "-fPIC", "-pthread"]
        self._command += [flag for flag in _flags(request) if not re.match(r"-std=.*\+", flag)]
        self._command += [f"-D{name}={value}" for name, value in request.defines]
        self._command += [f"-I{folder}" for folder in (*request.include_dirs, tools.INCLUDE_DIR)]
        self._command.append(request.source.name)

    def launchable(self) -> list[Kernel]:
        return []

    def inputs(self) -> dict[str, bool]:
        with _explained(self._request.source):
            text = tools.run([*self._command, "-E"]).output.decode(BYTES)
        includes = Preprocessed(text, []).includes
        return {name: not is_system for name, is_system in includes.items()}

    def compile(self, stem: Path) -> Path:
        output = tools.scratch(self._work, ".o")
        command = [*self._command, "-c", "-o", str(output)]
        if coverage.FLAG in command:
            command += coverage.compile_flags(stem, HostCompiler(self._work, False).is_clang)
        with _explained(self._request.source):
            tools.run(command)
        return output


class Program:
    """Source files, each with its language, and what can be built from them in `work`."""

    def __init__(
        self, sources: Sequence[tuple[Request, str]], instrumented: bool, work: Path
    ) -> None:
        self.requests = [request for request, _ in sources]
        self._sources, self._instrumented, self._work = sources, instrumented, work

    @cached_property
    def _files(self) -> list[_File | _CFile]:
        files = [
            _CFile(request, self._work) if language == "c" else _File(request, language, self._work)
            for request, language in self._sources
        ]
        # A file that lacks an aclrtlaunch_NAME.h is read again once those have been written.
        folder = self._work / "launchers"
        folder.mkdir()
        for name, text in _launcher_headers(files).items():
            (folder / name).write_bytes(text)
        for file in (file for file in files if isinstance(file, _File)):
            if any(map(_LAUNCHER_HEADER.fullmatch, file.plan.unit.missing)):
                request = file.plan.request
                file.read(
                    replace(request, side=None, include_dirs=(*request.include_dirs, str(folder)))
                )
        return files

    def launcher_headers(self) -> dict[str, bytes]:
        """The name and text of each aclrtlaunch_NAME.h."""
        return _launcher_headers(self._files)

    def inputs(self, *indices: int) -> dict[str, bool]:
        """The files that these sources read, and whether each is the user's own."""
        found: dict[str, bool] = {}
        for index in indices:
            request = self.requests[index]
            found |= {source.name: True for source in (request.source, request.tiling) if source}
            found |= self._files[index].inputs()
        # The host library stands for our headers, which change only with it.
        found[str(host.library_path())] = False
        return {name: own for name, own in found.items() if Path(name).is_file()}

    def _stem(self, index: int, output: Path) -> Path:
        """Where the coverage files of a source that is compiled on the way to `output` go."""
        return output.with_name(f"{output.name}-{Path(self.requests[index].source.name).stem}")

    def _object(self, index: int, stem: Path) -> Path:
        """An object that any linker can take, since it brings the checker's hooks along."""
        compiled = self._files[index].compile(stem)
        if not self._instrumented:
            return compiled
        with _linking():
            hooked = HostCompiler(self._work, True).with_hooks([compiled])
            tools.run([*_WEAKEN_HOOKS, hooked])
        return hooked

    def object(self, index: int, output: Path) -> bytes:
        """The object of one source. `output` is where it will be kept."""
        return self._object(index, output.with_suffix("")).read_bytes()

    def archive(self, output: Path) -> bytes:
        """A static library of all the sources."""
        objects = [self._object(i, self._stem(i, output)) for i in range(len(self.requests))]
        archive = tools.scratch(self._work, ".a")
        with _linking():
            tools.run(["ar", "qcs", archive, *objects])
        return archive.read_bytes()

    def link(self, output: Path, inputs: Sequence[str], shared: bool) -> bytes:
        """A program or a shared library. `inputs` are further files and options, in order."""
        objects = [file.compile(self._stem(i, output)) for i, file in enumerate(self._files)]
        flags = [*inputs, "-Xlinker", f"-rpath={host.library_path().parent}", "-ldl"]
        if shared:
            # The device keeps the addresses of a library's kernels for ever. The user's own
            # soname comes later than ours, and so replaces it.
            flags = ["-shared", "-Wl,-z,nodelete", "-Xlinker", f"-soname={output.name}", *flags]
        with _linking():
            return HostCompiler(self._work, self._instrumented).link(objects, flags).read_bytes()


def _launcher_headers(files: Sequence[_File | _CFile]) -> dict[str, bytes]:
    return {
        f"aclrtlaunch_{kernel.name}.h": launches.launcher_header(kernel).encode(BYTES)
        for file in files
        for kernel in file.launchable()
    }


@contextmanager
def _linking() -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        advice = ""
        if re.search(r"undefined \w+ (to .)?main\b", str(error)):
            advice = "It has no main(); --shared builds a library, and --kernel a kernel binary.\n"
        raise CompileError(f"linking failed.\n{advice}{error}".rstrip()) from None
