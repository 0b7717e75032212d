"""ascendrt check: a program on the host device, under the checker."""

from __future__ import annotations

import os
import signal
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections import Counter

from ascendrt._runtime import launcher
from ascendrt._runtime.checking import KINDS


def add_arguments(parser: ArgumentParser) -> None:
    launcher.add_arguments(parser)
    parser.usage = "%(prog)s [--fail-unchecked] [--ignore KIND] -- PROGRAM [ARGUMENT ...]"
    parser.add_argument(
        "--fail-unchecked",
        action="store_true",
        help="also fail if a kernel ran that was not built for the checker",
    )
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        choices=KINDS,
        metavar="KIND",
        help=f"drop findings of this kind, which is one of {', '.join(KINDS)}; may be repeated",
    )


def run(arguments: Namespace) -> int:
    """The program's own status if that is a failure; otherwise 1 if anything was found."""
    with tempfile.NamedTemporaryFile("r", prefix="ascendrt-check-") as log:
        settings = {"ASCENDRT_CHECK": "1", "ASCENDRT_CHECK_LOG": log.name}
        ignored = [os.environ.get("ASCENDRT_CHECK_IGNORE", ""), *arguments.ignore]
        settings["ASCENDRT_CHECK_IGNORE"] = ",".join(filter(None, ignored))
        status = launcher.run_program(arguments.program, launcher.program_environment() | settings)
        kinds = Counter(log.read().split())
    if status in launcher.NOT_STARTED and not kinds:
        return status
    unchecked = kinds.pop("unchecked", 0)
    summary = ", ".join(f"{count} {kind}" for kind, count in kinds.items()) or "nothing"
    if status < 0:
        summary += (
            f" before the program was ended by signal {-status} ({signal.strsignal(-status)})"
        )
    if unchecked:
        summary += f"; but {unchecked} of the program's kernels ran unchecked"
    print(f"ascendrt check: found {summary}", file=sys.stderr)
    return launcher.end_like(status) or int(bool(kinds or (unchecked and arguments.fail_unchecked)))
