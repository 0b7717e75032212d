"""The progress bar."""

from __future__ import annotations

import contextlib
import importlib.util
import math
import sys
from collections.abc import Callable, Iterator, Sequence

from ascendrt.tune._results import Result

_Draw = Callable[[int, str], None]


@contextlib.contextmanager
def _rich_bar(total: int, done: int) -> Iterator[_Draw]:
    from rich import console, progress  # noqa: PLC0415 (an extra)

    # Drawn only as rows arrive: a thread that refreshed it would disturb the host device's times.
    with progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.description}"),
        console=console.Console(stderr=True),
        auto_refresh=False,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task("", total=total, completed=done)
        yield lambda count, note: bar.update(task, completed=count, description=note, refresh=True)


@contextlib.contextmanager
def _plain_bar(total: int, done: int) -> Iterator[_Draw]:
    def draw(count: int, note: str) -> None:
        bar = "#" * (20 * count // total)
        print(f"\r[{bar:20}] {count}/{total} {note:36}", end="", file=sys.stderr, flush=True)

    draw(done, "")
    try:
        yield draw
    finally:
        print(file=sys.stderr)


@contextlib.contextmanager
def progress_bar(
    total: int, earlier: Sequence[Result[object]], *, wanted: bool
) -> Iterator[Callable[[Result[object]], None]]:
    """Gives a function to call with each new result. It draws only on a terminal."""
    if not (wanted and sys.stderr and sys.stderr.isatty()):
        yield lambda result: None
        return
    done, failed, best = 0, 0, math.inf

    def advance(*results: Result[object]) -> None:
        nonlocal done, failed, best
        done += len(results)
        failed += sum(result.status != "ok" for result in results)
        best = min([best, *(r.median_us for r in results if r.median_us is not None)])
        draw(done, f"{failed} failed" + (f", best {best:.3f} us" if best < math.inf else ""))

    bar = _rich_bar if importlib.util.find_spec("rich") else _plain_bar
    with bar(total, len(earlier)) as draw:
        advance(*earlier)
        yield advance
