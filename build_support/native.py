"""What is built, and how: python -m build_support.native [TARGET...] builds in place.

A target is `core`, `host`, `preload`, `modules` or one module's name; the default is all.
CXX, CXXFLAGS, LDFLAGS, CYTHON and MAX_JOBS are honoured.
"""

from __future__ import annotations

import argparse
import filecmp
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from pathlib import Path

from build_support.steps import BuildError, Step, run_steps

SOURCE = Path("csrc")
PACKAGE = Path("ascendrt")
CORE_DIRECTORIES = ("driver", "runtime", "memory", "launch", "context", "trace")
# The names under which programs link against CANN. Each is a library that forwards to the
# host library, so that all lead to one device state, with no symlink (a wheel holds none).
CANN_NAMES = ("ascendcl", "acl_rt", "runtime", "ascendcl_impl", "acl_rt_impl")
COMMON_FLAGS = ("-std=c++17", "-fPIC", "-pthread", "-fno-plt", "-fno-semantic-interposition")
LIBRARY_FLAGS = ("-O2", "-Wall", "-Wextra")
# These change a macro of the C library's, which must come before any of its headers.
NOT_PRECOMPILED = {SOURCE / "host/base/guard.cpp"}
# Modules on the launch and allocation paths. The others are optimised less, to build sooner.
HOT_MODULES = {"_buffer", "_device", "_kernel", "_marshal", "_operation", "_stream", "acl"}


def _words(variable: str, default: str = "") -> list[str]:
    return shlex.split(os.environ.get(variable) or default)


def _install(source: Path, target: Path) -> None:
    """Copy by replacing, since a running process may have the old file mapped."""
    if target.exists() and filecmp.cmp(source, target):
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    shutil.copy2(source, target)


