"""Which struct holds a kernel's tiling data, and the kernel's view of a tiling header."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from ascendrt._compile.datatypes import UnknownTypeError
from ascendrt._compile.source import reach
from ascendrt._compile.source.declarations import Declaration, braced, declarations
from ascendrt._compile.source.scopes import Scope, split_declarator
from ascendrt._compile.source.tokens import (
    Token,
    Tokens,
    calls,
    find,
    lex,
    quote,
    skip_angles,
    spell,
    text_at,
)
from ascendrt._compile.source.unit import Unit
from ascendrt._errors import CompileError

_HOME = "ascendrt_tiling"


@dataclass(frozen=True)
class TilingClasses:
    """The BEGIN_TILING_DATA_DEF structs of a source."""

    default: str | None = None
    # From REGISTER_TILING_DATA_CLASS(Operator_<key>, ...).
    by_key: dict[int, str] = field(default_factory=dict)

    def is_mirrored_in(self, unit: Unit) -> bool:
        """Whether the kernel has its own copy of the header's struct, besides ours."""
        heads = (
            [text_at(part.head, index) for index in range(3)]
            for part in unit.declarations
            if not part.namespace
        )
        return list(heads).count(["struct", (self.default or "").removeprefix("::"), "{"]) > 1


def _definitions(unit: Unit) -> list[Declaration]:
    return [
        part
        for part in unit.declarations
        if [text_at(part.head, index) for index in (0, 2, 4)] == ["struct", "{", "GetDataSize"]
    ]


def _classes(unit: Unit, qualified: bool) -> TilingClasses:
    structs = _definitions(unit)
    names = {
        part.head[1].text: "::".join(["", *(part.namespace * qualified), part.head[1].text])
        for part in structs
    }
    nested = {token.text for part in structs for token in braced(part.head)}
    registered, by_key = [], {}
    tokens = unit.text.tokens
    for index, token in enumerate(tokens):
        if token.text == '"ascendrt_tiling_class"':
            operator, struct = (text_at(tokens, index + step).strip('"') for step in (1, 2))
            if struct in names and (key := re.fullmatch(r".+_([0-9]+)", operator)):
                by_key[int(key[1])] = names[struct]
            elif struct in names:
                registered.append(struct)
    outermost = [name for name in registered if name not in nested] or registered or [*names]
    return TilingClasses(names[outermost[-1]] if outermost else None, by_key)


def _fields(part: Declaration) -> Iterator[tuple[Token, Tokens, bool]]:
    """Each field's name and type, and whether it is a nested struct."""
    for member in declarations(braced(part.head)):
        written, label, bounds = split_declarator(member.head)
        if member.body is None and label:
            yield label, [*written, *bounds], member.tokens[0].text == "alignas"


def _plain_struct(part: Declaration) -> str:
    """The struct at file scope. Its field types are spelt where the header's names are in sight."""
    name, home = part.head[1].text, "::".join(["", _HOME, *part.namespace])
    aliases, fields = [], []
    for label, type_, is_nested in _fields(part):
        alias = f"ascendrt_{name}_{label.text}"
        aliases.append(f"{_place(label)}using {alias} = {spell(type_)};")
        fields.append(f"{'alignas(8) ' if is_nested else ''}{home}::{alias} {label.text};")
    return (
        _at_home(part, "".join(aliases))
        + f"{_place(part.head[1])}struct alignas(8) {name} {{ {' '.join(fields)} }};\n"
        + _at_home(part, f"using ::{name};")
    )


def _place(token: Token) -> str:
    return f"\n#line {token.line} {quote(token.file)}\n"


def _at_home(part: Declaration, code: str) -> str:
    return f"namespace {'::'.join([_HOME, *part.namespace])} {{ {code} }}\n"


def read_header(unit: Unit) -> tuple[str, TilingClasses]:
    """A tiling header's structs as kernels see them: plain, and outside any namespace.

    The constants and types that their fields name come along, in a namespace of ours.
    """
    structs = _definitions(unit)
    if not structs:
        raise CompileError(
            "tiling= must be a header (a Path, or its text) with a BEGIN_TILING_DATA_DEF struct. "
            "For a plain struct, include its header and name it in REGISTER_TILING_DEFAULT."
        )
    is_struct = set(map(id, structs))
    others = [part for part in unit.declarations if id(part) not in is_struct]
    types = [Declaration(type_) for part in structs for _, type_, _ in _fields(part)]
    namespaces = {"std", *(name for part in unit.declarations for name in part.namespace)}
    directives = filter(reach.is_using_directive, others)
    usable = [part for part in directives if text_at(part.head, 2) in namespaces]
    needed = reach.Index(others).reached([*types, *usable])
    lines = ['#include "kernel_tiling/kernel_tiling.h"\n']
    lines += dict.fromkeys(_at_home(part, "") for part in unit.declarations)
    for part in unit.declarations:
        if id(part) in is_struct:
            lines.append(_plain_struct(part))
        elif id(part) in needed:
            lines.append(_at_home(part, _place(part.tokens[0]) + spell(part.tokens)))
    return '#line 1 "<tiling>"\n' + "".join(lines), _classes(unit, qualified=False)


class Tiling:
    """Chooses the struct that GET_TILING_DATA reads."""

    def __init__(self, unit: Unit, header: TilingClasses | None, selected: str = "") -> None:
        self._selected = selected
        self._classes = header or _classes(unit, qualified=True)
        self._everywhere = list(self._registered(unit.text.tokens))

    @staticmethod
    def reads(tokens: Tokens) -> Iterator[Tokens]:
        """Each GET_TILING_DATA(...). It is no macro of ours, as some kernels define their own."""
        return (call for call, _ in calls(tokens, "GET_TILING_DATA"))

    @staticmethod
    def _registered(tokens: Tokens) -> Iterator[tuple[str, str]]:
        for _, inner in calls(tokens, "ascendrt_mark_tiling"):
            yield text_at(inner, 0).strip('"'), spell(inner[find(inner, ",") + 1 :])

    def struct(self, tokens: Tokens, scope: Scope, key: int | None) -> str | None:
        """The struct for the code `tokens`, whose names are looked up in `scope`."""
        if self._selected:
            return self._selected
        names = Scope(scope)
        if key is not None:
            names.define("TILING_KEY_VAR", key)
        for registered in (list(self._registered(tokens)), self._everywhere):
            for condition, struct in registered:
                with suppress(UnknownTypeError):
                    if names.constant(lex(condition)):
                        return struct
            for condition, struct in registered:
                if condition == "default":
                    return struct
        return self._classes.by_key.get(-1 if key is None else key, self._classes.default)

    def require(self, mark: Token, tokens: Tokens, scope: Scope, key: int | None) -> str:
        if struct := self.struct(tokens, scope, key):
            return struct
        raise CompileError(
            f"{mark.place}: error: GET_TILING_DATA does not know its struct. Pass tiling=Path(...) "
            "(--tiling to `ascendrt cc`) with the operator's BEGIN_TILING_DATA_DEF header, or name "
            "the struct in the kernel with REGISTER_TILING_DEFAULT."
        )

    def described(self, tokens: Tokens, scope: Scope, key: int | None) -> str | None:
        """The struct that `Module.tiling_dtype` describes: that one, or the only one read."""
        read = {
            spell(tokens[index + 3 : skip_angles(tokens, index + 2) - 1])
            for index, token in enumerate(tokens)
            if token.text == "::" and spell(tokens[index - 1 : index + 3]) == "tiling::read<"
        }
        return self.struct(tokens, scope, key) or (read.pop() if len(read) == 1 else None)
