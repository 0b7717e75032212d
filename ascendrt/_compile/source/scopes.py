"""Resolves the names in a source to constants, such as tiling keys, and to kinds of type.

A type found here is a guess that only tells scalars, pointers and structs apart. The compiler gives
the real one; see layouts.py.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ascendrt._compile.datatypes import (
    OPAQUE,
    SCALAR_SIZES,
    Type,
    UnknownTypeError,
    array,
    pointer,
    scalar,
)
from ascendrt._compile.source.constants import evaluate
from ascendrt._compile.source.declarations import (
    CLASS_KEYS,
    Declaration,
    braced,
    declarations,
    undecorate,
)
from ascendrt._compile.source.tokens import (
    Token,
    Tokens,
    find,
    skip_angles,
    skip_group,
    split,
    text_at,
    top_level,
)

_BUILT_IN = {
    **{f"{kind}_t": kind for kind in SCALAR_SIZES if kind != "bool"},
    **dict.fromkeys(("half", "_Float16", "__fp16"), "float16"),
    **dict.fromkeys(("size_t", "uintptr_t"), "uint64"),
    **dict.fromkeys(("ssize_t", "ptrdiff_t", "intptr_t"), "int64"),
    "__bf16": "bfloat16",
    "bool": "bool",
    "float": "float32",
    "double": "float64",
}
_INTEGER_WORDS = frozenset(("signed", "unsigned", "char", "short", "int", "long"))
_STORAGE = ("static", "constexpr", "extern", "typedef")
_DEPTH_LIMIT = 40


@dataclass(frozen=True)
class Template:
    instantiate: Callable[[Sequence[Tokens], Scope], Entity]


def split_declarator(tokens: Tokens) -> tuple[Tokens, Token | None, Tokens]:
    """An undecorated `type name[bounds] = value` as its type, name and bounds."""
    tokens = tokens[: find(tokens, "=")]
    end = find(tokens, "[", "{")
    before = text_at(tokens, end - 2)
    is_named = (
        end >= 2
        and tokens[end - 1].is_name
        and tokens[end - 1].text not in _INTEGER_WORDS
        and before not in ("::", "enum", *CLASS_KEYS)
    )
    bounds = tokens[end : find(tokens, "{")]
    return (
        (tokens[: end - 1], tokens[end - 1], bounds) if is_named else (tokens[:end], None, bounds)
    )


def template_parameter_name(tokens: Tokens) -> Token | None:
    tokens = tokens[: find(tokens, "=")]
    if len(tokens) == 2 and tokens[0].text in ("typename", "class") and tokens[1].is_name:
        return tokens[1]
    return split_declarator(tokens)[1]


def _integer(words: Sequence[str]) -> Type:
    bits = 8 if "char" in words else 16 if "short" in words else 64 if "long" in words else 32
    return scalar(f"{'u' * ('unsigned' in words)}int{bits}")


def _unknown() -> Entity:
    raise UnknownTypeError


class Scope:
    """A namespace, or the bindings of a template's parameters."""

    def __init__(self, parent: Scope | None = None) -> None:
        self.parent = parent
        self.root: Scope = parent.root if parent else self
        self._definitions: dict[str, Callable[[], Entity]] = {}
        self._resolved: dict[str, Entity] = {}
        self._used: list[Scope] = []
        self._depth = 0

    @classmethod
    def of_file(cls, parts: Iterable[Declaration]) -> Scope:
        root = cls()
        for part in parts:
            with suppress(UnknownTypeError):
                root.namespace(part.namespace).declare(part)
        return root

    def namespace(self, path: Sequence[str]) -> Scope:
        scope = self
        for name in path:
            inner = scope._resolved.get(name)
            if not isinstance(inner, Scope):
                inner = scope._resolved[name] = Scope(scope)
            scope = inner
        return scope

    def define(self, name: str, entity: Entity) -> None:
        self._resolved[name] = entity

    def bind(self, parameters: Sequence[Tokens], arguments: Sequence[Tokens], user: Scope) -> Scope:
        """The scope inside a template, given the arguments that `user` wrote."""
        bound = Scope(self)
        for index, parameter in enumerate(parameters):
            if name := template_parameter_name(parameter):
                default = parameter[find(parameter, "=") + 1 :]
                scope, given = (user, arguments[index]) if arguments[index:] else (bound, default)
                is_type = parameter[0].text in ("typename", "class")
                meaning = scope.entity_of if is_type else scope.constant
                bound._definitions[name.text] = partial(meaning, given)
        return bound

    def declare(self, part: Declaration) -> None:
        head, template = part.head, part.template
        first = text_at(head, 0)
        if part.body is not None or not head:
            return
        if first == "using" and text_at(head, 1) == "namespace":
            if isinstance(used := self._lookup(head[2:]), Scope):
                self._used.append(used)
        elif template is not None:
            self._declare_template(part, template)
        elif first == "using" and text_at(head, 2) == "=":
            self._definitions[head[1].text] = partial(self.entity_of, head[3:])
        elif first in ("using", "namespace"):
            name = head[1] if first == "namespace" and head[1:] else head[-1]
            target = head[3:] if first == "namespace" else head[1:]
            self._definitions[name.text] = partial(self._lookup, target)
        elif first == "typedef":
            for name, meaning, _ in self.declarators(part):
                self._definitions[name.text] = meaning
        elif first in ("enum", *CLASS_KEYS):
            self._declare_tag(part)
        elif any(token.text in ("const", "constexpr") for token in part.tokens):
            for name, _, value in self.declarators(part):
                self._definitions[name.text] = partial(self.constant, value)

    def _declare_template(self, part: Declaration, parameters: Sequence[Tokens]) -> None:
        head = part.head
        is_alias = text_at(head, 0) == "using"
        if len(head) < 3 or not (is_alias or head[0].text in CLASS_KEYS):
            return

        def instantiate(arguments: Sequence[Tokens], user: Scope) -> Entity:
            bound = self.bind(parameters, arguments, user)
            return bound.entity_of(head[3:]) if is_alias else Record(bound, part)

        # Choosing among specialisations is left to the compiler.
        is_specialised = head[2].text == "<"
        self._definitions[head[1].text] = (
            _unknown if is_specialised else lambda: Template(instantiate)
        )

    def _declare_tag(self, part: Declaration) -> Entity:
        """Declare the struct or enum that `part` defines."""
        head = part.head[part.head[0].text == "typedef" :]
        body = find(head, "{")
        if body == len(head):
            raise UnknownTypeError
        base = min(find(head, ":"), body)
        names = [t.text for t in head[1:base] if t.text not in (*CLASS_KEYS, "final")]
        if head[0].text == "enum":
            entity: Scope = Enumeration(self, head[base + 1 : body], braced(head))
            if text_at(head, 1) not in CLASS_KEYS:
                self._used.append(entity)
        else:
            entity = Record(self, part)
        if len(names) == 1:
            self.define(names[0], entity)
        return entity

    def declarators(
        self, part: Declaration
    ) -> Iterator[tuple[Token, Callable[[], Entity], Tokens]]:
        """The name, type and initial value of each thing in `int a = 1, *b[2]`."""
        head: Tokens = [token for token in part.head if token.text not in _STORAGE]
        base: Callable[[], Entity] | None = None
        body = find(head, "{")
        if text_at(head, 0) in ("enum", *CLASS_KEYS) and body < len(head):
            tag = self._declare_tag(part)
            base, head = lambda: tag, head[skip_group(head, body) :]
        for declarator in split(head):
            piece = declarator
            if base is None:
                written = split_declarator(piece)[0]
                start = find(written, "*", "&")
                base, piece = partial(self.entity_of, written[:start]), piece[start:]
            stars, name, bounds = split_declarator([Token("int"), *piece])
            if name is None or any(token.text != "*" for token in stars[1:]):
                raise UnknownTypeError
            start = find(piece, "=", "{")
            value = piece[start + (text_at(piece, start) == "=") :]
            yield name, partial(self._derive, base, len(stars) - 1, bounds), value

    def _derive(self, base: Callable[[], Entity], stars: int, bounds: Tokens) -> Entity:
        if not stars and not bounds:
            return base()
        try:
            result = _as_type(base())
        except UnknownTypeError:
            result = OPAQUE
        for _ in range(stars):
            result = pointer(result)
        for start in reversed(list(top_level(bounds))):
            result = array(result, self.constant(bounds[start + 1 : skip_group(bounds, start) - 1]))
        return result

    def guarded(self, compute: Callable[[], Entity]) -> Entity:
        """Run `compute`, giving up on definitions that lead back to themselves."""
        self.root._depth += 1
        try:
            return compute() if self.root._depth < _DEPTH_LIMIT else _unknown()
        finally:
            self.root._depth -= 1

    def _member(self, name: str, seen: set[Scope]) -> Entity | None:
        if name not in self._resolved and name in self._definitions:
            # While it is being resolved, and if that fails, the name is unknown.
            definition, self._definitions[name] = self._definitions[name], _unknown
            self._resolved[name] = self.guarded(definition)
        if name in self._resolved:
            return self._resolved[name]
        seen.add(self)
        for used in self._used:
            if used not in seen and (found := used._member(name, seen)) is not None:
                return found
        return None

    def _lookup(self, tokens: Tokens) -> Entity:
        words = [token.text for token in tokens if token.text not in ("::", "std", "AscendC")]
        if words and _INTEGER_WORDS.issuperset(words):
            return _integer(words)
        if len(words) == 1 and words[0] in _BUILT_IN:
            return scalar(_BUILT_IN[words[0]])
        index = int(text_at(tokens, 0) == "::")
        scope: Scope | None = self.root if index else self
        entity = None
        while scope and (entity := scope._member(text_at(tokens, index), set())) is None:
            scope = scope.parent
        while entity is not None:
            index += 1
            if isinstance(entity, Template) and text_at(tokens, index) == "<":
                start, index = index, skip_angles(tokens, index)
                arguments = split(tokens[start + 1 : index - 1])
                entity = self.guarded(partial(entity.instantiate, arguments, self))
            if index == len(tokens):
                return entity
            if text_at(tokens, index) != "::" or not isinstance(entity, Scope):
                break
            index += 1
            entity = entity._member(text_at(tokens, index), set())
        raise UnknownTypeError

    def entity_of(self, tokens: Tokens) -> Entity:
        tokens = [t for t in undecorate(tokens)[0] if t.text not in ("enum", *CLASS_KEYS)]
        end, bounds = find(tokens, "*", "["), find(tokens, "[")
        if not tokens or any(token.text != "*" for token in tokens[end:bounds]):
            raise UnknownTypeError
        return self._derive(partial(self._lookup, tokens[:end]), bounds - end, tokens[bounds:])

    def type_of(self, tokens: Tokens) -> Type:
        return _as_type(self.guarded(partial(self.entity_of, tokens)))

    def value_of(self, tokens: Tokens) -> int:
        entity = self._lookup(tokens)
        if not isinstance(entity, int):
            raise UnknownTypeError
        return entity

    def constant(self, tokens: Tokens) -> int:
        try:
            return evaluate(tokens, self)
        except RecursionError:
            raise UnknownTypeError from None

    def layout(self) -> Entity:
        raise UnknownTypeError


class Enumeration(Scope):
    def __init__(self, parent: Scope, base: Tokens, body: Tokens) -> None:
        super().__init__(parent)
        self._base = base
        value: Tokens = [Token("0")]
        for item in split(body):
            if given := item[find(item, "=") + 1 :]:
                value = given
            self._definitions[item[0].text] = partial(self.constant, value)
            value = [item[0], Token("+"), Token("1")]

    def layout(self) -> Entity:
        return self.type_of(self._base) if self._base else scalar("int32")


class Record(Scope):
    """A struct, class or union."""

    def __init__(self, parent: Scope, part: Declaration) -> None:
        super().__init__(parent)
        for member in declarations(braced(part.head)):
            with suppress(UnknownTypeError):
                self.declare(member)

    def layout(self) -> Entity:
        return Type("struct")


Entity = Type | int | Scope | Template


def _as_type(entity: Entity) -> Type:
    if isinstance(entity, Scope):
        entity = entity.guarded(entity.layout)
    if not isinstance(entity, Type):
        raise UnknownTypeError
    return entity