class Build:
    """The build steps, with their intermediate files under `directory`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.generated = directory / "generated"
        self.staging = directory / "package"
        self.compiler = _words("CXX", "g++" if shutil.which("g++") else "c++")
        subprocess.run([sys.executable, SOURCE / "abi/generate.py", self.generated], check=True)
        self.standard_headers = self._precompile(SOURCE / "standard.h")
        self.core = self._library(
            "ascendrt_core",
            (path for name in CORE_DIRECTORIES for path in (SOURCE / name).glob("*.cpp")),
            SOURCE / "core.map",
        )
        self.host = self._library(
            "ascendrt_host", (SOURCE / "host").rglob("*.cpp"), SOURCE / "host/exports.map"
        )

    def include_flags(self) -> list[str]:
        folders = (
            SOURCE,
            self.generated,
            self.generated / "package/include",
            SOURCE / "host/include",
        )
        return [f"-I{folder}" for folder in folders]

    def _compiler_with(self, *flags: str) -> list[str]:
        return [*self.compiler, *COMMON_FLAGS, *self.include_flags(), *flags, *_words("CXXFLAGS")]

    def _precompile(self, header: Path) -> Step:
        """Beside a copy of the header, which a compiler reads if it cannot use the result."""
        copy = self.directory / "precompiled" / header.name
        _install(header, copy)
        output = copy.with_name(f"{copy.name}.gch")
        command = [*self._compiler_with(*LIBRARY_FLAGS), "-x", "c++-header", str(copy)]
        return Step(output, [*command, "-MD", "-MF", f"{output}.d", "-o", str(output)], [copy])

    def compile(self, source: Path, *flags: str, after: Sequence[Step] = ()) -> Step:
        inside = source.is_relative_to(self.directory)
        output = self.directory / "objects" / (source.name if inside else source)
        output = output.with_suffix(".o")
        command = self._compiler_with(*flags)
        command += ["-MMD", "-MF", f"{output}.d", "-c", str(source), "-o", str(output)]
        return Step(output, command, [source], after)

    def _library_object(self, source: Path) -> Step:
        if source in NOT_PRECOMPILED:
            return self.compile(source, *LIBRARY_FLAGS)
        headers = self.standard_headers
        include = ("-include", str(headers.output.with_suffix("")))
        return self.compile(source, *LIBRARY_FLAGS, *include, after=[headers])

    def link(
        self, output: Path, parts: Sequence[Step], *flags: str, inputs: Sequence[Path] = ()
    ) -> Step:
        command = [*self.compiler, "-pthread", *flags, *(str(part.output) for part in parts)]
        command += ["-ldl", *_words("LDFLAGS"), "-o", str(output)]
        return Step(output, command, inputs, parts)

    def _library(
        self, name: str, sources: Iterable[Path], exports: Path, *needs: Step, folder: str = "lib"
    ) -> Step:
        objects = [self._library_object(path) for path in sorted(sources)]
        # Never unloaded: its threads and handlers outlive any dlclose.
        flags = ["-shared", f"-Wl,-soname,lib{name}.so,-z,nodelete,-Bsymbolic-functions"]
        flags += [f"-Wl,--version-script={exports}"]
        if needs:  # not for the core, whose search for CANN would find our files of those names
            flags += ["-Wl,-rpath,$ORIGIN"]
        output = self.staging / folder / f"lib{name}.so"
        return self.link(output, [*objects, *needs], *flags, inputs=[exports])

    def _cann_names(self) -> list[Step]:
        parts = [self.compile(SOURCE / "abi/forwarders.cpp", *LIBRARY_FLAGS), self.host]
        flags = ("-shared", "-Wl,--no-as-needed,-rpath,$ORIGIN")
        files = (f"lib{name}.so" for name in CANN_NAMES)
        return [
            self.link(self.staging / "lib" / file, parts, *flags, f"-Wl,-soname,{file}")
            for file in files
        ]

    def _kernel_hooks(self) -> Step:
        """An object that users' kernels are linked with, so no sanitizer of ours may be in it."""
        source, output = SOURCE / "hooks/kernel_hooks.cpp", self.staging / "lib/kernel_hooks.o"
        command = [*self._compiler_with(*LIBRARY_FLAGS), "-fno-sanitize=all", "-c", str(source)]
        return Step(output, [*command, "-o", str(output)], [source])

    def _preload(self) -> Step:
        folder = SOURCE / "trace/preload"
        return self._library(
            "ascendrt_preload", folder.glob("*.cpp"), folder / "exports.map", self.core
        )

    def _module(self, source: Path) -> Step:
        from Cython.Build.Dependencies import create_dependency_tree  # noqa: PLC0415

        translated = self.directory / "cython" / f"{source.stem}.cpp"
        command = _words("CYTHON") or [sys.executable, "-m", "cython"]
        command += ["-3", "--cplus", "--fast-fail", "-I.", f"-I{self.generated / 'cython'}"]
        command += ["-Xauto_pickle=False,binding=True,autotestdict=False"]
        command += ["--module-name", f"ascendrt.{source.stem}", str(source), "-o", str(translated)]
        tree = create_dependency_tree()  # type: ignore[no-untyped-call]
        inputs = [*map(Path, tree.all_dependencies(str(source)))]
        flags = ["-O2" if source.stem in HOT_MODULES else "-O1", "-DNDEBUG", "-fvisibility=hidden"]
        flags += ["-fno-strict-aliasing", "-fwrapv", "-DCYTHON_CLINE_IN_TRACEBACK=0"]
        flags += ["-isystem", sysconfig.get_paths()["include"]]
        compiled = self.compile(translated, *flags, after=[Step(translated, command, inputs)])
        output = self.staging / (source.stem + sysconfig.get_config_var("EXT_SUFFIX"))
        exports = SOURCE / "module.map"
        link_flags = ("-shared", f"-Wl,--version-script={exports},-rpath,$ORIGIN/lib")
        return self.link(output, [compiled, self.core], *link_flags, inputs=[exports])

    def targets(self, name: str) -> list[Step]:
        if name == "core":
            return [self.core]
        if name == "host":
            return [self.host, *self._cann_names(), self._kernel_hooks()]
        if name == "preload":
            return [self._preload()]
        sources = [
            *sorted((self.generated / "cython").glob("*.pyx")),
            *sorted(PACKAGE.glob("*.pyx")),
        ]
        chosen = [source for source in sources if name in ("modules", source.stem)]
        if not chosen and name != "modules":
            raise BuildError(f"no target is named {name}")
        return [self._module(source) for source in chosen]

    def make(self, package: Path, names: Sequence[str] = ()) -> list[Path]:
        """Build the named targets into the folder `package`, and return the files put there."""
        names = names or ("modules", "core", "host", "preload")
        goals = [step for name in names for step in self.targets(name)]
        run_steps(goals)
        files = {step.output: step.output.relative_to(self.staging) for step in goals}
        for root, folder in (
            (self.generated / "package", ""),
            (SOURCE / "host/include", "include"),
        ):
            found = (path for path in root.rglob("*") if path.is_file())
            files |= {path: folder / path.relative_to(root) for path in found}
        for source, name in files.items():
            _install(source, package / name)
        return [package / name for name in files.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*")
    parser.add_argument("--build", type=Path, default=Path("build/native"))
    parser.add_argument("--package", type=Path, default=PACKAGE)
    arguments = parser.parse_args()
    try:
        Build(arguments.build).make(arguments.package, arguments.targets)
    except BuildError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
