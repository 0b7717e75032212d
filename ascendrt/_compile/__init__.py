"""From a source file to a loadable kernel binary.

A source is preprocessed and its kernels are found in the result (source/), and a plan says what to
build. host/ or npu/ builds it, and asks the compiler for the kernels' types (layouts). Their
descriptions are stored inside the binary (metadata), which is kept in the cache.
"""

from __future__ import annotations

import os
import warnings
from contextlib import ExitStack
from pathlib import Path

from ascendrt._compile import cache, tools
from ascendrt._compile.npu.toolkit import Toolkit
from ascendrt._compile.request import Request
from ascendrt._errors import CompileError


def build(request: Request) -> tuple[Path, bytes]:
    """The binary's place in the cache, and its content."""
    toolkit = None if request.chip is None else Toolkit(request.toolkit)
    programs = toolkit.identity() if toolkit else tools.host_identity()
    key = cache.digest(request, cache.package_digest(), programs)
    entry = cache.lookup(key) or _build_afresh(request, toolkit, key)
    for text in entry.warnings:
        warnings.warn(text, RuntimeWarning, stacklevel=3)
    return entry.path, entry.image


def _build_afresh(request: Request, toolkit: Toolkit | None, key: str) -> cache.Entry:
    # Importing these takes longer than all of a cache hit.
    from ascendrt._compile import diagnostics, metadata  # noqa: PLC0415
    from ascendrt._compile.host import binary as host_binary  # noqa: PLC0415
    from ascendrt._compile.npu import binary as npu_binary  # noqa: PLC0415
    from ascendrt._trace.recorder import begin_compile  # noqa: PLC0415

    source = request.source
    # An AI CPU kernel is found by its library's name, so text gets a name of its own.
    stem = Path(source.name).stem if source.folder else f"kernels_{key[:8]}"
    name = f"{stem}.o" if toolkit else f"lib{stem}.so"
    with cache.workspace() as work, ExitStack() as traced:
        traced.callback(begin_compile(os.fsencode(request.kernel or Path(source.name).name)).end)
        cache.start_clock(work)
        try:
            if toolkit:
                built = npu_binary.build(request, toolkit, work)
            else:
                built = host_binary.build(request, name, work)
        except tools.ToolError as error:
            raise diagnostics.explain(str(error), source, on_host=not toolkit) from None
        except RecursionError:
            raise CompileError(f"{source.name} nests its types too deeply to be read") from None
        image = metadata.attach(built.image, built.described)
        return cache.store(key, name, image, built.inputs, built.warnings, work)
