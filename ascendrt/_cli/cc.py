"""`ascendrt cc`: builds a program, a launcher library or a kernel binary for the host device."""

from __future__ import annotations

import argparse
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ascendrt._compile import build, metadata
from ascendrt._compile.host.program import build_program
from ascendrt._compile.request import Request, Source, make_request
from ascendrt._runtime import base as _base

_LINKER_INPUTS = {".o", ".a", ".so"}
# Options that go on unchanged: the destination, the value's name, and the help.
_PASSED_ON = {
    "-L": ("link", "FOLDER", "look for libraries here"),
    "-l": ("link", "NAME", "link a library"),
    "-W": ("link", "l,OPTION", "a linker option; warning options have no effect"),
    "-f": ("compile", "OPTION", "a compiler option"),
    "-O": ("compile", "LEVEL", "optimisation level (default: 3)"),
}


def _add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", dest="output", type=Path, default=Path("a.out"), metavar="FILE", help="the output")
    add(
        "-I",
        dest="includes",
        action="append",
        default=[],
        metavar="FOLDER",
        help="look for headers here",
    )
    add(
        "-D",
        dest="defines",
        action="append",
        default=[],
        metavar="NAME[=VALUE]",
        help="define a macro",
    )
    for flag, (stage, value, text) in _PASSED_ON.items():
        add(
            flag,
            dest=stage,
            action="append",
            default=[],
            type=flag.__add__,
            metavar=value,
            help=text,
        )
    add(
        "-std",
        dest="compile",
        action="append",
        type="-std=".__add__,
        metavar="c++NN",
        help="the C++ standard (default: gnu++17)",
    )
    add("-pthread", action="store_true", help="always on")
    add("-g", dest="compile", action="append_const", const="-g", help="keep debug information")
    add("--shared", "-shared", action="store_true", help="build a library of launchers, for ctypes")
    add(
        "--kernel",
        action="store_true",
        help="build a binary for aclrtBinaryLoadFromFile or Device.load",
    )
    add(
        "--cce-auto-sync",
        choices=("on", "off"),
        default="on",
        help="off: the checker assumes no automatic synchronisation",
    )
    add("--core", choices=metadata.CORES, default="vector", help="the kernels' core type")
    add("--tiling", type=Path, metavar="HEADER", help="the operator's BEGIN_TILING_DATA_DEF header")
    add(
        "--check",
        action="store_true",
        help="instrument kernels for the checker, as ASCENDRT_CHECK=1 does",
    )


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "first", type=Path, metavar="FILE", help=".cpp, .asc or .c source, or an object"
    )
    # argparse takes only one run of files, so what follows the first is parsed in run().
    parser.add_argument(
        "rest", nargs=argparse.REMAINDER, metavar="...", help="more files and options"
    )
    _add_options(parser)
    parser.set_defaults(show_help=parser.print_help)


def _kernel_binary(requests: Sequence[Request]) -> bytes:
    request = requests[0]
    if len(requests) > 1:
        lines = b"".join(b'#include "%s"\n' % os.fsencode(one.source.name) for one in requests)
        request = replace(request, source=Source("<files>", lines))
    _, image = build(replace(request, every_key=True))
    kernels = metadata.read(image).kernels
    if not any(info.symbol for info in kernels):
        raise ValueError(
            f"{kernels[0].name} is not a single kernel yet; instantiate a template explicitly in "
            "the source, and fix a tiling key that #if tests with -DTILING_KEY_VAR=<key>"
        )
    return image


def _write(output: Path, image: bytes) -> None:
    """Replace the file rather than write into it, since a process may be running the old one."""
    if output.exists() and not output.is_file():
        output.write_bytes(image)
        return
    draft = output.with_name(f".{output.name}.{os.getpid()}")
    try:
        draft.touch(0o777)
        draft.write_bytes(image)
        draft.replace(output)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(output)) from None


def run(arguments: Namespace) -> int:
    parser = ArgumentParser(prog="ascendrt cc", add_help=False)
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument("-h", "--help", action="store_true")
    _add_options(parser)
    parser.parse_intermixed_args(arguments.rest, arguments)
    if arguments.help:
        arguments.show_help()
        return 0
    files, output = [arguments.first, *arguments.files], arguments.output
    linked = [path for path in files if _LINKER_INPUTS.intersection(path.suffixes)]
    if arguments.kernel and (arguments.shared or linked or arguments.link or arguments.compile):
        parser.error("--kernel takes only source files, -I, -D, --core, --tiling and --check")
    if arguments.core == "aicpu" and not arguments.kernel:
        parser.error("--core aicpu needs --kernel")
    if output.exists() and any(path.exists() and output.samefile(path) for path in files):
        parser.error(f"the output {output} is also an input")
    instrumented = arguments.check or bool(_base.check_setting())
    macros = (text.partition("=") for text in arguments.defines)
    defines = {name: value if equals else "1" for name, equals, value in macros}
    requests = [
        make_request(
            path,
            core=arguments.core,
            defines=defines,
            include_dirs=arguments.includes,
            tiling=arguments.tiling,
            instrumented=instrumented,
            auto_sync=arguments.cce_auto_sync == "on",
        )
        for path in files
        if path not in linked
    ]
    if arguments.kernel:
        image = _kernel_binary(requests)
    else:
        image = build_program(
            requests,
            soname=output.name if arguments.shared else None,
            instrumented=instrumented,
            compile_flags=arguments.compile,
            link_inputs=[
                *(str(path.absolute()) for path in linked),
                *arguments.link,
                *arguments.compile,
            ],
        )
    _write(output, image)
    return 0
