"""What to build: everything that a binary depends on, apart from files and tools."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ascendrt._compile.metadata import CORES

PathLike = str | os.PathLike[str]
Defines = Mapping[str, object]
_MACRO_NAME = re.compile(r"[A-Za-z_]\w*(\([\w, .]*\))?", re.ASCII)
_AUTO_SYNC = {"--cce-auto-sync": True, "--cce-auto-sync=on": True, "--cce-auto-sync=off": False}


@dataclass(frozen=True)
class Source:
    """A file as it was when it was read, or text."""

    # What messages call it.
    name: str
    content: bytes
    # Where its quoted includes are looked for first; None for text.
    folder: str | None = None

    @classmethod
    def of(cls, source: PathLike, what: str = "source") -> Source:
        if isinstance(source, str):
            name, content, folder = f"<{what}>", source.encode(errors="surrogateescape"), None
        elif isinstance(source, os.PathLike):
            path = Path(source).absolute()
            name, content, folder = str(path), path.read_bytes(), str(path.parent)
        else:
            raise TypeError(f"{what} must be text or a Path, not {type(source).__name__}")
        return cls(name, content.removeprefix(codecs.BOM_UTF8), folder)


@dataclass(frozen=True)
class Request:
    source: Source
    core: str = "vector"
    defines: tuple[tuple[str, str], ...] = ()
    include_dirs: tuple[str, ...] = ()
    tiling: Source | None = None
    instrumented: bool = False
    # Whether the NPU's compiler orders vector and scalar operations. The checker assumes the same.
    auto_sync: bool = True
    debug: bool = False
    # Further compiler flags, which follow ours.
    options: tuple[str, ...] = ()
    # The NPU to build for; None builds for the host device.
    chip: str | None = None
    # The CANN install whose tools build for it.
    toolkit: str = ""
    # A variant holds only this kernel, with any template arguments, for `tiling_key`.
    kernel: str | None = None
    tiling_key: int | None = None
    # Build every tiling key at once, however many there are.
    every_key: bool = False

    def search_path(self) -> list[str]:
        sources = (self.source, self.tiling)
        return [*(s.folder for s in sources if s and s.folder), *self.include_dirs]


def _macro(name: object, value: object) -> tuple[str, str]:
    if not isinstance(name, str) or not _MACRO_NAME.fullmatch(name):
        raise ValueError(f"defines: {name!r} is not a macro name")
    if value is None or isinstance(value, bool | np.bool_):
        return name, "1" if value is None or value else "0"
    if not isinstance(value, str | int | float | np.integer | np.floating):
        raise TypeError(f"defines: {name} must be text or a number, not {type(value).__name__}")
    text = str(value)
    if re.search(r"[\n\r\0]|\\\s*$", text):
        raise ValueError(f"defines: the value of {name} must be one line")
    return name, text


def _options(options: Iterable[str]) -> list[str]:
    if isinstance(options, str | bytes):
        raise TypeError("options must be a sequence of flags, not one string")
    flags = list(options)
    for flag in flags:
        if not isinstance(flag, str):
            raise TypeError(f"options must hold text, not {type(flag).__name__}")
        if "\0" in flag or (flag.startswith("--cce-auto-sync=") and flag not in _AUTO_SYNC):
            raise ValueError(f"options: {flag!r} is not a compiler flag")
    return flags


def make_request(
    source: PathLike,
    *,
    core: str = "vector",
    defines: Defines | None = None,
    include_dirs: Iterable[PathLike] = (),
    tiling: PathLike | None = None,
    instrumented: bool = False,
    auto_sync: bool = True,
    debug: bool = False,
    options: Iterable[str] = (),
) -> Request:
    """Check the arguments of `Device.compile`, and read its files."""
    if core not in CORES:
        raise ValueError(f"core must be one of {', '.join(CORES)}, not {core!r}")
    if defines is not None and not isinstance(defines, Mapping):
        raise TypeError(f"defines must map names to values, not be a {type(defines).__name__}")
    if isinstance(include_dirs, str | os.PathLike):
        raise TypeError("include_dirs must be a sequence of folders, not one folder")
    flags = _options(options)
    switches = [_AUTO_SYNC[flag] for flag in flags if flag in _AUTO_SYNC]
    return Request(
        Source.of(source),
        core,
        tuple(_macro(name, value) for name, value in (defines or {}).items()),
        tuple(str(Path(folder).absolute()) for folder in include_dirs),
        None if tiling is None else Source.of(tiling, "tiling"),
        instrumented,
        auto_sync=bool(auto_sync) and all(switches[-1:]),
        debug=bool(debug),
        options=tuple(flag for flag in flags if flag not in _AUTO_SYNC),
    )
