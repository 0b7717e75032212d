"""Judging a kernel's outputs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    Array: TypeAlias = NDArray[np.generic]
    Expected: TypeAlias = (
        Array | np.generic | float | Sequence[ArrayLike | None] | Callable[..., object]
    )

# (rtol, atol), a few roundings of each type. Types that are not listed must match exactly.
_TOLERANCES = {
    "bfloat16": (1.6e-2, 1e-5),
    "float16": (2e-3, 1e-5),
    "float32": (1e-5, 1e-5),
    "complex64": (1e-5, 1e-5),
    "float64": (1e-7, 1e-7),
    "complex128": (1e-7, 1e-7),
}


def judge(
    outputs: Mapping[int, Array], expected: Expected, rtol: float | None, atol: float | None
) -> str | None:
    """What is wrong with `outputs`, which are keyed by their place among the arguments."""
    if callable(expected):
        return _ask(expected, list(outputs.values()))
    wanted = expected if isinstance(expected, Sequence) else [expected]
    if len(wanted) != len(outputs):
        raise ValueError(
            f"`expected` has {len(wanted)} entries, but {len(outputs)} arguments are marked with "
            "tune.output or tune.inout; give one array for each, or None to leave one unchecked"
        )
    for (place, got), want in zip(outputs.items(), wanted, strict=True):
        if want is not None and (problem := _compare(got, np.asarray(want), rtol, atol)):
            return f"argument {place}: {problem}"
    return None


def _ask(check: Callable[..., object], outputs: Sequence[Array]) -> str | None:
    try:
        verdict = check(*outputs)
    except AssertionError as error:
        return str(error).strip() or "an assertion in `expected` failed"
    if verdict is not None and not isinstance(verdict, bool | np.bool_):
        raise TypeError(
            f"a callable `expected` must assert or return a bool, not {type(verdict).__name__}"
        )
    return None if verdict is None or verdict else "`expected` returned False"


def _compare(got: Array, want: Array, rtol: float | None, atol: float | None) -> str | None:
    if want.ndim == 0:
        want = np.broadcast_to(want, got.shape)
    if want.shape != got.shape:
        raise ValueError(f"`expected` has the shape {want.shape}, but its output has {got.shape}")
    usual_rtol, usual_atol = _TOLERANCES.get(got.dtype.name, (0.0, 0.0))
    rtol, atol = usual_rtol if rtol is None else rtol, usual_atol if atol is None else atol
    if got.dtype.names or (got.dtype.kind in "biu" and rtol == atol == 0):
        differs = np.asarray(got != want)  # a double cannot tell large integers apart
    else:
        wide = complex if "c" in (got.dtype.kind, want.dtype.kind) else float
        with np.errstate(all="ignore"):
            differs = ~np.isclose(got.astype(wide), want.astype(wide), rtol, atol, equal_nan=True)
    if not differs.any():
        return None
    first = tuple(map(int, np.unravel_index(differs.argmax(), got.shape)))
    return (
        f"{np.count_nonzero(differs)} of {got.size} elements differ (rtol={rtol:g}, atol={atol:g})"
        f"; {list(first)} is {got[first]!s}, not {want[first]!s}"
    )
