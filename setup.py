"""Builds csrc with CMake and the modules with Cython. The metadata is in pyproject.toml.

CXX, CXXFLAGS, LDFLAGS, MAX_JOBS and CMAKE_CXX_COMPILER_LAUNCHER are honoured.
"""

from __future__ import annotations

import filecmp
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

PACKAGE = Path("ascendrt")
PRESET = os.environ.get("ASCENDRT_BUILD_PRESET", "native")
NATIVE = Path("build", PRESET)
GENERATED = NATIVE / "generated"
JOBS = int(os.environ.get("MAX_JOBS") or len(os.sched_getaffinity(0)))
# Modules on the launch and allocation paths. The others are optimised less, to build sooner.
HOT_MODULES = {
    *("_device", "buffer", "calls", "dtypes", "event", "kernel", "marshal", "operation"),
    *("sources", "stream"),
}
FLAGS = [
    *("-std=c++17", "-g0", "-pthread", "-fno-plt", "-fno-semantic-interposition"),
    *("-fvisibility=hidden", "-fno-strict-aliasing", "-fwrapv", "-MMD"),
]
DIRECTIVES = {"language_level": 3, "auto_pickle": False, "binding": True, "autotestdict": False}


def optimisation(module: str) -> list[str]:
    if module == "kernel":  # Cython's inline functions look too large to g++.
        return ["-O2", "-finline-limit=2000", "-Wno-ignored-optimization-argument"]
    return ["-O2" if module in HOT_MODULES else "-O1"]


def extension(name: str, source: Path) -> Extension:
    up = "../" * (name.count(".") - 1)
    return Extension(
        name,
        [str(source)],
        language="c++",
        include_dirs=["csrc", "csrc/core", str(GENERATED), str(GENERATED / "package/include")],
        define_macros=[("NDEBUG", None), ("CYTHON_CLINE_IN_TRACEBACK", "0")],
        extra_compile_args=[*FLAGS, *optimisation(source.stem)],
        libraries=["ascendrt_core"],
        library_dirs=[str(NATIVE / "package/lib")],
        extra_link_args=[f"-Wl,--version-script=tools/module.map,-rpath,$ORIGIN/{up}lib"],
    )


def extensions() -> list[Extension]:
    sources = {".".join(path.with_suffix("").parts): path for path in PACKAGE.rglob("*.pyx")}
    return [extension(name, source) for name, source in sources.items()]


def build_libraries() -> None:
    python = f"-DPython_EXECUTABLE={sys.executable}"
    configure = ["cmake", "-S", "csrc", "--preset", PRESET, "--log-level=WARNING", python]
    # An isolated build has its tools in a new place each time, which CMake would remember.
    ninja = f"-DCMAKE_MAKE_PROGRAM={shutil.which('ninja') or 'ninja'}"
    build = ["cmake", "--build", str(NATIVE), "-j", str(JOBS), "--", "--quiet"]
    if subprocess.call([*configure, ninja], stdout=subprocess.DEVNULL) or subprocess.call(build):
        sys.exit("the libraries could not be built; that needs a C++17 compiler, such as g++")


def copy_into(package: Path) -> set[Path]:
    """Copy the libraries, headers and generated Python files, and return their new paths."""
    targets = {
        package / path.relative_to(root): path
        for root in (NATIVE / "package", GENERATED / "package")
        for path in root.rglob("*")
        if path.is_file()
    }
    for target, source in targets.items():
        if not (target.exists() and filecmp.cmp(source, target)):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)  # A running process may have the old file mapped.
            shutil.copy2(source, target)
    return set(targets)


def remove_stale(package: Path, current: set[Path], suffix: str) -> None:
    """Remove what an earlier build left, which would shadow a module or header that has moved."""
    for pattern in (f"**/*{suffix}", "**/*generated_*.py", "include/**/*", "lib/*"):
        for path in package.glob(pattern):
            if path.is_file() and path not in current:
                path.unlink()


class BuildNative(build_ext):
    def run(self) -> None:
        in_place = self.inplace or self.editable_mode
        # pip chooses temporary folders, in which every build would start from nothing.
        self.build_temp = str(NATIVE / f"modules-{sys.implementation.cache_tag}")
        if in_place:
            self.build_lib = self.build_temp
        build_libraries()
        self._translate()
        self.parallel = JOBS
        super().run()
        top = Path() if in_place else Path(self.build_lib)
        suffix = sysconfig.get_config_var("EXT_SUFFIX")
        modules = {top / (module.name.replace(".", "/") + suffix) for module in self.extensions}
        remove_stale(top / PACKAGE, copy_into(top / PACKAGE) | modules, suffix)

    def _translate(self) -> None:
        translated = cythonize(  # type: ignore[no-untyped-call]
            extensions(),
            build_dir="build/cython",
            nthreads=JOBS,
            quiet=True,
            compiler_directives=DIRECTIVES,
        )
        sources = {module.name: module.sources for module in translated}
        for module in self.extensions:
            module.sources = sources[module.name]
            # The compiler's own list, from the last build, has the headers that headers include.
            listed = Path(self.build_temp, module.sources[0]).with_suffix(".d")
            if listed.exists():
                module.depends = listed.read_text().replace("\\\n", "").split()[1:]

    def build_extensions(self) -> None:
        if launcher := os.environ.get("CMAKE_CXX_COMPILER_LAUNCHER"):
            for command in ("compiler_so", "compiler_so_cxx"):
                getattr(self.compiler, command, []).insert(0, launcher)
        super().build_extensions()


if __name__ == "__main__":
    setup(ext_modules=extensions(), cmdclass={"build_ext": BuildNative})
