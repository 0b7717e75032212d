"""ascendrt run: a program that was linked against CANN, on the host device."""

from __future__ import annotations

from argparse import Namespace

from ascendrt._runtime.launcher import add_arguments as add_arguments
from ascendrt._runtime.launcher import end_like, program_environment, run_program


def run(arguments: Namespace) -> int:
    return end_like(run_program(arguments.program, program_environment()))
