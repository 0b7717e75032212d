"""Tells the host code in a file from what its kernels need."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ascendrt._compile.source.declarations import Declaration
from ascendrt._compile.source.tokens import lex, text_at

_LIBRARY_NAMESPACES = ("std", "AscendC")
_PRINTING = {"printf", "PRINTF", "DumpTensor", "DumpAccChkPoint", "asc_dump"}


def is_launcher(part: Declaration) -> bool:
    """Whether `part` can only be host code."""
    launches = any(
        token.text == "<<<" and text_at(part.tokens, index - 1) != "operator"
        for index, token in enumerate(part.tokens)
    )
    return launches or (part.body is not None and part.names() == {"main"})


def could_use_includes(unneeded: Sequence[Declaration]) -> bool:
    """Whether there is code beside the kernels for which a missing include may be meant."""
    return any(part.body is not None or is_launcher(part) for part in unneeded)


def _mentions(part: Declaration) -> set[str]:
    tokens = part.tokens
    return {
        token.text
        for index, token in enumerate(tokens)
        if token.is_name and text_at(tokens, index - 1) not in (".", "->")
    }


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


def unneeded(
    parts: Sequence[Declaration], roots: Sequence[Declaration], code: str = ""
) -> list[Declaration]:
    """The declarations that neither `roots` nor `code` reach, going by names."""
    namespaces = {*_LIBRARY_NAMESPACES, *(name for part in parts for name in part.namespace)}
    candidates = [part for part in parts if not is_launcher(part)]
    declared = {name for part in candidates for name in part.names()} - {"operator"}
    pending = [*roots, Declaration(lex(code))]
    by_name = defaultdict(list)
    for part in candidates:
        words = [token.text for token in part.head[: part.parameter_list]]
        if words[:2] == ["using", "namespace"]:
            pending += [part] * bool(namespaces.intersection(words))
        elif (owner := _owner(part)) in declared:
            by_name[owner].append(part)
        elif "operator" in words:
            # An operator is used without being named, so it goes with its operands' types.
            head = {token.text for token in part.head}
            if not head & {"ostream", "istream"}:
                for name in head & (declared | {"half", "bfloat16_t"}):
                    by_name[name].append(part)
        else:
            for name in part.names():
                by_name[name].append(part)
    needed: dict[int, Declaration] = {}
    while pending:
        part = pending.pop()
        if id(part) not in needed:
            needed[id(part)] = part
            for name in _mentions(part):
                pending += by_name.pop(name, ())
    return [part for part in parts if id(part) not in needed]


def prints(parts: Sequence[Declaration], kernel: Declaration) -> bool:
    """Whether `kernel`, or device code that it reaches, prints.

    Names also lead to host functions, which are told by their calls of the runtime.
    """
    if not any(_mentions(part) & _PRINTING for part in parts if not is_launcher(part)):
        return False
    unreached = set(map(id, unneeded(parts, [kernel])))
    return any(
        names & _PRINTING and not any(name.startswith("aclrt") for name in names)
        for names in (_mentions(part) for part in parts if id(part) not in unreached)
    )
