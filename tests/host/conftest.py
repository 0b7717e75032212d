import textwrap
from pathlib import Path

import pytest
from support.host_library import HostLibrary
from support.kernels import build_kernels

import ascendrt as art
from ascendrt.host import library_path


@pytest.fixture(scope="session")
def kernel_binary():
    return build_kernels(Path(__file__).with_name("kernels.cpp"), core="cube")


@pytest.fixture(scope="session")
def image(kernel_binary):
    return kernel_binary.read_bytes()


@pytest.fixture
def host():
    """The library that ascendrt has loaded, in a context of its own, which is left clean."""
    art.Device(0).synchronize()
    with open("/proc/self/maps") as maps:
        mapped = {line.split(maxsplit=5)[-1].strip() for line in maps}
    ours = str(Path(library_path()).resolve())
    names = ("/libascendrt_host.so", "/libacl_rt.so")
    library = HostLibrary(ours if ours in mapped else min(p for p in mapped if p.endswith(names)))
    before = library.make("aclrtGetCurrentContext", ...)
    context = library.make("aclrtCreateContext", ..., 0)
    library.text()
    yield library
    library.ok("aclrtDestroyContext", context)
    library.ok("aclrtSetCurrentContext", before)
    library.text()
    library.aclrtGetLastError(0)


@pytest.fixture(scope="session")
def run_host(run_python, kernel_binary):
    """Runs code in a fresh process that has `host`, `image` and no ascendrt."""
    prelude = textwrap.dedent("""
        import ctypes, os, pathlib, sys, time
        from support.host_library import *
        host, image = HostLibrary(sys.argv[1]), pathlib.Path(sys.argv[2]).read_bytes()
    """)

    def run(code, **options):
        return run_python(prelude + textwrap.dedent(code), library_path(), kernel_binary, **options)

    return run
