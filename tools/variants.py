"""Builds and tests the variants: python -m build_support.variants {native,tsan,arm,asan}.

The first three run the C++ tests of tests/native. `asan` runs those and the Python suite, in a
copy of the tree; further arguments go to pytest.
"""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from build_support.native import PACKAGE, Build
from build_support.steps import Step, run_steps

NATIVE_TESTS = Path("tests/native")
DEBUG = "-O1 -g1 -fno-omit-frame-pointer"
SANITIZERS = {
    "tsan": f"-fsanitize=thread {DEBUG}",
    "asan": f"-fsanitize=address,undefined -fno-sanitize-recover=all {DEBUG}",
}
ARM_COMPILER = "aarch64-linux-gnu-g++"
ARM_RUNNER = ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")
# ThreadSanitizer of GCC 12 and older cannot start under the address randomisation of new kernels.
TSAN_RUNNER = ("setarch", "--addr-no-randomize")


def run_native_tests(build: Build, runner: tuple[str, ...] = ()) -> None:
    folder = build.staging / "lib"

    def compiled(name: str) -> list[Step]:
        return [build.compile(NATIVE_TESTS / f"{name}.cpp", "-O1", "-Wall", "-Wextra")]

    rpath = "-Wl,-rpath,$ORIGIN"
    kernels = build.link(
        folder / "kernels.so", [*compiled("stress_kernels"), build.host], "-shared"
    )
    stress = build.link(folder / "core_stress", [*compiled("core_stress"), build.core], rpath)
    sources = [path.stem for path in sorted(NATIVE_TESTS.glob("host_*.cpp"))]
    objects = [step for name in sources for step in compiled(name)]
    host = build.link(folder / "host_test", [*objects, build.host], rpath)
    run_steps([kernels, stress, host])
    environment = {**os.environ, "ASCENDRT_BACKEND": "host", "TSAN_OPTIONS": "halt_on_error=1"}
    for command in ([host.output], [stress.output, kernels.output]):
        subprocess.run([*runner, *command], env=environment, check=True, timeout=900)


def copy_tree(target: Path) -> None:
    """Keeps the files' times, so that the build there stays incremental."""
    built = shutil.ignore_patterns("*.so", "__pycache__")
    for name in ("ascendrt", "ascendrt_pytest", "build_support", "csrc", "docs", "examples"):
        shutil.copytree(name, target / name, ignore=built, dirs_exist_ok=True)
    for name in ("tests", "benchmarks"):
        shutil.rmtree(target / name, ignore_errors=True)
        shutil.copytree(name, target / name, ignore=built)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy2(name, target)


def run_suite_under_asan(pytest_arguments: list[str]) -> None:
    tree = Path("build/asan").resolve()
    copy_tree(tree)
    os.environ.setdefault("ASCENDRT_CACHE_DIR", str(Path("build/kernels").resolve()))
    os.chdir(tree)
    build = Build(Path("build/native"))
    build.make(PACKAGE)
    run_native_tests(build)
    # libstdc++ comes second, or ASan finds no __cxa_throw to wrap. CPython leaks by design, and
    # the suite has a leak check of its own.
    preload = [
        subprocess.check_output([*build.compiler, f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    environment = {
        **os.environ,
        "ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0:quarantine_size_mb=16",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "LD_PRELOAD": " ".join(preload),
        "PYTHONPATH": str(tree),
        "CXX": shlex.join(["env", "-u", "LD_PRELOAD", *build.compiler]),
    }
    subprocess.run([sys.executable, "-m", "pytest", *pytest_arguments], env=environment, check=True)


def main(variant: str, *pytest_arguments: str) -> None:
    for variable in ("CXXFLAGS", "LDFLAGS"):
        os.environ[variable] = f"{os.environ.get(variable, '')} {SANITIZERS.get(variant, '')}"
    if variant == "arm":
        os.environ["CXX"] = ARM_COMPILER
        if not (shutil.which(ARM_COMPILER) and shutil.which(ARM_RUNNER[0])):
            sys.exit("this needs Debian's g++-aarch64-linux-gnu and qemu-user")
    if variant == "asan":
        run_suite_under_asan(list(pytest_arguments))
    else:
        runner = {"native": (), "tsan": TSAN_RUNNER, "arm": ARM_RUNNER}[variant]
        run_native_tests(Build(Path("build") / variant), runner)


if __name__ == "__main__":
    main(*sys.argv[1:])
