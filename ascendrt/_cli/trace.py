"""ascendrt trace: record an unchanged program, through a preloaded library."""

from __future__ import annotations

import os
import shlex
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ascendrt._errors import BackendError
from ascendrt._runtime import launcher
from ascendrt._runtime.base import backend
from ascendrt._trace import Trace
from ascendrt._trace.reading import DEFAULT_CAPACITY, Source


def add_arguments(parser: ArgumentParser) -> None:
    launcher.add_arguments(parser)
    parser.usage = "%(prog)s [-o FILE] [options] -- PROGRAM [ARGUMENT ...]"
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="a report for .html, msMemScope's columns for .csv, or else Chrome trace JSON for "
        "Perfetto; may be repeated",
    )
    parser.add_argument("--stacks", action="store_true", help="record where each call was made")
    parser.add_argument(
        "--device-times", action="store_true", help="record when queued work ran on the device"
    )
    parser.add_argument(
        "--capacity",
        type=int,
        default=DEFAULT_CAPACITY,
        metavar="N",
        help="the most events to keep (default: %(default)s)",
    )


def _ensure_writable(path: Path) -> None:
    """Fail before the program runs, and leave what is there as it is."""
    if not os.path.lexists(path):
        path.touch()
        path.unlink()
    elif not path.is_fifo():
        path.open("ab").close()


def _chosen_backend() -> str:
    try:
        return backend()
    except BackendError:  # a CANN that we cannot use may still be all that the program needs
        return "cann"


def _environment(chosen: str, log: str) -> dict[str, str]:
    tracer = launcher.library_folder() / "libascendrt_preload.so"
    base = launcher.program_environment() if chosen == "host" else os.environ
    return launcher.preloading(base, [tracer], last=False) | {"ASCENDRT_TRACE_LOG": log}


def run(arguments: Namespace) -> int:
    for path in arguments.output:
        _ensure_writable(path)
    chosen = _chosen_backend()
    # The log is a file in memory: it outlives the program however that ends, and needs no disk.
    descriptor = os.memfd_create("ascendrt-trace")
    try:
        source = Source(arguments.capacity, arguments.stacks, arguments.device_times, descriptor)
        environment = _environment(chosen, f"/proc/{os.getpid()}/fd/{descriptor}")
        status = launcher.run_program(arguments.program, environment)
    finally:
        os.close(descriptor)
    words = arguments.program[arguments.program[0] == "--" :]
    recording = source.read(chosen, shlex.join([Path(words[0]).name, *words[1:]])[:100])
    if status in launcher.NOT_STARTED and not recording.events:
        return status  # and keep any earlier file
    trace = Trace(recording)
    for path in arguments.output:
        try:
            trace.save(path)
        except OSError as error:
            print(f"ascendrt trace: {path}: {error.strerror}", file=sys.stderr)
            status = status or 1
        else:
            print(f"ascendrt trace: wrote {path}", file=sys.stderr)
    print(trace.summary(), file=sys.stderr)
    return launcher.end_like(status)
