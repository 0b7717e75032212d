"""Runs every linter and type check: python -m tools.lint [--format] [--no-tidy] [FILE...].

With files, only those are linted and the types are not checked. It needs a finished build.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FOLDERS = ("ascendrt", "ascendrt_pytest", "benchmarks", "csrc", "examples", "tests", "tools")
BUILT = ("ascendrt/include", "ascendrt/lib")
TYPED = ("ascendrt", "ascendrt_pytest", "setup.py", "tools")
TYPICAL_USE = "tests/api/typical_use.py"
LOOSE_USE = "tests/api/loose_use.py"
ALLOWLIST = "tools/stubtest_allowlist.txt"
GENERATED = "build/native/generated"
INCLUDES = ("csrc", "csrc/core", GENERATED, f"{GENERATED}/package/include")
# What a build of these sources adds by itself.
ADDED_FLAGS = {
    "examples/kernels/matmul": [
        f"-includeascendrt/cube/{name}.h" for name in ("layout_copy", "load", "mmad", "fixpipe")
    ],
    "tests/check/core/cube": [
        f"-includeascendrt/cube/{name}.h" for name in ("load", "mmad", "fixpipe")
    ],
    "tests/check/core/unsynchronised": ["-includeascendrt/lib/shape.h"],
    "examples/row_softmax/op_host": ["-DASCENDRT_OP_HOST", "-includeascendrt/op_host/prelude.h"],
}
# An operator's kernel parses only with the tiling struct and types that its host code generates.
NOT_TIDIED = "examples/row_softmax/op_kernel"


def tidy_command(source: str) -> list[str]:
    flags = [f"-I{folder}" for folder in INCLUDES]
    for start, added in ADDED_FLAGS.items():
        if source.startswith(start):
            flags += added
    return ["clang-tidy", "--quiet", source, "--", "-std=c++17", *flags]


def all_files() -> list[str]:
    found = (str(path) for folder in FOLDERS for path in sorted(Path(folder).rglob("*")))
    return [path for path in found if not path.startswith(BUILT)]


def compiled_modules() -> list[str]:
    """Those whose types are stubs. The rest are checked as source."""
    found = (str(path) for path in Path("ascendrt").rglob("*.cpython-*.so"))
    return sorted({path.partition(".")[0].replace("/", ".") for path in found})


def type_checks() -> list[list[str]]:
    return [
        ["mypy", "--strict", *TYPED],
        ["mypy", "--strict", "--cache-dir=build/mypy-use", TYPICAL_USE, LOOSE_USE, "examples"],
        ["pyright", "--pythonpath", sys.executable, TYPICAL_USE],
        ["python", "-m", "tools.docstrings"],
        ["stubtest", "--concise", "--allowlist", ALLOWLIST, *compiled_modules()],
    ]


def commands(files: list[str], reformat: bool, tidy: bool) -> list[list[str]]:
    chosen = files or all_files()

    def ending(*suffixes: str) -> list[str]:
        return [path for path in chosen if path.endswith(suffixes)]

    def over(suffixes: str, *command: str) -> list[list[str]]:
        found = ending(*suffixes.split())
        return [[*command, *found]] if found else []

    if reformat:
        return [["ruff", "format", "--quiet"], *over(".h .c .cpp", "clang-format", "-i")]
    return [
        ["ruff", "format", "--check", "--quiet"],
        ["ruff", "check", "--quiet"],
        *over(".pyx .pxd .pxi", "cython-lint"),
        *over(".h .c .cpp", "clang-format", "--dry-run", "--Werror"),
        *([] if files else type_checks()),
        *(tidy_command(one) for one in ending(".cpp") if tidy and not one.startswith(NOT_TIDIED)),
    ]


def passes(command: list[str]) -> bool:
    program = Path(sys.executable).with_name(command[0])
    done = subprocess.run([program, *command[1:]], capture_output=True, text=True, check=False)
    if done.returncode:
        print(f"FAILED: {' '.join(command[:3])}\n{done.stdout}{done.stderr}", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--format", action="store_true", help="reformat instead of checking")
    parser.add_argument("--no-tidy", action="store_true", help="leave out clang-tidy, the slowest")
    arguments = parser.parse_args()
    if arguments.format and not passes(["python", "-m", "tools.docstrings", "--write"]):
        return 1
    chosen = commands(arguments.files, arguments.format, not arguments.no_tidy)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = list(pool.map(passes, chosen)).count(False)
    print(f"lint: {len(chosen) - failed} of {len(chosen)} commands succeeded")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
