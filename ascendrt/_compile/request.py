"""What to build: everything that a binary depends on, apart from files and tools."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ascendrt._compile.metadata import CORES
from ascendrt._errors import CompileError

PathLike = str | os.PathLike[str]
Defines = Mapping[str, object]
_MACRO_NAME = re.compile(r"[A-Za-z_]\w*(\([\w, .]*\))?", re.ASCII)
# Comments and literals that end on their line, and the openers of those that could run on.
_CLOSED = re.compile(
    r"""R"(\w*)\(.*?\)\1"|(?<!R)"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)'|/\*.*?\*/|//.*"""
)
_OPENER = re.compile(r'/\*|R"[^\s()"]*\(')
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
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
            raise CompileError(
                f"{name} is in UTF-16 or UTF-32, which compilers do not read; save it as UTF-8"
            )
        return cls(name, content.removeprefix(codecs.BOM_UTF8), folder)

    @classmethod
    def joined(cls, sources: Sequence[PathLike], what: str) -> Source | None:
        """Several files or texts, one after another. Files are included, so guards work."""
        parts = [cls.of(source, what) for source in sources]
        if len(parts) < 2:
            return parts[0] if parts else None
        lines = (
            b'#include "%s"' % os.fsencode(part.name) if part.folder else part.content
            for part in parts
        )
        return cls(f"<{what}>", b"\n".join(lines))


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
    # The folder for gcov's files; empty for a build that counts nothing.
    coverage: str = ""
    # The NPU to build for; None builds for the host device.
    chip: str | None = None
    # The CANN install whose tools build for it.
    toolkit: str = ""
    # A variant holds only this kernel, with any template arguments, for `tiling_key`.
    kernel: str | None = None
    tiling_key: int | None = None
    # Where a source is built for both kinds of core, the kind that this build is for.
    side: str | None = None
    # Build every tiling key at once, however many there are.
    every_key: bool = False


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
    if _OPENER.search(_CLOSED.sub(" ", text)):
        raise ValueError(
            f"defines: the value of {name} opens a comment or string and never ends it"
        )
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
    tiling: PathLike | Sequence[PathLike] | None = None,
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
    headers = [tiling] if isinstance(tiling, str | bytes | os.PathLike) else list(tiling or ())
    flags = _options(options)
    switches = [_AUTO_SYNC[flag] for flag in flags if flag in _AUTO_SYNC]
    return Request(
        Source.of(source),
        core,
        tuple(_macro(name, value) for name, value in (defines or {}).items()),
        tuple(str(Path(folder).absolute()) for folder in include_dirs),
        Source.joined(headers, "tiling"),
        instrumented,
        auto_sync=bool(auto_sync) and all(switches[-1:]),
        debug=bool(debug),
        options=tuple(flag for flag in flags if flag not in _AUTO_SYNC),
    )
