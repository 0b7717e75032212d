"""Runs a user's program with our libraries preloaded, for `run`, `check` and `trace`."""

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
from argparse import REMAINDER, ArgumentParser
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import FrameType

from ascendrt import host

NOT_STARTED = (126, 127)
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


def _prepend(environment: dict[str, str], name: str, first: str) -> None:
    environment[name] = ":".join(filter(None, (first, environment.get(name))))


def preloading(base: Mapping[str, str], libraries: Sequence[Path], *, last: bool) -> dict[str, str]:
    """`base`, with `libraries` preloaded before or after those that it names."""
    environment = dict(base)
    ours, theirs = [*map(str, libraries)], [*filter(None, [base.get("LD_PRELOAD")])]
    environment["LD_PRELOAD"] = ":".join(theirs + ours if last else ours + theirs)
    # AddressSanitizer refuses to start behind a preloaded library. Ours replace nothing of its.
    _prepend(environment, "ASAN_OPTIONS", "verify_asan_link_order=0")
    return environment


def program_environment(base: Mapping[str, str] | None = None) -> dict[str, str]:
    """`base` (by default our own environment), changed so that CANN's names are the host device.

    The libraries are preloaded, because a program's RPATH comes before LD_LIBRARY_PATH. They come
    last, so that a tracer sees each call first.
    """
    folder = library_folder()
    libraries = sorted(set(folder.glob("lib*.so")) - set(folder.glob("libascendrt_*")))
    environment = preloading(os.environ if base is None else base, libraries, last=True)
    _prepend(environment, "LD_LIBRARY_PATH", str(folder))
    return environment | {"ASCENDRT_BACKEND": "host"}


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
