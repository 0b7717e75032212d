"""What a build for the checker adds to the ordinary commands."""

from __future__ import annotations


def compile_flags(is_clang: bool) -> list[str]:
    """For preprocessing and compiling. They are not passed to the linker."""
    return []


def link_flags(is_clang: bool) -> list[str]:
    return []


def forced_includes() -> list[str]:
    """Headers under the package's include folder that come before everything else."""
    return []
