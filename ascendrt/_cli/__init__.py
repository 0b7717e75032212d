"""The `ascendrt` command.

Each command is a module here with `add_arguments(parser)` and `run(arguments) -> int`. Only the
chosen one is imported.
"""

from __future__ import annotations

import os
import signal
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module

from ascendrt import __version__
from ascendrt._errors import AscendError

COMMANDS = {
    "demo": "compile and run a kernel, and check it against NumPy",
    "info": "show the backend, devices and settings, or explain an error code",
    "cc": "compile and link Ascend C source for the host device",
    "run": "run a program that was linked against CANN on the host device",
    "trace": "record a program's runtime calls",
    "check": "run a program under the checker",
}


def _parser(words: Sequence[str]) -> ArgumentParser:
    parser = ArgumentParser(prog="ascendrt", description="Tools for the Ascend ACL/RT runtime.")
    parser.add_argument("--version", action="version", version=f"ascendrt {__version__}")
    commands = parser.add_subparsers(dest="_command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in words[:1]:
            import_module(f"{__name__}.{name}").add_arguments(command)
    return parser


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else list(argv)
    parser = _parser(words)
    arguments = parser.parse_args(words)
    if arguments._command is None:
        parser.print_help(sys.stderr)
        return 2
    try:
        status: int = import_module(f"{__name__}.{arguments._command}").run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has gone, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (AscendError, OSError, ValueError) as error:
        print(f"ascendrt {arguments._command}: {_message(error)}", file=sys.stderr)
        return 1
    return status
