"""Which declarations some code can reach, going by names."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ascendrt._compile.source.declarations import CLASS_KEYS, Declaration
from ascendrt._compile.source.tokens import find, text_at

# The language and the standard library call these without the program naming them.
_CALLED_UNNAMED = {"begin", "end", "get", "swap"}


def mentions(part: Declaration) -> set[str]:
    """The names that `part` uses, apart from those of members."""
    tokens = part.tokens
    return {
        token.text
        for index, token in enumerate(tokens)
        if token.is_name and text_at(tokens, index - 1) not in (".", "->")
    }


def is_using_directive(part: Declaration) -> bool:
    return [token.text for token in part.tokens[:2]] == ["using", "namespace"]


def _owner(part: Declaration) -> str | None:
    """The class or namespace in `void Owner<T>::member()`."""
    head = part.head[: part.parameter_list or 0]
    index = max((i for i, token in enumerate(head) if token.text == "::"), default=0)
    if not index or (len(head) - index > 3 and head[index + 1].text != "operator"):
        return None
    if len(head) - index == 3 and head[index + 1].text not in ("~", "operator"):
        return None
    depth = 0
    for token in reversed(head[:index]):
        depth += (token.text == ">") - (token.text == "<")
        if depth == 0 and token.is_name:
            return token.text
    return None


def _is_specialisation(part: Declaration) -> bool:
    if part.template is None or part.parameter_list is not None:
        return part.template == []
    name_end = find(part.head, ":", "{")
    return text_at(part.head, 0) in CLASS_KEYS and text_at(part.head, name_end - 1) == ">"


class Index:
    """Declarations by the names that lead to them."""

    def __init__(self, parts: Sequence[Declaration]) -> None:
        #: The declarations that take effect without being named: operators, assertions,
        #: using-directives, and specialisations of templates that are declared elsewhere.
        self.unnamed: list[Declaration] = []
        self._by_name: dict[str, list[Declaration]] = defaultdict(list)
        names = [part.names() for part in parts]
        primary, classes = set(), set()
        for part, own in zip(parts, names, strict=True):
            if not _is_specialisation(part):
                primary |= own
            if text_at(part.head, 0) in CLASS_KEYS:
                classes |= own
        for part, own in zip(parts, names, strict=True):
            if (owner := _owner(part)) in classes:
                self._by_name[owner].append(part)
                continue
            for name in own:
                self._by_name[name].append(part)
            if (
                own.isdisjoint(primary)
                or (part.parameter_list is not None and not own.isdisjoint(_CALLED_UNNAMED))
                or is_using_directive(part)
                or any(token.text == "operator" for token in part.head[: part.parameter_list])
                or (part.template is None and any(t.text == "static_assert" for t in part.tokens))
            ):
                self.unnamed.append(part)

    def reached(self, roots: Iterable[Declaration]) -> dict[int, Declaration]:
        """`roots` and all that they name, directly or through others, by `id`."""
        found: dict[int, Declaration] = {}
        pending, seen = list(roots), {"operator", "static_assert", "using"}
        while pending:
            part = pending.pop()
            if id(part) not in found:
                found[id(part)] = part
                fresh = mentions(part) - seen
                seen |= fresh
                pending += [other for name in fresh for other in self._by_name.get(name, ())]
        return found
