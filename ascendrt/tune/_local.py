"""A sweep on this machine's devices, with a thread for each."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import SupportsIndex

import ascendrt as art
from ascendrt.tune._bench import Bench
from ascendrt.tune._job import Case, Job, Row, Site

Devices = SupportsIndex | art.Device | Iterable[SupportsIndex | art.Device]


def _chosen(devices: Devices | None) -> list[art.Device]:
    if devices is None:
        devices = range(art.device_count())
    listed = devices if isinstance(devices, Iterable) else [devices]
    chosen = list(dict.fromkeys(map(art.Device, listed)))
    if not chosen:
        raise ValueError("there are no devices to tune on")
    return chosen


class LocalWorkers:
    def __init__(self, job: Job, devices: Devices | None, most: int) -> None:
        self._job, self._devices = job, _chosen(devices)[:most]
        self._benches: list[Bench] = []
        self._owned = contextlib.ExitStack()

    def start(self) -> Site:
        for device in self._devices:
            bench = Bench(self._job, device, device.index)
            self._owned.callback(bench.close)
            self._benches.append(bench)
            bench.site.check_same_kind(self._benches[0].site)
        return self._benches[0].site

    def run(self, cases: Iterable[Case]) -> Iterator[Row]:
        threads = ThreadPoolExecutor(len(self._benches), "ascendrt tune")
        self._owned.callback(threads.shutdown)
        waiting = iter(cases)
        running: dict[Future[Row], Bench] = {}

        def feed(bench: Bench) -> None:
            # The plan runs on the caller's thread, so it need not be thread-safe.
            if case := next(waiting, None):
                running[threads.submit(bench.measure, case, self._job.launch_of(case))] = bench

        for bench in self._benches:
            feed(bench)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield future.result()
                feed(running.pop(future))

    def close(self) -> None:
        for bench in self._benches:
            bench.cancel()
        self._owned.close()
