"""A sweep on a Ray cluster, with an actor for each NPU. Ray places them and gives out the NPUs."""

from __future__ import annotations

import collections
import dataclasses
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import ascendrt as art
from ascendrt.tune._bench import Bench
from ascendrt.tune._job import Case, Job, Row, Site, text_of

try:
    import ray
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("ray=True needs Ray: pip install 'ascendrt[ray]'") from error

# A case that loses this many workers is taken to be what kills them.
_MOST_DEATHS = 3


class Worker:
    def start(self, job: Job) -> Site:
        (npu,) = ray.get_runtime_context().get_accelerator_ids()["NPU"]
        # Unless told not to, Ray shows the process only its own NPU, which then has index 0.
        visible = os.environ.get("ASCEND_RT_VISIBLE_DEVICES")
        index = visible.split(",").index(npu) if visible else int(npu)
        self._job, self._bench = job, Bench(job, art.Device(index), int(npu))
        return self.site()

    def site(self) -> Site:
        return self._bench.site

    def measure(self, case: Case) -> Row:
        return self._bench.measure(case, self._job.launch_of(case))


def _portable(job: Job) -> Job:
    """The job with its files as text, as other nodes may not have them."""
    folders = [path.parent for path in (job.source, job.tiling) if isinstance(path, Path)]
    return dataclasses.replace(
        job,
        source=text_of(job.source),
        tiling=text_of(job.tiling),
        include_dirs=(*folders, *job.include_dirs),
    )


@dataclasses.dataclass
class _Actor:
    handle: Any
    site: Site | None = None  # None until it has started
    case: Case | None = None


class RayWorkers:
    """Only an actor that has started gets a case, so none waits for an NPU that is busy or gone."""

    def __init__(self, job: Job, most: int) -> None:
        if not ray.is_initialized():
            raise art.AscendError("ray=True needs a cluster: call ray.init() first")
        self._count = min(most, int(ray.cluster_resources().get("NPU", 0)))
        if not self._count:
            raise art.AscendError(
                "the Ray cluster has no NPU resource; start its nodes with "
                "--resources='{\"NPU\": COUNT}'"
            )
        self._job = job
        self._shared_job = ray.put(_portable(job))
        self._remote: Any = ray.remote(num_cpus=0, resources={"NPU": 1})(Worker)
        self._busy: dict[ray.ObjectRef[Any], _Actor] = {}
        self._idle: list[_Actor] = []
        self._waiting: collections.deque[Case] = collections.deque()
        self._deaths: collections.Counter[int] = collections.Counter()
        self._failed_starts = 0
        self._site: Site | None = None

    def start(self) -> Site:
        for _ in range(self._count):
            self._add_actor()
        while self._site is None:
            self._take_reply()
        return self._site

    def run(self, cases: Iterable[Case]) -> Iterator[Row]:
        self._waiting.extend(cases)
        while self._waiting or any(actor.case for actor in self._busy.values()):
            while self._waiting and self._idle:
                actor = self._idle.pop()
                actor.case = self._waiting.popleft()
                self._busy[actor.handle.measure.remote(actor.case)] = actor
            if row := self._take_reply():
                yield row

    def close(self) -> None:
        for actor in (*self._idle, *self._busy.values()):
            ray.kill(actor.handle)
        self._idle, self._busy = [], {}

    def _add_actor(self) -> None:
        actor = _Actor(self._remote.remote())
        self._busy[actor.handle.start.remote(self._shared_job)] = actor

    def _take_reply(self) -> Row | None:
        (ready,), _ = ray.wait(list(self._busy))
        actor = self._busy[ready]
        try:
            reply: Site | Row = ray.get(ready)
        except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError) as error:
            del self._busy[ready]
            return self._replace(actor, error)
        del self._busy[ready]
        actor.case = None
        self._idle.append(actor)
        if isinstance(reply, Row):
            return reply
        actor.site, self._site, self._failed_starts = reply, self._site or reply, 0
        reply.check_same_kind(self._site)
        return None

    def _replace(self, actor: _Actor, error: Exception) -> Row | None:
        ray.kill(actor.handle)  # one that is only out of reach still holds its NPU
        self._add_actor()
        # Its node may be gone: ask after the idle ones, lest a case be blamed for their deaths.
        self._busy |= {idle.handle.site.remote(): idle for idle in self._idle}
        self._idle.clear()
        case = actor.case
        if case is None or actor.site is None:
            self._failed_starts += actor.site is None
            if self._failed_starts >= _MOST_DEATHS * self._count:
                raise art.AscendError(f"Ray's workers die as they start: {error}") from error
            return None
        self._deaths[case.id] += 1
        if self._deaths[case.id] < _MOST_DEATHS:
            self._waiting.append(case)
            return None
        launch = self._job.launch_of(case)
        message = f"{_MOST_DEATHS} workers died while they ran this candidate: {error}"
        result = actor.site.result(case, launch.kernel or self._job.kernel or "", "fault", message)
        return Row(result, self._job.fingerprint(case, launch), {})
