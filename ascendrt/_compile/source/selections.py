"""What ASCENDC_TPL_SEL says of each combination of a kernel's template arguments."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ascendrt._compile.datatypes import UnknownTypeError
from ascendrt._compile.source.scopes import Scope
from ascendrt._compile.source.tokens import Tokens, calls, lex, spell, split, text_at
from ascendrt._compile.source.unit import Unit

# By the numbers of template_argument.h.
_LIST = 1
_TASKS = {
    0: "KERNEL_TYPE_AIV_ONLY",
    1: "KERNEL_TYPE_AIC_ONLY",
    4: "KERNEL_TYPE_MIX_AIV_1_0",
    5: "KERNEL_TYPE_MIX_AIC_1_0",
    6: "KERNEL_TYPE_MIX_AIC_1_1",
    7: "KERNEL_TYPE_MIX_AIC_1_2",
}


class Selection(NamedTuple):
    """What holds for one combination. An empty text says nothing."""

    task: str = ""
    struct: str = ""
    is_left_out: bool = False


class Entry(NamedTuple):
    """One `ASCENDC_TPL_<kind>_DECL(...)` or `ASCENDC_TPL_<kind>_SEL(...)`."""

    kind: str
    arguments: list[Tokens]

    @property
    def name(self) -> str:
        return spell(self.arguments[0])

    def values(self, scope: Scope) -> list[range]:
        numbers = [scope.constant(part) for part in self.arguments[1:]]
        pairs: list[int] = []
        if self.kind == "UINT" and numbers and numbers.pop(0) != _LIST and numbers:
            end = 1 + 2 * numbers[0]
            pairs, numbers = numbers[1:end], numbers[end:]
        bounds = [*zip(pairs[::2], pairs[1::2], strict=False), *((n, n) for n in numbers)]
        return [range(low, high + 1) for low, high in bounds]


def _entries(tokens: Tokens) -> Iterator[Entry]:
    for part in split(tokens):
        if text_at(part, 1) == "(" and (arguments := split(part[2:-1])):
            yield Entry(part[0].text.removeprefix("ASCENDC_TPL_").rpartition("_")[0], arguments)


def _marked(unit: Unit, mark: str) -> Iterator[tuple[Tokens, Scope]]:
    for part in unit.declarations:
        if text_at(part.tokens, 0) == mark:
            for _, inner in calls(part.tokens, mark):
                yield inner, unit.scope.namespace(part.namespace)


def declared(unit: Unit) -> list[Entry]:
    """The kernel's template parameters, in order."""
    lists = _marked(unit, "ascendrt_mark_declared")
    return [entry for inner, _ in lists for entry in _entries(inner)]


def groups(unit: Unit) -> Iterator[tuple[list[Entry], Scope]]:
    """Each ASCENDC_TPL_ARGS_SEL, and where its names are looked up."""
    for inner, scope in _marked(unit, "ascendrt_mark_selected"):
        for _, group in calls(inner, "ASCENDC_TPL_ARGS_SEL"):
            yield list(_entries(group)), scope


def _match(group: Sequence[Entry], scope: Scope, given: Mapping[str, int]) -> Selection | None:
    found = Selection()
    for entry in group:
        if entry.kind == "KERNEL_TYPE":
            found = found._replace(task=_TASKS.get(scope.constant(entry.arguments[0]), ""))
        elif entry.kind == "TILING_STRUCT":
            found = found._replace(struct=", ".join(map(spell, entry.arguments)))
        elif entry.name in given:
            if not any(given[entry.name] in values for values in entry.values(scope)):
                return None
            if entry.kind == "SHARED_KERNEL_TYPE":
                found = found._replace(task=_TASKS.get(given[entry.name], ""))
    return found


def select(unit: Unit, arguments: str, types: Mapping[str, int]) -> Selection:
    """The selection for the template arguments `<...>`. `types` numbers the element types."""
    parameters, written = declared(unit), split(lex(arguments)[1:-1])
    if len(parameters) != len(written):
        return Selection()
    try:
        given = {
            entry.name: types[spell(part)] if spell(part) in types else unit.scope.constant(part)
            for entry, part in zip(parameters, written, strict=True)
        }
        matches = [_match(group, scope, given) for group, scope in groups(unit)]
    except UnknownTypeError:
        return Selection()
    return next(filter(None, matches), Selection(is_left_out=bool(matches)))
