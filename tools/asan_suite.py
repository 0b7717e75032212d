"""Runs the Python suite under ASan and UBSan: python -m tools.asan_suite [PYTEST_ARGUMENT...].

The package is built in a copy of the tree, so that the checkout's own build stays as it is.
"""

from __future__ import annotations

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

TREE = Path("build/asan-tree").resolve()
FOLDERS = (
    "ascendrt",
    "ascendrt_pytest",
    "benchmarks",
    "csrc",
    "docs",
    "examples",
    "tests",
    "tools",
)
FILES = ("CONTRIBUTING.md", "pyproject.toml", "README.md", "setup.py")


def copy_tree() -> None:
    """Keep the files' times, so that the build there stays incremental."""
    for name in FOLDERS:
        shutil.rmtree(TREE / name, ignore_errors=True)
        shutil.copytree(name, TREE / name, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    for name in FILES:
        shutil.copy2(name, TREE)


def sanitizer_flags() -> str:
    presets = json.loads(Path("csrc/CMakePresets.json").read_text())["configurePresets"]
    (flags,) = [
        one["cacheVariables"]["CMAKE_CXX_FLAGS"] for one in presets if one["name"] == "asan"
    ]
    return str(flags).replace("$env{CXXFLAGS}", os.environ.get("CXXFLAGS", ""))


def main(pytest_arguments: list[str]) -> None:
    copy_tree()
    os.environ.setdefault("ASCENDRT_CACHE_DIR", str(Path("build/kernels").resolve()))
    flags = sanitizer_flags()
    building = {**os.environ, "ASCENDRT_BUILD_PRESET": "asan", "CXXFLAGS": flags, "LDFLAGS": flags}
    for command in (
        [sys.executable, "setup.py", "-q", "build_ext", "--inplace"],
        ["cmake", "--build", "build/asan", "--target", "native_tests", "--", "--quiet"],
        ["ctest", "--test-dir", "build/asan", "--output-on-failure"],
    ):
        subprocess.run(command, cwd=TREE, env=building, check=True)
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    # libstdc++ comes second, or ASan finds no __cxa_throw to wrap. CPython leaks by design, and
    # the suite has a leak check of its own.
    preload = [
        subprocess.check_output([*compiler, f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    testing = {
        **os.environ,
        "ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0:quarantine_size_mb=16",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "LD_PRELOAD": " ".join(preload),
        "PYTHONPATH": str(TREE),
        "CXX": shlex.join(["env", "-u", "LD_PRELOAD", *compiler]),
    }
    pytest = [sys.executable, "-m", "pytest", *pytest_arguments]
    subprocess.run(pytest, cwd=TREE, env=testing, check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
