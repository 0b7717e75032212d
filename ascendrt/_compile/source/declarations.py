"""Splits tokens into declarations. It accepts anything: errors are the compiler's to report."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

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

CLASS_KEYS = ("struct", "class", "union")
ACCESS = ("public", "protected", "private")
MARKER_PREFIX = "ascendrt_mark_"
_ATTRIBUTES = ("__attribute__", "__attribute", "alignas", "__declspec", "ascendrt_mark_core")
_NOT_FUNCTIONS = (*_ATTRIBUTES, "decltype", "__typeof__", "sizeof", "noexcept")
# Braces before one of these are a constructor's initialisers or a try block, not a whole body.
_GO_ON = (",", "{", "catch")
# Words that do not change a type's layout. The address spaces are keywords to the NPU's compiler.
_QUALIFIERS = {
    *("const", "volatile", "__restrict", "__restrict__", "register", "mutable", "typename"),
    *("inline", "__inline__", "__extension__", "__aicore__", "__gm__", "__ubuf__"),
}


def is_execution_space(tokens: Tokens, index: int) -> bool:
    """Whether `[aicore]` or `[host, aicore]`, which __aicore__ is on an NPU, is at `index`."""
    if text_at(tokens, index) != "[":
        return False
    words = "".join(token.text for token in tokens[index : index + 5])
    return words.startswith(("[aicore]", "[host,aicore]", "[aicore,host]"))


def attribute_end(tokens: Tokens, index: int) -> int:
    """The index after the attribute at `index`; `index` itself if none starts there."""
    text, following = text_at(tokens, index), text_at(tokens, index + 1)
    if text in _ATTRIBUTES and following == "(":
        return skip_group(tokens, index + 1)
    if text == "[" and (following == "[" or is_execution_space(tokens, index)):
        return skip_group(tokens, index)
    return index


def undecorate(tokens: Tokens) -> tuple[list[Token], list[Token]]:
    """`tokens` without qualifiers and attributes, and the attributes. Bodies stay whole."""
    plain: list[Token] = []
    attributes: list[Token] = []
    index = 0
    while index < len(tokens):
        end = attribute_end(tokens, index)
        if end > index:
            attributes += tokens[index:end]
        else:
            text = tokens[index].text
            end = skip_group(tokens, index)
            if text not in _QUALIFIERS and not text.startswith(MARKER_PREFIX):
                plain += tokens[index:end]
        index = end
    return plain, attributes


@dataclass(frozen=True)
class Declaration:
    tokens: Tokens
    namespace: tuple[str, ...] = ()
    in_c_block: bool = False
    # Where a function's body opens; None for anything but a function definition.
    body: int | None = None

    @cached_property
    def _header_end(self) -> int:
        is_template = text_at(self.tokens, 0) == "template" and text_at(self.tokens, 1) == "<"
        return skip_angles(self.tokens, 1) if is_template else 0

    @property
    def template(self) -> list[Tokens] | None:
        """The template parameters; none for a specialisation, and None for no template."""
        return split(self.tokens[2 : self._header_end - 1]) if self._header_end else None

    @cached_property
    def head(self) -> list[Token]:
        """What follows the template header, up to the body or semicolon, undecorated."""
        return undecorate(self.signature)[0]

    @property
    def signature(self) -> Tokens:
        tokens = self.tokens[self._header_end : self.body]
        return tokens[:-1] if text_at(tokens, len(tokens) - 1) == ";" else tokens

    @property
    def is_extern_c(self) -> bool:
        return self.in_c_block or text_at(self.head, 1) == '"C"'

    @cached_property
    def parameter_list(self) -> int | None:
        """Where a function's parameters open in `head`."""
        for index in top_level(self.head):
            text, previous = self.head[index].text, text_at(self.head, index - 1)
            if text in ("=", "{", ":") and previous != "operator":
                break
            if text == "(" and index and previous not in _NOT_FUNCTIONS:
                return index
        return None

    def covers(self, file: str, line: int) -> bool:
        first, last = self.tokens[0], self.tokens[-1]
        return first.file == file and first.line <= line <= last.line

    def names(self) -> set[str]:
        """The names by which other code can reach what is declared. It errs towards more."""
        head = self.head
        end = self.parameter_list
        if end is not None and text_at(head, end + 1) == "*":
            return {token.text for token in head if token.is_name}
        head = head[:end]
        found = set()
        for declarator in split(head):
            part = declarator[: find(declarator, "=", ":")]
            outer = [index for index in top_level(part) if part[index].is_name]
            found |= {part[index].text for index in outer[-1:]}
            for index in outer:
                opens_type = end is None and text_at(part, index + 1) in ("{", "final", "::")
                if opens_type or (end is None and text_at(part, index - 1) in CLASS_KEYS):
                    found.add(part[index].text)
        if find(head, "enum") < len(head):
            found |= {part[0].text for part in split(braced(head))}
        return found


def braced(tokens: Tokens) -> Tokens:
    """What the first top-level braces hold."""
    start = find(tokens, "{")
    return tokens[start + 1 : skip_group(tokens, start) - 1]


def _extent(tokens: Tokens, start: int) -> tuple[int, int | None]:
    """Where the declaration at `start` ends, and where its function body opens."""
    index = start
    is_function = is_other = has_class_key = False
    while index < len(tokens):
        text, previous = tokens[index].text, text_at(tokens, index - 1)
        end = attribute_end(tokens, index)
        if end > index:
            index = end
            continue
        end = skip_group(tokens, index)
        if text in (";", "}"):
            return end, None
        if text == "operator":
            while text_at(tokens, end) not in ("(", ";", ""):
                end += 1
        elif text == "<" and not is_other:
            end = skip_angles(tokens, index)
        elif text == "=" or (text == ":" and has_class_key and not is_function):
            is_other = True
        elif text == "(" and previous not in _NOT_FUNCTIONS:
            is_function = True
        elif text in (*CLASS_KEYS, "enum"):
            has_class_key = True
        elif text == "{" and is_function and not is_other and text_at(tokens, end) not in _GO_ON:
            return end, index - start
        index = end
    return len(tokens), None


def declarations(tokens: Tokens) -> Iterator[Declaration]:
    """The declarations of a file, through its namespaces, or of a class's body."""
    blocks: list[tuple[tuple[str, ...], bool]] = [((), False)]
    index = 0
    while index < len(tokens):
        namespace, in_c_block = blocks[-1]
        text, following = tokens[index].text, text_at(tokens, index + 1)
        if text == "inline" and following == "namespace":
            index += 1
            continue
        if text == "namespace":
            end = index + 1
            while text_at(tokens, end) not in ("{", "=", ";", ""):
                end += 1
            if text_at(tokens, end) == "{":
                words = undecorate(tokens[index + 1 : end])[0]
                blocks.append(((*namespace, *(t.text for t in words if t.is_name)), in_c_block))
                index = end + 1
                continue
        if text == "extern" and following.startswith('"') and text_at(tokens, index + 2) == "{":
            blocks.append((namespace, following == '"C"'))
            index += 3
        elif text in ("}", ";"):
            if text == "}" and len(blocks) > 1:
                blocks.pop()
            index += 1
        else:
            is_label = text in ACCESS and following == ":"
            end, body = (index + 2, None) if is_label else _extent(tokens, index)
            yield Declaration(tokens[index:end], namespace, in_c_block, body)
            index = end
