"""The commands with which the system's C++ compiler builds for the host device."""

from __future__ import annotations

import platform
import re
import shlex
from collections.abc import Sequence
from functools import cache as memoize
from pathlib import Path

from ascendrt import host
from ascendrt._compile import tools
from ascendrt._compile.host import coverage, dialect, instrument, on_demand
from ascendrt._compile.host.prelude import Prelude
from ascendrt._compile.request import Request, Source
from ascendrt._compile.source.tokens import BYTES
from ascendrt._compile.source.unit import Unit, early_defines, search_flags, write_main
from ascendrt._errors import MachineError

_CHIP_MACROS = ("-D__CCE__", "-D__CCE_AICORE__=220", "-D__NPU_ARCH__=2201")
CORE_MACROS = {
    "vector": (*_CHIP_MACROS, "-D__DAV_C220_VEC__", "-D__DAV_VEC__"),
    "cube": (*_CHIP_MACROS, "-D__DAV_C220_CUBE__", "-D__DAV_CUBE__"),
    "aicpu": (),
}
# Results must not depend on the CPU, so nothing is contracted or reassociated. Kernels pun types,
# narrow in braces and let integers wrap. A frame that outgrows its stack must hit the guard page.
_FLAGS = shlex.split(
    "-std=gnu++17 -O3 -fPIC -pthread -ffp-contract=off -fno-math-errno -fno-trapping-math "
    "-fno-strict-aliasing -fwrapv -fsigned-char -fstack-clash-protection "
    "-fno-semantic-interposition -Wno-narrowing -fdiagnostics-color=never"
)
# Kernels write `queue.template EnQue(x)`, which newer clangs than the NPU's refuse.
_CLANG_FLAGS = shlex.split(
    "-ferror-limit=20 -Wno-unknown-warning-option -Wno-missing-template-arg-list-after-template-kw"
)
# A library with a GNU unique symbol can never be unloaded. A path that divides by zero must not
# become a trap.
_GCC_FLAGS = ("-fmax-errors=20", "-fno-gnu-unique", "-fno-isolate-erroneous-paths-dereference")
_OLDEST_GCC = 9  # for __builtin_convertvector and __builtin_is_constant_evaluated
_NATIVE = {"x86_64": ["-march=native"], "aarch64": ["-mcpu=native"]}


def host_options(options: Sequence[str]) -> list[str]:
    """The user's flags, without those that only steer the NPU's code generator."""
    kept: list[str] = []
    for flag in options:
        if flag.startswith("-cce-") and kept[-1:] == ["-mllvm"]:
            kept.pop()
        elif not flag.startswith(("--cce-", "--npu-")):
            kept.append(flag)
    return kept


@memoize
def _gcc_version(command: tuple[str, ...], identity: str) -> int | None:
    """None for clang, and for whatever else does not claim to be g++."""
    macros = tools.run([*command, "-x", "c++", "-dM", "-E", "-"]).output
    found = re.search(rb"#define __GNUC__ (\d+)", macros)
    return int(found[1]) if found and b"__clang__" not in macros else None


class NeedsClangError(Exception):
    """g++ has rejected what clang++, which is installed, accepts. The build starts again."""


