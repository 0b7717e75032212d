"""Evaluates C++ integer constant expressions: array bounds, template arguments, tiling keys."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import Protocol

from ascendrt._compile.datatypes import Type, UnknownTypeError
from ascendrt._compile.source.tokens import Tokens, skip_angles, skip_group, text_at

_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|0[bB][01]+|0[0-7]*|[1-9][0-9]{0,19})[uUlL]*")


def _divide(left: int, right: int) -> int:
    if right == 0:
        raise UnknownTypeError
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


_LEVELS: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"||": lambda left, right: bool(left or right)},
    {"&&": lambda left, right: bool(left and right)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda left, right: left << right % 64, ">>": lambda left, right: left >> right % 64},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _divide, "%": lambda left, right: left - _divide(left, right) * right},
)
_BINARY = {text: (rank, run) for rank, level in enumerate(_LEVELS) for text, run in level.items()}
_UNARY: dict[str, Callable[[int], int]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
    "!": operator.not_,
}


class Names(Protocol):
    def type_of(self, tokens: Tokens) -> Type: ...
    def value_of(self, tokens: Tokens) -> int: ...


class _Expression:
    def __init__(self, tokens: Tokens, names: Names) -> None:
        self.tokens, self.names, self.index = tokens, names, 0

    def peek(self, ahead: int = 0) -> str:
        return text_at(self.tokens, self.index + ahead)

    def group(self) -> Tokens:
        start, self.index = self.index, skip_group(self.tokens, self.index)
        return self.tokens[start + 1 : self.index - 1]

    def conditional(self) -> int:
        value = self.binary(0)
        if self.peek() != "?":
            return value
        self.index += 1
        if_true = self.conditional()
        self.index += 1
        if_false = self.conditional()
        return if_true if value else if_false

    def binary(self, lowest: int) -> int:
        value = self.unary()
        while True:
            text = ">>" if self.peek() == self.peek(1) == ">" else self.peek()
            if text not in _BINARY or _BINARY[text][0] < lowest:
                return value
            rank, run = _BINARY[text]
            self.index += 2 if text == ">>" else 1
            value = int(run(value, self.binary(rank + 1)))

    def unary(self) -> int:
        text = self.peek()
        if text in ("(", "{"):
            inner = self.group()
            try:
                self.names.type_of(inner)
            except UnknownTypeError:
                return evaluate(inner, self.names)
            return self.unary()
        start = self.index
        self.index += 1
        if text in _UNARY:
            return int(_UNARY[text](self.unary()))
        if text in ("true", "false"):
            return int(text == "true")
        if match := _INTEGER.fullmatch(text.replace("'", "")):
            return int(match[1], 8 if match[1].isdigit() and text[0] == "0" else 0)
        if text in ("sizeof", "alignof"):
            measured = self.names.type_of(self.group())
            if not measured.size:
                raise UnknownTypeError
            return measured.size if text == "sizeof" else measured.alignment
        if text == "static_cast":
            self.index = skip_angles(self.tokens, self.index)
            return self.unary()
        while self.peek() == "::" or self.peek(-1) == "::":
            self.index += 1
        name = self.tokens[start : self.index]
        if self.peek() in ("(", "{"):
            self.names.type_of(name)
            return self.unary()
        return self.names.value_of(name)


def evaluate(tokens: Tokens, names: Names) -> int:
    expression = _Expression(tokens, names)
    value = expression.conditional()
    if expression.index != len(tokens) or abs(value) >= 1 << 64:
        raise UnknownTypeError
    return value
