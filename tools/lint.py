"""Runs every linter and type check: python -m build_support.lint [--format].

Needs a finished in-place build.
"""

from __future__ import annotations

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from build_support.native import Build

FOLDERS = ("ascendrt", "benchmarks", "csrc", "examples", "tests")
BUILT = ("ascendrt/include", "ascendrt/lib")
TYPED = ("ascendrt", "ascendrt_pytest", "build_support", "csrc/abi", "examples", "setup.py")
TYPICAL_USE = "tests/api/typical_use.py"
ALLOWLIST = "build_support/stubtest_allowlist.txt"


def files(*suffixes: str) -> list[str]:
    found = (path for folder in FOLDERS for path in sorted(Path(folder).rglob("*")))
    return [
        str(path) for path in found if path.suffix in suffixes and not str(path).startswith(BUILT)
    ]


def compiled_modules() -> list[str]:
    """Those whose types are stubs. The rest are checked as source."""
    return sorted({f"ascendrt.{path.name.split('.')[0]}" for path in Path("ascendrt").glob("*.so")})


def tidy(source: str, includes: list[str]) -> list[str]:
    return ["clang-tidy", "--quiet", source, "--", "-std=c++17", *includes]


def checks() -> list[list[str]]:
    includes = Build(Path("build/native")).include_flags()
    return [
        ["ruff", "format", "--check", "--quiet"],
        ["ruff", "check", "--quiet"],
        ["cython-lint", *files(".pyx", ".pxd", ".pxi")],
        ["clang-format", "--dry-run", "--Werror", *files(".h", ".c", ".cpp")],
        ["mypy", "--strict", *(name for name in TYPED if Path(name).exists())],
        ["mypy", "--strict", "--cache-dir=build/mypy-use", TYPICAL_USE],
        ["pyright", "--pythonpath", sys.executable, TYPICAL_USE],
        ["stubtest", "--concise", "--allowlist", ALLOWLIST, *compiled_modules()],
        *(tidy(source, includes) for source in files(".cpp")),
    ]


def passes(command: list[str]) -> bool:
    program = Path(sys.executable).with_name(command[0])
    done = subprocess.run([program, *command[1:]], capture_output=True, text=True, check=False)
    if done.returncode:
        print(f"FAILED: {' '.join(command[:3])}\n{done.stdout}{done.stderr}", flush=True)
    return done.returncode == 0


def main() -> int:
    if sys.argv[1:] == ["--format"]:
        commands = [["ruff", "format"], ["clang-format", "-i", *files(".h", ".c", ".cpp")]]
    else:
        commands = checks()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = list(pool.map(passes, commands)).count(False)
    print(f"lint: {len(commands) - failed} of {len(commands)} commands succeeded")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
