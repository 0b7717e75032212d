"""What a sweep found."""

from __future__ import annotations

import collections
import operator
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeAlias, TypeVar, final, overload

from ascendrt import AscendError
from ascendrt.tune._space import Candidate

Status: TypeAlias = Literal["ok", "compile_error", "fault", "hang", "wrong", "error"]
_Value_co = TypeVar("_Value_co", covariant=True)
_GIST_LINES = 5


@final
@dataclass(frozen=True)
class Result(Generic[_Value_co]):
    """One candidate's outcome. Only one whose status is "ok" has samples."""

    case_id: int
    candidate: Candidate[_Value_co]
    status: Status
    samples_us: tuple[float, ...]
    message: str
    kernel: str
    device: int
    node: str
    backend: str
    chip: str
    #: Work that would be the same on an NPU: the peak bytes of each local memory ("peak L1"), the
    #: bytes moved on each route ("GM to L1") and "multiply-adds". Only the host device counts.
    counts: Mapping[str, int] = field(default_factory=dict, hash=False)

    @property
    def median_us(self) -> float | None:
        """The median time in microseconds, or None if it was not timed."""
        return statistics.median(self.samples_us) if self.samples_us else None

    @property
    def min_us(self) -> float | None:
        """The shortest time in microseconds, or None if it was not timed."""
        return min(self.samples_us, default=None)

    @property
    def max_us(self) -> float | None:
        """The longest time in microseconds, or None if it was not timed."""
        return max(self.samples_us, default=None)


@final
class Results(Sequence[Result[_Value_co]]):
    """A sweep's results, in the order of their case ids. `print` it for a table."""

    def __init__(self, results: Iterable[Result[_Value_co]]) -> None:
        self._results = tuple(sorted(results, key=operator.attrgetter("case_id")))

    @overload
    def __getitem__(self, index: int) -> Result[_Value_co]: ...
    @overload
    def __getitem__(self, index: slice) -> Results[_Value_co]: ...
    def __getitem__(self, index: int | slice) -> Result[_Value_co] | Results[_Value_co]:
        return Results(self._results[index]) if isinstance(index, slice) else self._results[index]

    def __len__(self) -> int:
        return len(self._results)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Results) and self._results == other._results

    def __hash__(self) -> int:
        return hash(self._results)

    @property
    def ranked(self) -> list[Result[_Value_co]]:
        """The candidates that ran correctly, the lowest median first."""
        passed = (result for result in self._results if result.status == "ok")
        return sorted(passed, key=operator.attrgetter("median_us"))

    @property
    def failed(self) -> list[Result[_Value_co]]:
        """The results of the candidates that did not pass."""
        return [result for result in self._results if result.status != "ok"]

    @property
    def best(self) -> Result[_Value_co]:
        """The first of `ranked`. Raises AscendError, with the reasons, if there is none."""
        if ranked := self.ranked:
            return ranked[0]
        raise AscendError(f"no candidate ran correctly: {self.table()}")

    def table(self, top: int = 10) -> str:
        """The `top` fastest candidates, and the first `top` failures."""
        if top < 1:
            raise ValueError(f"top must be at least 1, not {top}")
        lines = [self._summary()]
        if any(result.backend == "host" for result in self._results):
            lines.append("These are the host device's times, which say nothing of an NPU's.")
        if ranked := self.ranked[:top]:
            rows = [["rank", "case", "median us", "min us", "max us", "candidate"]]
            for rank, result in enumerate(ranked, 1):
                times = [f"{us:.3f}" for us in (result.median_us, result.min_us, result.max_us)]
                rows.append([str(rank), str(result.case_id), *times, str(result.candidate)])
            lines += ["", *_aligned(rows)]
        if failed := self.failed:
            lines.append("")
            for result in failed[:top]:
                lines.append(f"case {result.case_id} ({result.candidate}): {result.status}")
                lines += [f"    {line}" for line in _gist(result.message)]
            if len(failed) > top:
                lines.append(f"and {len(failed) - top} more failures")
        return "\n".join(lines)

    def _summary(self) -> str:
        if not self._results:
            return "0 candidates"
        counts = collections.Counter(result.status for result in (*self.ranked, *self.failed))
        first, plural = self._results[0], "s" * (len(self) > 1)
        tally = ", ".join(f"{count} {status}" for status, count in counts.items())
        return f"{len(self)} candidate{plural} on {first.chip} ({first.backend} backend): {tally}"

    def __str__(self) -> str:
        return self.table()

    def __repr__(self) -> str:
        return f"<Results of {self._summary()}>"


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Numbers to the right; the last column is left as it is."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    return ["  ".join([*map(str.rjust, row, widths), row[-1]]) for row in rows]


def _gist(message: str) -> list[str]:
    """The first few lines; of a compiler's output, our advice and its first error."""
    lines = [line.strip() for line in message.splitlines() if line.strip()]
    errors = [at for at, line in enumerate(lines) if "error:" in line]
    if not errors:
        return lines[:_GIST_LINES]
    advice = [line for line in lines[1 : errors[0]] if line.endswith(".")]
    return [*advice[: _GIST_LINES - 1], lines[errors[0]]]
