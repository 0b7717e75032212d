"""Preprocesses a source, and finds its declarations."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ascendrt._compile import cache, tools
from ascendrt._compile.cache import Inputs
from ascendrt._compile.request import Source
from ascendrt._compile.source.declarations import Declaration, declarations
from ascendrt._compile.source.scopes import Scope
from ascendrt._compile.source.tokens import BYTES, Preprocessed, Tokens, from_python, quote

_UNDEFINED = re.compile(r"""["'](\w+)["'] is not defined""")
_LIBRARY_MACRO = re.compile(r"ASCEND|NDEBUG$|_[A-Z_]")
# Placeholders lie this deep in their folder, so that "../name.h" stays inside it.
_DEPTH = 8
# The limit of the NPU's compiler.
_MOST_NESTING = 256
_BRACKETS = {**dict.fromkeys("([{", 1), **dict.fromkeys(")]}", -1)}
# The lines in which the preprocessor lists its folders, and those that do not exist.
_SEARCHED = re.compile(r'^(?:ignoring nonexistent directory "(.*)"| (\S.*))$', re.MULTILINE)
# What may name a header: in #include, in __has_include, or as the whole value of a macro.
_HEADER_NAME = re.compile(
    rb"""(?:include(?:_next)?[ \t(]*|define[ \t]+\w+[ \t]+)["<]([^">\n\0]+)[">]"""
)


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
    """One preprocessed source.

    An include that does not exist is read as empty, and noted, if `may_be_missing` says so of its
    name and the file that includes it.
    """

    def __init__(
        self,
        command: Sequence[str],
        main: Path,
        library_folders: Sequence[Path],
        may_be_missing: Callable[[str, str], bool] = lambda _name, _includer: True,
    ) -> None:
        #: The compiler's message for each missing include.
        self.missing: dict[str, str] = {}
        self._main, self._may_be_missing = main, may_be_missing
        self._library_folders = tuple(os.path.join(folder, "") for folder in library_folders)
        self._placeholders = main.parent / f"{main.stem}-missing"
        folder = self._placeholders.joinpath(*"x" * _DEPTH)
        folder.mkdir(parents=True, exist_ok=True)
        self.placeholder_flags = ["-idirafter", str(folder)]
        plain = [*command, *self.placeholder_flags, "-E", str(main)]
        while not (result := tools.attempt([*plain, "-Wundef", "-Wcomment", "-Wp,-v"])).succeeded:
            if not self._add_placeholder(folder, result.messages):
                errors = tools.attempt([*plain, "-w"]).messages or result.messages
                raise tools.ToolError("".join([*self.missing.values(), errors]))
        self.messages = result.messages
        self.text = Preprocessed(result.output.decode(BYTES), self._library_folders)
        _check_nesting(self.text.tokens)
        #: Names that an #if tested although they are not macros.
        self.undefined = set(_UNDEFINED.findall(result.messages))

    @cached_property
    def declarations(self) -> list[Declaration]:
        return list(declarations(self.text.tokens))

    def _add_placeholder(self, folder: Path, messages: str) -> bool:
        match = tools.MISSING_INCLUDE.search(messages)
        if not match or (name := match[1] or match[2]) in self.missing:
            return False
        path = Path(os.path.normpath(folder / name))
        includer = re.split(r":\d+:", match[0])[0]
        if not path.is_relative_to(self._placeholders) or not self._may_be_missing(name, includer):
            return False
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        self.missing[name] = match[0] + "\n"
        return True

    @cached_property
    def scope(self) -> Scope:
        return Scope.of_file(self.declarations)

    def is_own(self, file: str) -> bool:
        """Whether `file` is the user's, and not the system's or the kernel library's."""
        return not self.text.includes.get(file) and not file.startswith(self._library_folders)

    def add_inputs(self, inputs: Inputs) -> None:
        """Add the files that the compiler read, and where and for what it searched."""
        skipped = (str(self._main.parent), str(tools.INCLUDE_DIR), str(cache.root()), "<")
        files = [file for file in self.text.includes if not file.startswith(skipped)]
        own = list(filter(self.is_own, files))
        inputs.files.update({file: self.is_own(file) for file in files})
        listing, _, _ = self.messages.partition("End of search list.")
        searched = [match[1] or match[2] for match in _SEARCHED.finditer(listing)]
        names = {*self.missing, *map(os.path.basename, own)}
        homes = {os.path.normpath(folder) for folder in searched}
        for file in map(Path, own):
            # These cover a name that a macro spells.
            names.update(str(file.relative_to(up)) for up in file.parents if str(up) in homes)
        for path in (self._main, *map(Path, own)):
            with suppress(OSError):
                names.update(map(os.fsdecode, _HEADER_NAME.findall(path.read_bytes())))
        ours = str(tools.INCLUDE_DIR)
        if ours in searched and all((tools.INCLUDE_DIR / name).exists() for name in names):
            # Each search then ends in our own folder, so the later ones do not matter.
            searched = searched[: searched.index(ours)]
        inputs.names.update(names)
        inputs.folders.update(folder for folder in searched if not folder.startswith(skipped))
        inputs.folders.update(os.path.dirname(file) or "." for file in own)


def _check_nesting(tokens: Tokens) -> None:
    depth = 0
    for token in tokens:
        depth = max(depth + _BRACKETS.get(token.text, 0), 0)
        if depth > _MOST_NESTING:
            raise tools.ToolError(
                f"{token.place}: error: brackets are nested more than {_MOST_NESTING} deep"
            )
