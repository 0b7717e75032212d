"""Where the host device's files are, for building and running C and C++ programs against it."""

from __future__ import annotations

from pathlib import Path

__all__ = ["cmake_dir", "gdb_script", "include_dir", "library_path"]

_PACKAGE = Path(__file__).resolve().parent


def library_path() -> Path:
    """The host device's library. Its folder also has it under CANN's names, for `-lascendcl`."""
    return _PACKAGE / "lib" / "libascendrt_host.so"


def include_dir() -> Path:
    """The folder that holds `acl/acl.h` and `kernel_operator.h`."""
    return _PACKAGE / "include"


def cmake_dir() -> Path:
    """The folder for `CMAKE_PREFIX_PATH` and `ASCENDC_CMAKE_DIR`.

    With it, `find_package(ASC)` and `ascendc.cmake` build a project for the host device.
    """
    return _PACKAGE / "_data" / "cmake"


def gdb_script() -> Path:
    """The file for gdb's `-x` or `source`, with which it prints a kernel's tensors."""
    return _PACKAGE / "_data" / "gdb_printers.py"
