"""Kernel binaries for tests."""

from dataclasses import replace
from pathlib import Path

from ascendrt._compile import build
from ascendrt._compile.request import make_request


def build_kernels(source, *, kernel=None, tiling_key=None, **compile_options) -> Path:
    """Build `source` for the host device, whatever the backend, and return the binary's path.

    It takes the options of `Device.compile`, and `instrumented`. The binary holds every tiling key
    that the kernels list; with `kernel`, only that one (a template with its arguments).
    """
    request = make_request(source, **compile_options)
    return build(replace(request, kernel=kernel, tiling_key=tiling_key, every_key=True))[0]
