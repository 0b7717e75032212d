"""ascendrt check: a program on the host device, under the checker."""

from __future__ import annotations

import sys
import tempfile
from argparse import Namespace
from collections import Counter

from ascendrt._cli.run import add_arguments as add_arguments
from ascendrt._cli.run import end_like, program_environment, run_program


def run(arguments: Namespace) -> int:
    """The program's own status if that is a failure; otherwise 1 if anything was found."""
    with tempfile.NamedTemporaryFile("r", prefix="ascendrt-check-") as log:
        settings = {"ASCENDRT_CHECK": "1", "ASCENDRT_CHECK_LOG": log.name}
        status = run_program(arguments.program, program_environment() | settings)
        kinds = Counter(log.read().split())
    unchecked = kinds.pop("unchecked", 0)
    summary = ", ".join(f"{count} {kind}" for kind, count in kinds.items()) or "nothing"
    if unchecked:
        summary += f"; but {unchecked} of the program's kernels ran unchecked"
    print(f"ascendrt check: found {summary}", file=sys.stderr)
    return end_like(status) or int(bool(kinds))
