"""From a source file to a loadable kernel binary.

A source is preprocessed (unit), its kernels and their types are read from the result (kernels,
scopes), and a plan says what to build (plan). host_binary or npu_binary builds it, and the
descriptions are stored inside the binary (metadata), which is kept in the cache.
"""

from __future__ import annotations

import os
from pathlib import Path

from ascendrt._compile import cache, diagnostics, host_binary, host_compiler, metadata, npu_binary
from ascendrt._compile.request import Request
from ascendrt._compile.tools import ToolError


def build(request: Request) -> tuple[Path, bytes]:
    """The binary's place in the cache, and its content."""
    toolkit = None if request.chip is None else npu_binary.Toolkit(request.toolkit)
    on_host = toolkit is None
    programs = toolkit.identity() if toolkit else host_compiler.identity()
    key = cache.digest(request, cache.package_digest(), programs)
    if found := cache.lookup(key):
        return found
    source = request.source
    # An AI CPU kernel is found by its library's name, so text gets a name of its own.
    stem = (
        os.path.splitext(os.path.basename(source.name))[0]
        if source.folder
        else f"kernels_{key[:8]}"
    )
    name = f"lib{stem}.so" if on_host else f"{stem}.o"
    with cache.workspace() as work:
        cache.start_clock(work)
        try:
            if toolkit:
                image, described, inputs = npu_binary.build(request, toolkit, work)
            else:
                image, described, inputs = host_binary.build(request, name, work)
        except ToolError as error:
            raise diagnostics.explain(str(error), source, on_host=on_host) from None
        image = metadata.attach(image, described)
        return cache.store(key, name, image, inputs, work), image