class HostCompiler:
    def __init__(
        self, work: Path, instrumented: bool, *, launches: bool = False, clang: bool = False
    ) -> None:
        self.work = work
        self.instrumented = instrumented
        #: What the compiler said of the files that it did compile.
        self.messages = ""
        #: What to add to a failure of the linker.
        self.link_notes: list[str] = []
        #: Where a build with --coverage has its files, without their suffixes.
        self.coverage_stem = work / "coverage"
        self._preludes: list[Prelude] = []
        # The on-demand headers of each source, so that its other side is scanned only once.
        self._demanded: dict[str, list[str]] = {}
        self.command = ("clang++",) if clang else tools.system_compiler()
        if not host.library_path().exists():
            raise MachineError(f"{host.library_path()} is missing; build or reinstall ascendrt")
        gcc = _gcc_version(self.command, tools.host_identity())
        if gcc is not None and gcc < _OLDEST_GCC:
            raise MachineError(
                f"kernels for the host device need g++ {_OLDEST_GCC} or later, and "
                f"{shlex.join(self.command)} is version {gcc}; name a newer one or clang++ in CXX"
            )
        self.is_clang = gcc is None
        self.flags = [*_FLAGS, *_NATIVE.get(platform.machine(), ())]
        self.flags += _CLANG_FLAGS if self.is_clang else _GCC_FLAGS
        self.headers = [f"ascendrt/{'launch' if launches else 'entry'}.h", "ascendrt/markers.h"]
        if instrumented:
            self.flags += [
                "-DASCENDRT_INSTRUMENTED",
                "-g1",
                *instrument.compile_flags(gcc),
            ]

    def _prelude(self, flags: Sequence[str]) -> list[str]:
        """Flags that include our headers first, precompiled where that pays."""
        plain = [
            word for name in self.headers for word in ("-include", str(tools.INCLUDE_DIR / name))
        ]
        command = [*self.command, *flags]
        # The user's forced includes would be precompiled too, and then go stale.
        is_forcing = any(word.startswith(("-include", "-imacros")) for word in command)
        if self.is_clang or is_forcing or "-D__CCE_AICORE__=220" not in flags:
            return plain
        prelude = Prelude([*command, f"-I{tools.INCLUDE_DIR}"], self.headers)
        if not prelude.prepare(self.work):
            return plain
        self._preludes.append(prelude)
        return ["-fpch-preprocess", "-include", str(prelude.header)]

    def scan(self, request: Request, flags: Sequence[str], source: Source, preamble: str) -> Unit:
        flags = [*self.flags, *flags]
        if not request.auto_sync:
            flags.append("-DASCENDRT_NO_AUTO_SYNC")
        command = [*self.command, *flags, *early_defines(request.defines), *self._prelude(flags)]
        command += [*search_flags(source, request.include_dirs), f"-I{tools.INCLUDE_DIR}"]
        command += self._demanded.get(source.name, [])
        main = write_main(tools.scratch(self.work, ".cpp"), preamble, source)
        try:
            unit = Unit(command, main, [tools.INCLUDE_DIR])
        except tools.ToolError:
            if not [prelude for prelude in self._preludes if prelude.discard_if_damaged()]:
                raise
            unit = Unit(command, main, [tools.INCLUDE_DIR])
        # Without the kernel headers, the source is plain C++ and its names are its own.
        if "-D__CCE_AICORE__=220" in flags and (wanted := on_demand.missing_from(unit)):
            includes = [word for header in wanted for word in ("-include", str(header))]
            self._demanded.setdefault(source.name, []).extend(includes)
            command += includes
            main = write_main(tools.scratch(self.work, ".cpp"), preamble, source)
            unit = Unit(command, main, [tools.INCLUDE_DIR])
        return unit

    def compile(self, preprocessed: str, flags: Sequence[str]) -> Path:
        """The NPU's compiler is a clang, so g++ gets further tries at what only clang accepts."""
        source = tools.scratch(self.work, ".ii")
        output = source.with_suffix(".o")
        command = [*self.command, *self.flags, *flags, "-c", str(source), "-o", str(output)]
        if coverage.FLAG in flags:
            command += coverage.compile_flags(self.coverage_stem, self.is_clang)
        while True:
            source.write_bytes(preprocessed.encode(BYTES))
            result = tools.attempt(command)
            if result.succeeded:
                self.messages += result.messages
                return output
            mended = dialect.with_templates_declared(preprocessed, result.messages)
            for prelude in self._preludes:
                mended = prelude.replaced_if_damaged(mended)
            if mended != preprocessed:
                preprocessed = mended
            elif "-fpermissive" not in command and dialect.needs_permission(result.messages):
                command.append("-fpermissive")
            elif not self.is_clang and dialect.can_turn_to_clang(result.messages):
                raise NeedsClangError
            else:
                raise tools.ToolError(result.messages)

    def with_hooks(self, objects: Sequence[Path | str]) -> Path:
        """Join objects and the checker's hooks, so that the wrapping reaches no other library."""
        hooked = tools.scratch(self.work, ".o")
        tools.run(
            [*self.command, "-r", "-nostdlib", *objects, *instrument.link_flags(), "-o", hooked]
        )
        return hooked

    def link(self, objects: Sequence[Path | str], flags: Sequence[str]) -> Path:
        output = tools.scratch(self.work, ".out")
        library = host.library_path()
        if self.instrumented:
            objects = [self.with_hooks(objects)]
        command = [*self.command, "-pthread", *objects, f"-L{library.parent}", *flags]
        command += [f"-l:{library.name}", "-Wl,--allow-shlib-undefined"]
        if not (result := tools.attempt([*command, "-o", output])).succeeded:
            raise tools.ToolError("".join([*self.link_notes, result.messages]))
        return output
