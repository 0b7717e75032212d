"""Preprocessor output as tokens, and edits to it that keep every line where it was."""

from __future__ import annotations

import os
import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# Each byte is one character, so any encoding passes through unchanged.
BYTES = "latin-1"

_DIRECTIVE = re.compile(r'^#(?: (\d+) "((?:[^"\\\n]|\\.)*)"([ \d]*)|.*)$', re.MULTILINE)
_TOKEN = re.compile(
    r"""(?:u8|[uUL])?R"([^\s()\\]{0,16})\(.*?\)\1"
    | (?:u8|[uUL])?(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)+')
    | \.?\d(?:[eEpP][+-]|'\w|[\w.])*
    | (?:[\w$\x80-\xff]|\\[uU])+
    | <<< | << | \.\.\. | :: | -> | && | \|\| | [<>=!]= | \S""",
    re.VERBOSE | re.ASCII | re.DOTALL,
)
_ESCAPE = re.compile(r"\\([0-7]{3}|.)")
_UNIVERSAL = re.compile(r"\\U(000[0-9a-f]{5})")
# These pragmas also govern the code that follows.
_LASTING_PRAGMA = re.compile(r"#\s*pragma\s+(pack|GCC\s+(visibility|diagnostic|\w+_options))\b")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    text: str
    start: int = 0
    file: str = ""
    line: int = 0

    @property
    def is_name(self) -> bool:
        first = self.text[0]
        starts_well = first.isalpha() or first in "_$\\" or first > "\x7f"
        return starts_well and self.text[-1] not in "\"'"

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}"


Tokens = Sequence[Token]


def lex(text: str) -> list[Token]:
    return [Token(match.group(), match.start()) for match in _TOKEN.finditer(text)]


def canonical(name: str) -> str:
    """`name` with only the spaces that it needs, so that add<1, 2> and add<1,2> are one kernel."""
    words = lex(name)
    return "".join(
        " " * (index > 0 and words[index - 1].is_name and word.is_name) + word.text
        for index, word in enumerate(words)
    )


def from_python(text: str) -> str:
    """`text` as it stands in a source that is held one byte to a character."""
    return os.fsencode(text).decode(BYTES)


def to_python(text: str) -> str:
    """The reverse. g++ spells names outside ASCII as \\UXXXXXXXX."""
    return _UNIVERSAL.sub(lambda match: chr(int(match[1], 16)), os.fsdecode(text.encode(BYTES)))


def quote(text: str) -> str:
    """A C string literal."""
    return '"' + re.sub(r'["\\\n\r]', lambda m: f"\\{ord(m[0]):03o}", from_python(text)) + '"'


def spell(tokens: Tokens) -> str:
    """Source text for `tokens`, on one line, with a space wherever they had any."""
    parts = []
    end = tokens[0].start if tokens else 0
    for token in tokens:
        parts.append(token.text if token.start == end else f" {token.text}")
        end = token.start + len(token.text)
    return "".join(parts)


def text_at(tokens: Tokens, index: int) -> str:
    return tokens[index].text if 0 <= index < len(tokens) else ""


def skip_group(tokens: Tokens, index: int) -> int:
    """The index after the bracketed group, or the single token, at `index`."""
    opener = text_at(tokens, index)
    closer = _CLOSERS.get(opener)
    if closer is None:
        return index + 1
    depth = 0
    for position in range(index, len(tokens)):
        text = tokens[position].text
        depth += (text == opener) - (text == closer)
        if depth == 0:
            return position + 1
    return len(tokens)


def skip_angles(tokens: Tokens, index: int) -> int:
    """The index after the template arguments at `index`, or after a `<` that opens none."""
    depth, position = 0, index
    while position < len(tokens) and (text := tokens[position].text) not in (";", ")", "]", "}"):
        # Only a template's own header holds "=". Elsewhere it shows `a = b < c, int d = e > f`.
        if text == "=" and text_at(tokens, index - 1) != "template":
            break
        depth += (text == "<") - (text == ">")
        position = skip_group(tokens, position)
        if depth == 0:
            return position
    return index + 1


def top_level(tokens: Tokens) -> Iterator[int]:
    """The indices of the tokens outside brackets and template arguments; openers count."""
    index = 0
    while index < len(tokens):
        yield index
        opens_angles = tokens[index].text == "<" and text_at(tokens, index - 1) != "operator"
        index = (skip_angles if opens_angles else skip_group)(tokens, index)


