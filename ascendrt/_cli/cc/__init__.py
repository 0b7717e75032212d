"""`ascendrt cc`: the compiler and linker of programs, libraries and kernels for the host device."""

from __future__ import annotations

import os
import re
import sys
import warnings
from argparse import REMAINDER, ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ascendrt._cli.cc.options import parse
from ascendrt._compile import build, cache, metadata
from ascendrt._compile.host.program import Program
from ascendrt._compile.request import Request, Source, make_request
from ascendrt._runtime import base as _base


def add_arguments(parser: ArgumentParser) -> None:
    # No word starts with this character, so all of them reach `parse` in their order.
    parser.prefix_chars = "\0"
    parser.add_argument("words", nargs=REMAINDER)


def _request(path: Path, options: Namespace) -> Request:
    defines = {}
    for word in options.macros:
        name, equals, value = word[1:].partition("=")
        defines[name] = value if equals else "1"
        if word[0] == "U":
            del defines[name]
    return make_request(
        path,
        core=options.core,
        defines=defines,
        include_dirs=options.includes,
        tiling=options.tiling,
        instrumented=options.check,
        auto_sync=options.cce_auto_sync == "on",
        options=options.compile,
    )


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


def _write(output: Path, image: bytes, mode: int = 0o666) -> None:
    """Replace the file rather than write into it, since a process may be running the old one."""
    if output.exists() and not output.is_file():
        output.write_bytes(image)
        return
    draft = output.with_name(f".{output.name}.{os.getpid()}")
    try:
        draft.touch(mode)
        draft.write_bytes(image)
        draft.replace(output)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(output)) from None


def _for_make(path: str) -> str:
    return re.sub(r"([ #])", r"\\\1", path).replace("$", "$$")


def _write_rule(options: Namespace, output: Path, inputs: Mapping[str, bool]) -> None:
    """Write the dependency file. `inputs` says of each file whether it is the user's own."""
    names = [_for_make(name) for name, own in inputs.items() if own or options.depend == "all"]
    targets = " ".join(options.targets) or _for_make(str(output))
    rules = [" \\\n ".join([f"{targets}:", *names])]
    if options.phony:
        rules += [f"{name}:" for name in names[1:]]
    _write(options.depfile or output.with_suffix(".d"), os.fsencode("\n".join(rules) + "\n"))


def _write_launcher_headers(program: Program, output: Path) -> None:
    """Each header includes `output`, through which a build tool sees that they have changed."""
    output.parent.mkdir(parents=True, exist_ok=True)
    for name, text in program.launcher_headers().items():
        _write(output.with_name(name), text + b'#include "%s"\n' % os.fsencode(output.name))
    _write(output, b"#pragma once\n")


def _build(program: Program, options: Namespace, output: Path) -> None:
    if options.kind == "objects":
        for index, path in enumerate(options.files):
            output = options.output or Path(f"{path.stem}.o")
            _write(output, program.object(index, output))
            if options.depend:
                _write_rule(options, output, program.inputs(index))
        return
    if options.kind == "headers":
        _write_launcher_headers(program, output)
    elif options.kind == "kernel":
        _write(output, _kernel_binary(program.requests), 0o777)
    elif options.kind == "static":
        _write(output, program.archive(output))
    else:
        image = program.link(output, [*options.link, *options.compile], options.kind == "shared")
        _write(output, image, 0o777)
    if options.depend:
        _write_rule(options, output, program.inputs(*range(len(options.sources))))


def run(arguments: Namespace) -> int:
    options = parse(arguments.words)
    options.check = options.check or bool(_base.check_setting())
    sources = [(_request(path, options), language) for path, language in options.sources]
    with cache.workspace() as work, warnings.catch_warnings():
        warnings.simplefilter("default", RuntimeWarning)
        warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
        _build(Program(sources, options.check, work), options, options.output or Path("a.out"))
    return 0
