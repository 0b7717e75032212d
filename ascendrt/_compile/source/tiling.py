"""Which struct holds a kernel's tiling data, and the kernel's view of a tiling header."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ascendrt._compile.datatypes import Type, UnknownTypeError
from ascendrt._compile.source.declarations import Declaration, braced, declarations
from ascendrt._compile.source.scopes import Scope
from ascendrt._compile.source.tokens import (
    Token,
    Tokens,
    calls,
    find,
    lex,
    skip_angles,
    spell,
    text_at,
    to_python,
)
from ascendrt._compile.source.unit import Unit
from ascendrt._errors import CompileError


@dataclass(frozen=True)
class TilingClasses:
    """The BEGIN_TILING_DATA_DEF structs of a source."""

    default: str | None = None
    # From REGISTER_TILING_DATA_CLASS(Operator_<key>, ...).
    by_key: dict[int, str] = field(default_factory=dict)
    # Why each struct with an unknown field cannot be read. Another chip's often has one.
    unreadable: dict[str, str] = field(default_factory=dict)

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


def _member(name: str, type_: Type, struct: str | None) -> str:
    if type_.kind == "array" and type_.element:
        return _member(f"{name}[{type_.length}]", type_.element, struct)
    if type_.spelling:
        return f"{type_.spelling} {name};"
    if struct is None:
        raise UnknownTypeError
    return f"alignas(8) {struct} {name};"


def _unknown_field(part: Declaration, scope: Scope) -> str:
    for member in declarations(braced(part.head)):
        if member.body is None:
            try:
                for _, meaning, _ in scope.declarators(member):
                    meaning()
            except UnknownTypeError:
                return f"{member.tokens[0].place}: error: the field `{spell(member.head[:-2])}`"
    return f"{part.tokens[0].place}: error: a field"


def read_header(unit: Unit) -> tuple[str, TilingClasses]:
    """A tiling header's structs as kernels see them: plain, and outside any namespace."""
    lines, unreadable = [], {}
    structs = {token.text for token in unit.text.data_tokens}
    for part in _definitions(unit):
        name, scope = part.head[1], unit.scope.namespace(part.namespace)
        try:
            layout = scope.type_of([name])
            # Two structs can have one layout, so a nested one is named as the header names it.
            written = {
                member.head[-3].text: member.head[-4].text
                for member in declarations(braced(part.head))
                if member.body is None
            }
            members = [
                _member(
                    f.name, f.type, struct if (struct := written.get(f.name)) in structs else None
                )
                for f in layout.fields
            ]
        except UnknownTypeError:
            unreadable[f"::{name.text}"] = (
                f"{_unknown_field(part, scope)} of {to_python(name.text)} has no known layout. "
                "Tiling fields are scalars, arrays of them, the library's tiling structs and "
                "other BEGIN_TILING_DATA_DEF structs.\n" + "".join(unit.missing.values())
            )
            continue
        structs.add(name.text)
        lines.append(f"struct {name.text} {{ {' '.join(members)} }};\n")
    classes = replace(_classes(unit, qualified=False), unreadable=unreadable)
    if classes.default in unreadable:
        raise CompileError(unreadable[classes.default])
    if not lines:
        raise CompileError(
            "tiling= must be a header (a Path, or its text) with a BEGIN_TILING_DATA_DEF struct. "
            "For a plain struct, include its header and name it in REGISTER_TILING_DEFAULT."
        )
    return '#line 1 "<tiling>"\n' + "".join(lines), classes


class Tiling:
    """Chooses the struct that GET_TILING_DATA reads."""

    def __init__(self, unit: Unit, header: TilingClasses | None) -> None:
        self._unit = unit
        self._classes = header or _classes(unit, qualified=True)

    @staticmethod
    def reads(tokens: Tokens) -> Iterator[Tokens]:
        """Each GET_TILING_DATA(...). It is no macro of ours, as some kernels define their own."""
        return (call for call, _ in calls(tokens, "GET_TILING_DATA"))

    @staticmethod
    def _registered(tokens: Tokens) -> Iterator[tuple[str, str]]:
        for _, inner in calls(tokens, "ascendrt_mark_tiling"):
            yield text_at(inner, 0).strip('"'), spell(inner[find(inner, ",") + 1 :])

    def structs(self) -> list[str]:
        return [*filter(None, [self._classes.default]), *self._classes.by_key.values()]

    def struct(self, tokens: Tokens, scope: Scope, key: int | None) -> str | None:
        """The struct for the code `tokens`, whose names are looked up in `scope`."""
        names = Scope(scope)
        if key is not None:
            names.define("TILING_KEY_VAR", key)
        everywhere = self._unit.text.tokens
        for registered in (list(self._registered(tokens)), list(self._registered(everywhere))):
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
            if problem := self._classes.unreadable.get(struct):
                raise CompileError(problem)
            return struct
        raise CompileError(
            f"{mark.place}: error: GET_TILING_DATA does not know its struct. Pass tiling=Path(...) "
            "(--tiling to `ascendrt cc`) with the operator's BEGIN_TILING_DATA_DEF header, or name "
            "the struct in the kernel with REGISTER_TILING_DEFAULT."
        )

    def layout(self, tokens: Tokens, scope: Scope, key: int | None) -> Type | None:
        """The layout of that struct, or else of the only one that the code reads."""
        read = {
            spell(tokens[index + 3 : skip_angles(tokens, index + 2) - 1])
            for index, token in enumerate(tokens)
            if token.text == "::" and spell(tokens[index - 1 : index + 3]) == "tiling::read<"
        }
        struct = self.struct(tokens, scope, key) or (read.pop() if len(read) == 1 else "")
        try:
            return scope.type_of(lex(struct))
        except UnknownTypeError:
            return None
