"""The parameter space and its candidates."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from typing import TYPE_CHECKING, NoReturn, TypeVar, cast, final

import numpy as np

Value = TypeVar("Value")
_Value_co = TypeVar("_Value_co", covariant=True)


@final
class Shadowed:
    """What `candidate.items` gives if a parameter has that name: the method, and never a value."""

    def __init__(self, name: str, method: Callable[..., object]) -> None:
        self._name, self._method = name, method

    def __call__(self, *arguments: object, **options: object) -> object:
        return self._method(*arguments, **options)

    def refuse(self, *others: object) -> NoReturn:
        raise TypeError(
            f"candidate.{self._name} is a method of every mapping; "
            f"write candidate[{self._name!r}] for the parameter"
        )

    __bool__ = __index__ = __float__ = __str__ = __format__ = __hash__ = refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = refuse


@final
class Candidate(Mapping[str, _Value_co]):
    """One value for each parameter: `candidate.tile`, or `candidate["tile"]`."""

    __slots__ = ("_values",)

    def __init__(self, values: Mapping[str, _Value_co]) -> None:
        self._values = dict(values)

    def __getitem__(self, name: str) -> _Value_co:
        return self._values[name]

    if not TYPE_CHECKING:

        def __getattribute__(self, name):
            found = super().__getattribute__(name)
            is_shadowed = name in ("get", "items", "keys", "values") and name in self._values
            return Shadowed(name, found) if is_shadowed else found

    def __getattr__(self, name: str) -> _Value_co:
        try:
            return self._values[name]
        except KeyError:
            known = ", ".join(self._values)
            raise AttributeError(f"the space has no parameter {name!r}; it has: {known}") from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))

    def __reduce__(self) -> tuple[object, ...]:
        return Candidate, (self._values,)

    def __str__(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self._values.items())

    def __repr__(self) -> str:
        return f"Candidate({self})"


def _plain(value: object, name: str) -> object:
    """`value` as it will read back from a file."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, tuple | list):
        return tuple(_plain(part, name) for part in value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(
        f"parameter {name!r} has the value {value!r}; a value is a number, text, None or a tuple "
        "of those, so give other objects by name"
    )


def _axis(name: object, values: Iterable[object]) -> list[object]:
    if not isinstance(name, str) or not name:
        raise TypeError(f"a parameter's name must be text, not {name!r}")
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"parameter {name!r} needs a list of values, such as [{values!r}]")
    axis = [_plain(value, name) for value in values]
    if not axis:
        raise ValueError(f"the tuning space is empty: parameter {name!r} has no values")
    if isinstance(values, Set):
        axis.sort(key=json.dumps)  # a set's order differs between runs, and case ids must not
    # By spelling, as 1, 1.0 and True are equal but are different defines.
    return list({json.dumps(value): value for value in axis}.values())


def candidates(
    space: Mapping[str, Iterable[Value]], where: Callable[[Candidate[Value]], object] | None
) -> list[Candidate[Value]]:
    """Every combination that `where` keeps. The last parameter changes fastest."""
    if not isinstance(space, Mapping):
        raise TypeError(f"space must map names to lists of values, not be a {type(space).__name__}")
    if not space:
        raise ValueError("the tuning space is empty: it has no parameters")
    axes = [cast("list[Value]", _axis(name, values)) for name, values in space.items()]
    every = (Candidate(dict(zip(space, row, strict=True))) for row in itertools.product(*axes))
    kept = list(every if where is None else filter(where, every))
    if not kept:
        raise ValueError("the tuning space is empty: `where` rejects every candidate")
    return kept


def to_json(candidate: Candidate[object]) -> str:
    return json.dumps(dict(candidate))


def from_json(text: str) -> Candidate[object]:
    return Candidate({name: _plain(value, name) for name, value in json.loads(text).items()})
