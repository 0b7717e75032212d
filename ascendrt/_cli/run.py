"""ascendrt run: a program that was linked against CANN, on the host device."""

from __future__ import annotations

import atexit
import functools
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from argparse import REMAINDER, ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import FrameType

from ascendrt import host

_PASSED_ON = (
    *(signal.SIGINT, signal.SIGQUIT, signal.SIGTERM),
    *(signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2),
)
_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s -- PROGRAM [ARGUMENT ...]"
    parser.add_argument("program", nargs=REMAINDER, help="the program and its arguments")


@functools.cache
def library_folder() -> Path:
    """The package's libraries, by a path that LD_PRELOAD can hold: it has no way to quote."""
    folder = host.library_path().parent
    if not re.search(r"[\s:;$]", str(folder)):
        return folder
    link = Path(tempfile.mkdtemp(prefix="ascendrt-")) / "lib"
    atexit.register(shutil.rmtree, link.parent, ignore_errors=True)
    link.symlink_to(folder)
    return link


def program_environment(base: Mapping[str, str] | None = None) -> dict[str, str]:
    """`base` (by default our own environment), changed so that CANN's names are the host device.

    The libraries are preloaded, because a program's RPATH comes before LD_LIBRARY_PATH.
    """
    environment = dict(os.environ if base is None else base)
    folder = library_folder()

    def join(name: str, *parts: str | Path | None) -> None:
        environment[name] = ":".join(str(part) for part in parts if part)

    libraries = sorted(set(folder.glob("lib*.so")) - set(folder.glob("libascendrt_*")))
    join("LD_PRELOAD", environment.get("LD_PRELOAD"), *libraries)
    join("LD_LIBRARY_PATH", folder, environment.get("LD_LIBRARY_PATH"))
    # AddressSanitizer refuses to start behind a preloaded library. Ours replace nothing of its.
    join("ASAN_OPTIONS", "verify_asan_link_order=0", environment.get("ASAN_OPTIONS"))
    environment["ASCENDRT_BACKEND"] = "host"
    return environment


def _in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def run_program(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Run `command` (after any leading `--`) to its end, passing on the signals that we get.

    Gives its exit status, or minus the signal that ended it. As in a shell, 127 and 126 mean
    that it was not found or could not be started.
    """
    command = command[1:] if command and command[0] == "--" else command
    if not command:
        raise ValueError("name the program to run, after --")
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _frame: FrameType | None) -> None:
        if child is None:
            early.append(number)
        elif number not in _FROM_KEYBOARD or not _in_foreground():  # else it got its own
            child.send_signal(number)

    heard = [number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, pass_on) for number in heard}
    try:
        sys.stdout.flush()
        try:
            child = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError as error:
            print(f"ascendrt: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
            return 127 if isinstance(error, FileNotFoundError) else 126
        for number in early:
            child.send_signal(number)
        return child.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def end_like(status: int) -> int:
    """Give a status of `run_program` to exit with; where that is a signal, die of it instead."""
    if status >= 0:
        return status
    atexit._run_exitfuncs()
    sys.stdout.flush()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the program's core is the one to keep
    if -status != signal.SIGKILL:
        signal.signal(-status, signal.SIG_DFL)
    os.kill(os.getpid(), -status)
    return 128 - status


def run(arguments: Namespace) -> int:
    return end_like(run_program(arguments.program, program_environment()))
