"""A sweep's settings, and what passes between it and its workers. All of it pickles."""

from __future__ import annotations

import functools
import hashlib
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, TypeVar

from ascendrt.tune._launch import Launch
from ascendrt.tune._results import Result, Status
from ascendrt.tune._sources import SourceWatch
from ascendrt.tune._space import Candidate, to_json

if TYPE_CHECKING:
    from ascendrt.tune._check import Expected

_Text = TypeVar("_Text", bound=str | bytes | None)
_LONGEST_MESSAGE = 2000  # so that it fits a spreadsheet's cell however it is escaped


class Case(NamedTuple):
    id: int
    candidate: Candidate[object]


class Row(NamedTuple):
    """A result, the fingerprint of what was measured, and the digests of headers by path."""

    result: Result[object]
    fingerprint: str
    headers: Mapping[str, str]


class Site(NamedTuple):
    """Where measurements are made."""

    backend: str
    chip: str
    node: str
    device: int

    def result(
        self,
        case: Case,
        kernel: str,
        status: Status,
        message: str = "",
        samples_us: Iterable[float] = (),
    ) -> Result[object]:
        if len(message) > _LONGEST_MESSAGE:
            message = f"{message[:_LONGEST_MESSAGE]}..."
        return Result(
            case.id, case.candidate, status, tuple(samples_us), message, kernel, **self._asdict()
        )

    def check_same_kind(self, other: Site) -> None:
        if (self.backend, self.chip) != (other.backend, other.chip):
            raise ValueError(
                f"times from different chips cannot be ranked together: {self}, and {other}"
            )

    def __str__(self) -> str:
        return f"device {self.device} of {self.node} is an {self.chip} ({self.backend} backend)"


class Workers(Protocol):
    """The devices of a sweep."""

    def start(self) -> Site:
        """Get ready, and give the site of any one of them."""

    def run(self, cases: Iterable[Case]) -> Iterator[Row]:
        """Each row as it finishes. Its device gets the next case once the row has been taken."""

    def close(self) -> None: ...


def digest(*parts: object) -> str:
    # The letter keeps a spreadsheet from reading it as a number.
    return "x" + hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Job:
    source: str | Path | bytes
    plan: Callable[[Candidate[object]], Launch]
    expected: Expected | None
    kernel: str | None
    core: Literal["vector", "cube", "aicpu"]
    include_dirs: tuple[Path, ...]
    tiling: str | Path | None
    rtol: float | None
    atol: float | None
    warmup: int
    repeats: int
    clear_l2: bool | None
    timeout: float

    def __post_init__(self) -> None:
        if not callable(self.plan):
            raise TypeError("plan must be a function from a candidate to a tune.Launch")
        if self.core not in ("vector", "cube", "aicpu"):
            raise ValueError(f"core must be vector, cube or aicpu, not {self.core!r}")
        for name, count, least in ("warmup", self.warmup, 0), ("repeats", self.repeats, 1):
            if operator.index(count) < least:
                raise ValueError(f"{name} must be at least {least}, not {count}")
        for name, tolerance in ("rtol", self.rtol), ("atol", self.atol):
            if tolerance is not None and not 0 <= tolerance < math.inf:
                raise ValueError(f"{name} must be finite and not negative, not {tolerance}")
        if not 0 < self.timeout < math.inf:
            raise ValueError(f"timeout must be a positive number of seconds, not {self.timeout}")
        _ = self.sources, self._settings  # Both read the files now.

    @functools.cached_property
    def sources(self) -> SourceWatch:
        return SourceWatch(str(one) for one in (self.source, self.tiling) if isinstance(one, Path))

    @functools.cached_property
    def _settings(self) -> str:
        texts = [text_of(source) for source in (self.source, self.tiling)]
        numbers = (self.rtol, self.atol, self.warmup, self.repeats, self.timeout)
        spelled = [None if number is None else float(number) for number in numbers]
        return digest(*texts, self.core, self.kernel, self.clear_l2, *spelled)

    def launch_of(self, case: Case) -> Launch:
        launch = self.plan(case.candidate)
        if not isinstance(launch, Launch):
            raise TypeError(f"plan must return a tune.Launch, not {type(launch).__name__}")
        if launch.expected is None and self.expected is None:
            raise TypeError("give `expected`: the right output, or a function that checks it")
        if launch.defines and isinstance(self.source, bytes):
            raise ValueError("defines need a source to compile, and this sweep has a binary")
        return launch

    def fingerprint(self, case: Case, launch: Launch) -> str:
        """Equal where a saved row can stand for measuring `case` again."""
        return digest(self._settings, to_json(case.candidate), repr(launch))


def text_of(source: _Text | Path) -> _Text | str:
    if isinstance(source, Path):
        return source.read_text("utf-8", "surrogateescape")
    return source
