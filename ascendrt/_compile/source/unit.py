"""Preprocesses a source, and finds its declarations."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from ascendrt._compile import tools
from ascendrt._compile.request import Source
from ascendrt._compile.source.declarations import declarations
from ascendrt._compile.source.scopes import Scope
from ascendrt._compile.source.tokens import BYTES, Preprocessed, from_python, quote

_MISSING = re.compile(r".*fatal error: (?:'(.+)' file not found|(.+): No such file or directory)")
_UNDEFINED = re.compile(r"""["'](\w+)["'] is not defined""")
_LIBRARY_MACRO = re.compile(r"ASCEND|NDEBUG$|_[A-Z_]")
# Placeholders lie this deep in their folder, so that "../name.h" stays inside it.
_DEPTH = 8


def define_lines(defines: Iterable[tuple[str, str]]) -> str:
    """Definitions that follow the library's headers, so that one named T or N cannot break them."""
    lines = [
        f"#undef {name.partition('(')[0]}\n#define {name} {value}\n" for name, value in defines
    ]
    return '#line 1 "<defines>"\n' + from_python("".join(lines))


def early_defines(defines: Iterable[tuple[str, str]]) -> list[str]:
    """Flags for the definitions that the library's headers may test."""
    return [f"-D{name}={value}" for name, value in defines if _LIBRARY_MACRO.match(name)]


def write_main(path: Path, preamble: str, source: Source) -> Path:
    start = f"{preamble}\n#line 1 {quote(source.name)}\n"
    path.write_bytes(start.encode(BYTES) + source.content + b"\n")
    return path


def search_flags(source: Source, include_dirs: Iterable[str]) -> list[str]:
    own = ["-iquote", source.folder] if source.folder else []
    return [*own, *(f"-I{folder}" for folder in include_dirs)]


class Unit:
    """One preprocessed source. An include that does not exist is read as empty, and noted."""

    def __init__(self, command: Sequence[str], main: Path, library_folders: Sequence[Path]) -> None:
        #: The compiler's message for each missing include.
        self.missing: dict[str, str] = {}
        self._work = main.parent
        self._placeholders = self._work / f"{main.stem}-missing"
        folder = self._placeholders.joinpath(*"x" * _DEPTH)
        folder.mkdir(parents=True, exist_ok=True)
        self.placeholder_flags = ["-idirafter", str(folder)]
        full = [*command, *self.placeholder_flags, "-Wundef", "-E", str(main)]
        while not (result := tools.attempt(full)).succeeded:
            if not self._add_placeholder(folder, result.messages):
                errors = tools.attempt([*full, "-w"]).messages
                raise tools.ToolError("".join([*self.missing.values(), errors]))
        self.text = Preprocessed(result.output.decode(BYTES), [*map(str, library_folders)])
        #: Names that an #if tested although they are not macros.
        self.undefined = set(_UNDEFINED.findall(result.messages))
        self.declarations = list(declarations(self.text.tokens))
        self._library_folders = library_folders

    def _add_placeholder(self, folder: Path, messages: str) -> bool:
        match = _MISSING.search(messages)
        if not match or (name := match[1] or match[2]) in self.missing:
            return False
        path = Path(os.path.normpath(folder / name))
        if not path.is_relative_to(self._placeholders):
            return False
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        self.missing[name] = match[0] + "\n"
        return True

    @cached_property
    def scope(self) -> Scope:
        return Scope.of_file([*declarations(self.text.data_tokens), *self.declarations])

    def inputs(self, search_path: Sequence[str]) -> dict[str, bool]:
        """The files that the result depends on, and whether by their content.

        That includes files that do not exist, but would be included if they did.
        """
        skipped = (self._work, tools.INCLUDE_DIR)
        found = {
            file: not is_system and not any(map(Path(file).is_relative_to, self._library_folders))
            for file, is_system in self.text.includes.items()
            if os.path.isabs(file) and not any(map(Path(file).is_relative_to, skipped))
        }
        own = [file for file, by_content in found.items() if by_content]
        folders = {*search_path, *map(os.path.dirname, own)}
        names = {
            file.removeprefix(os.path.join(folder, ""))
            for file in own
            for folder in folders
            if file.startswith(os.path.join(folder, ""))
        }
        rivals = (os.path.join(f, name) for f in folders for name in (*names, *self.missing))
        return dict.fromkeys(rivals, True) | found
