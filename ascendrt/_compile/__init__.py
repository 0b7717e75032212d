"""From a source file to a loadable kernel binary.

A source is preprocessed (unit), its kernels and their types are read from the result (kernels,
scopes), and a plan says what to build (plan). host_binary or npu_binary builds it, and the
descriptions are stored inside the binary (metadata), which is kept in the cache.
"""

from __future__ import annotations

from pathlib import Path

from ascendrt._compile import cache, tools
from ascendrt._compile.request import Request


def build(request: Request) -> tuple[Path, bytes]:
    """The binary's place in the cache, and its content."""
    toolkit = None if request.chip is None else tools.Toolkit(request.toolkit)
    programs = toolkit.identity() if toolkit else tools.host_identity()
    key = cache.digest(request, cache.package_digest(), programs)
    return cache.lookup(key) or _build_afresh(request, toolkit, key)


def _build_afresh(request: Request, toolkit: tools.Toolkit | None, key: str) -> tuple[Path, bytes]:
    # Importing these takes longer than all of a cache hit.
    from ascendrt._compile import diagnostics, metadata  # noqa: PLC0415
    from ascendrt._compile.host import binary as host_binary  # noqa: PLC0415
    from ascendrt._compile.npu import binary as npu_binary  # noqa: PLC0415

    source = request.source
    # An AI CPU kernel is found by its library's name, so text gets a name of its own.
    stem = Path(source.name).stem if source.folder else f"kernels_{key[:8]}"
    name = f"{stem}.o" if toolkit else f"lib{stem}.so"
    with cache.workspace() as work:
        cache.start_clock(work)
        try:
            if toolkit:
                image, described, inputs = npu_binary.build(request, toolkit, work)
            else:
                image, described, inputs = host_binary.build(request, name, work)
        except tools.ToolError as error:
            raise diagnostics.explain(str(error), source, on_host=not toolkit) from None
        image = metadata.attach(image, described)
        return cache.store(key, name, image, inputs, work), image