def find(tokens: Tokens, *texts: str) -> int:
    """The index of the first top-level token among `texts`, else the length."""
    return next((index for index in top_level(tokens) if tokens[index].text in texts), len(tokens))


def split(tokens: Tokens) -> list[Tokens]:
    """The parts between top-level commas."""
    commas = [index for index in top_level(tokens) if tokens[index].text == ","]
    bounds = zip([-1, *commas], [*commas, len(tokens)], strict=True)
    return [tokens[before + 1 : after] for before, after in bounds if after > before + 1]


def calls(tokens: Tokens, name: str) -> Iterator[tuple[Tokens, Tokens]]:
    """Each `name(...)`: all of its tokens, and those between the parentheses."""
    for index, token in enumerate(tokens):
        if token.text == name and text_at(tokens, index + 1) == "(":
            end = skip_group(tokens, index + 1)
            yield tokens[index:end], tokens[index + 2 : end - 1]


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code, 8) & 0xFF) if len(code) == 3 else {"n": "\n", "t": "\t"}.get(code, code)


class Preprocessed:
    """A translation unit. Only the user's own files are read into `tokens`."""

    def __init__(self, text: str, library_folders: Sequence[str] = ()) -> None:
        self.text = text
        self.tokens: list[Token] = []
        #: The library's `*_data.h` headers, whose structs users nest in their own.
        self.data_tokens: list[Token] = []
        #: Every file that was included, and whether it is a system header.
        self.includes: dict[str, bool] = {}
        self._edits: dict[int, tuple[int, str]] = {}
        folders = tuple(os.path.join(folder, "") for folder in library_folders)
        # Where each #pragma in the user's files starts and ends.
        self._pragmas: list[tuple[int, int]] = []
        file, line, position = "", 1, 0
        while True:
            if not self.includes.get(file) and not file.startswith(folders):
                match = self._read(position, file, line, self.tokens)
            elif file.endswith("_data.h") and file.startswith(folders):
                match = self._read(position, file, line, self.data_tokens)
            else:
                match = _DIRECTIVE.search(text, position)
            if match is None:
                break
            if match[1]:
                file, line = to_python(_ESCAPE.sub(_unescape, match[2])), int(match[1]) - 1
                flags = match[3].split()
                if "1" in flags:
                    self.includes[file] = "3" in flags
            else:
                line += text.count("\n", position, match.start())
                self._pragmas.append(match.span())
            position = match.end()

    def _read(self, position: int, file: str, line: int, into: list[Token]) -> re.Match[str] | None:
        """Read tokens up to the next directive, and give that. A raw string may hold `#` lines."""
        for match in _TOKEN.finditer(self.text, position):
            start = match.start()
            if match[0] == "#" and (directive := _DIRECTIVE.match(self.text, start)):
                return directive
            line += self.text.count("\n", position, start)
            position = start
            into.append(Token(match[0], start, file, line))
        return None

    def replace(self, tokens: Tokens, text: str = "") -> None:
        """Put `text` in place of `tokens`. A later edit of a token overrides an earlier one."""
        for token in tokens:
            self._edits[token.start] = (len(token.text), text.ljust(len(token.text)))
            text = ""

    def remove(self, tokens: Tokens) -> None:
        """Take out `tokens`, and the loop pragmas among them."""
        for token in tokens:
            self.replace([token], "\n" * token.text.count("\n"))
        first, last = (bisect(self._pragmas, (tokens[at].start, 0)) for at in (0, -1))
        for start, end in self._pragmas[first:last]:
            if not _LASTING_PRAGMA.match(self.text, start, end):
                self._edits[start] = (end - start, "")

    def undo_edits(self) -> None:
        self._edits.clear()

    def current(self, token: Token) -> str:
        return self._edits.get(token.start, (0, token.text))[1]

    def prepend(self, token: Token, text: str) -> None:
        self.replace([token], text + self.current(token))

    def append(self, token: Token, text: str) -> None:
        self.replace([token], self.current(token) + text)

    def render(self, part: Tokens | None = None) -> str:
        """The edited text: all of it, or from the first to the last token of `part`."""
        position, end, starts = 0, len(self.text), self._edits.keys()
        if part:
            position, end = part[0].start, part[-1].start + len(part[-1].text)
        pieces = []
        for start in sorted(starts & {token.start for token in part} if part else starts):
            length, text = self._edits[start]
            pieces += [self.text[position:start], text]
            position = start + length
        return "".join([*pieces, self.text[position:end]])
