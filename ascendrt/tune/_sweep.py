"""The sweep itself."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, cast, overload

from ascendrt.tune._job import Case, Job, Site, Workers
from ascendrt.tune._launch import Launch
from ascendrt.tune._local import Devices, LocalWorkers
from ascendrt.tune._progress import progress_bar
from ascendrt.tune._results import Result, Results
from ascendrt.tune._sources import SavedHeaders
from ascendrt.tune._space import Candidate, Value, candidates, to_json
from ascendrt.tune._store import MOST_SAMPLES, Store

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ascendrt.tune._check import Expected


class _Options(TypedDict, total=False):
    kernel: str | None
    rtol: float | None
    atol: float | None
    warmup: int
    repeats: int
    clear_l2: bool | None
    timeout: float
    csv: str | os.PathLike[str] | None
    devices: Devices | None
    ray: bool
    progress: bool
    core: Literal["vector", "cube", "aicpu"]
    include_dirs: Sequence[str | os.PathLike[str]]
    tiling: str | os.PathLike[str] | None


@overload
def sweep(
    source: str | os.PathLike[str] | bytes,
    space: Mapping[str, Iterable[Value]],
    plan: Callable[[Candidate[Value]], Launch],
    expected: Expected | None = None,
    *,
    where: Callable[[Candidate[Value]], object] | None = None,
    **options: Unpack[_Options],
) -> Results[Value]: ...


# This one is for a space whose parameters have different types.
@overload
def sweep(
    source: str | os.PathLike[str] | bytes,
    space: Mapping[str, object],
    plan: Callable[[Candidate[Any]], Launch],
    expected: Expected | None = None,
    *,
    where: Callable[[Candidate[Any]], object] | None = None,
    **options: Unpack[_Options],
) -> Results[Any]: ...


def sweep(
    source: str | os.PathLike[str] | bytes,
    space: Mapping[str, Any],
    plan: Callable[[Candidate[Value]], Launch],
    expected: Expected | None = None,
    *,
    where: Callable[[Candidate[Value]], object] | None = None,
    kernel: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    warmup: int = 3,
    repeats: int = 10,
    clear_l2: bool | None = None,
    timeout: float = 4.0,
    csv: str | os.PathLike[str] | None = None,
    devices: Devices | None = None,
    ray: bool = False,
    progress: bool = True,
    core: Literal["vector", "cube", "aicpu"] = "vector",
    include_dirs: Sequence[str | os.PathLike[str]] = (),
    tiling: str | os.PathLike[str] | None = None,
) -> Results[Value]:
    """Compile, check and time a kernel for every candidate of `space` that `where` keeps.

    It blocks until all are measured. A candidate that fails gets a status, and the sweep goes on.

    Parameters
    ----------
    source : str, Path or bytes
        Kernel source as text or a file, or a built binary.
    space : mapping
        The values of each parameter, by its name.
    plan : callable
        Gives a candidate's `Launch`: its blocks, arguments and defines.
    expected : array, tuple or callable
        The right output; a tuple with one for each `output` and `inout` argument; or a function
        of those arguments that asserts or returns a bool.
    where : callable, optional
        Says whether to measure a candidate.
    kernel : str, optional
        Its name, where the source has several.
    rtol, atol : float, optional
        As in `numpy.isclose`. By default they follow each output's type.
    warmup, repeats : int
        How many runs come before the timed ones, and how many are timed.
    clear_l2 : bool, optional
        Whether to evict the L2 cache before each timed run. By default, only on an NPU.
    timeout : float
        The seconds that one launch may take. The chip rounds up to ticks of about 4.3 s.
    csv : path, optional
        A file that gets each row as it finishes. The rows already in it are not measured again.
    devices : int, Device or iterable of those, optional
        The local devices to use; by default all.
    ray : bool
        Use the NPUs of the Ray cluster that this process has joined instead.
    progress : bool
        Whether to show a bar when standard error is a terminal.
    core, include_dirs, tiling
        As in `Device.compile`.

    Raises
    ------
    ValueError
        If `csv` is of another sweep, or the source or one of its headers changes meanwhile.
    AscendError
        If the machine or the device fails, as with no compiler or a full disk. An exception from
        `plan`, `where` or `expected` also ends the sweep.
    """
    cases = [Case(*numbered) for numbered in enumerate(candidates(space, where), 1)]
    if isinstance(include_dirs, str | os.PathLike):
        raise TypeError("include_dirs must be a sequence of folders, not one folder")
    job = Job(
        source=source if isinstance(source, str | bytes) else _file(source, "source"),
        plan=cast("Callable[[Candidate[object]], Launch]", plan),
        expected=expected,
        kernel=kernel,
        core=core,
        include_dirs=tuple(Path(folder).absolute() for folder in include_dirs),
        tiling=tiling if isinstance(tiling, str | None) else _file(tiling, "tiling"),
        rtol=rtol,
        atol=atol,
        warmup=warmup,
        repeats=repeats,
        clear_l2=clear_l2,
        timeout=timeout,
    )
    if csv is not None and repeats > MOST_SAMPLES:
        raise ValueError(f"a CSV row holds at most {MOST_SAMPLES} samples; repeats is {repeats}")
    with contextlib.ExitStack() as owned:
        workers = _workers(job, len(cases), devices, ray=ray)
        owned.callback(workers.close)
        store = None if csv is None else owned.enter_context(contextlib.closing(Store(csv, space)))
        site = workers.start()
        headers = SavedHeaders(job.source)
        results = _resumed(store, job, cases, site, headers) if store else []
        done = {result.case_id for result in results}
        advance = owned.enter_context(progress_bar(len(cases), results, wanted=progress))
        for row in workers.run(case for case in cases if case.id not in done):
            if store:
                store.add(row._replace(headers=headers.to_save(row.headers)))
            results.append(row.result)
            advance(row.result)
    return cast("Results[Value]", Results(results))


def _file(path: os.PathLike[str], what: str) -> Path:
    if not isinstance(path, os.PathLike):
        raise TypeError(f"{what} must be text or a Path, not {type(path).__name__}")
    return Path(path).absolute()


def _workers(job: Job, most: int, devices: Devices | None, *, ray: bool) -> Workers:
    if not ray:
        return LocalWorkers(job, devices, most)
    if devices is not None:
        raise ValueError("with ray=True the cluster chooses the devices, so leave `devices` out")
    from ascendrt.tune._ray import RayWorkers  # noqa: PLC0415 (Ray is an extra)

    return RayWorkers(job, most)


def _resumed(
    store: Store, job: Job, cases: Sequence[Case], site: Site, headers: SavedHeaders
) -> list[Result[object]]:
    """The saved results, if every one of them belongs to this sweep."""
    for result, fingerprint, saved in store.rows:
        case = cases[result.case_id - 1] if result.case_id <= len(cases) else None
        if (result.backend, result.chip) != (site.backend, site.chip):
            reason = f"was measured on an {result.chip} ({result.backend} backend), and {site}"
        elif case is None:
            reason = f"is beyond the {len(cases)} candidates of this sweep"
        elif to_json(result.candidate) != to_json(case.candidate):
            reason = f"is {result.candidate}, and this sweep's is {case.candidate}"
        elif fingerprint != job.fingerprint(case, job.launch_of(case)):
            reason = "was measured with another source, launch, tolerance or timing setting"
        elif changed := headers.first_changed(saved):
            reason = f"was measured with another version of the header {changed}"
        else:
            continue
        raise ValueError(
            f"{store.path} is from a different sweep: its case {result.case_id} {reason}. "
            "The file is unchanged; choose another, or delete it"
        )
    return [row.result for row in store.rows]
