"""Finds and runs compilers and linkers."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ascendrt import host
from ascendrt._compile.cache import digest, fingerprint
from ascendrt._errors import MachineError

INCLUDE_DIR = host.include_dir()
_SEARCH_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")
MISSING_INCLUDE = re.compile(
    r"^.*fatal error: (?:'(.+)' file not found|(.+): No such file or directory)", re.MULTILINE
)


class Result(NamedTuple):
    succeeded: bool
    output: bytes
    messages: str


class ToolError(Exception):
    """A tool failed; the argument is what it said."""


def attempt(command: Sequence[str | Path]) -> Result:
    import subprocess  # noqa: PLC0415 (a cache hit has no need of it)

    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
            # Messages are searched for names, so they must be in English.
            env={**os.environ, "LC_ALL": "C"},
        )
    except OSError as error:
        raise MachineError(f"cannot run {command[0]}: {error.strerror}") from error
    messages = done.stderr.decode(errors="replace")
    if done.returncode and not messages.strip():
        messages = f"{command[0]} ended with status {done.returncode}"
    return Result(done.returncode == 0, done.stdout, messages)


def run(command: Sequence[str | Path]) -> Result:
    result = attempt(command)
    if not result.succeeded:
        raise ToolError(result.messages)
    return result


def scratch(work: Path, suffix: str) -> Path:
    """A new file name in the folder `work`."""
    return work / f"ascendrt-{len(os.listdir(work))}{suffix}"


def identity(command: Sequence[str]) -> object:
    """Changes when the programs named in `command` do. It starts no process."""
    programs = [found for word in command if (found := shutil.which(word))]
    settings = [os.environ.get(name) for name in _SEARCH_VARIABLES]
    return tuple(command), [(path, fingerprint(path, False)) for path in programs], settings


@cache
def _words(command: str) -> tuple[str, ...]:
    return tuple(shlex.split(command))


def system_compiler() -> tuple[str, ...]:
    advice = "install g++ or clang++ (for example `apt install g++`), or name one in CXX"
    try:
        words = _words(os.environ.get("CXX", ""))
    except ValueError as error:
        raise MachineError(f"CXX cannot be read ({error}); {advice}") from error
    if words and not shutil.which(words[0]):
        raise MachineError(f"the C++ compiler {words[0]!r} that CXX names was not found; {advice}")
    found = words or [name for name in ("g++", "clang++", "c++") if shutil.which(name)][:1]
    if not found:
        raise MachineError(f"kernels for the host device need a C++ compiler; {advice}")
    return tuple(found)


@cache
def _cpu_features() -> list[str]:
    with suppress(OSError), open("/proc/cpuinfo", encoding="ascii", errors="replace") as file:
        first_cpu = takewhile(str.strip, file)
        return [line for line in first_cpu if line.startswith(("flags", "Features", "CPU part"))]
    return [os.uname().nodename]


def host_identity() -> str:
    """Changes with the system's compiler and the CPU."""
    return digest(identity(system_compiler()), _cpu_features())
