"""A sweep on this machine's devices, with a thread for each."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import SupportsIndex

import ascendrt as art
from ascendrt.tune._bench import Bench
from ascendrt.tune._job import Case, Job, Row, Site
from ascendrt.tune._launch import Launch

Devices = SupportsIndex | art.Device | Iterable[SupportsIndex | art.Device]

# A cancelled candidate gets this many seconds to end. After that its thread is left behind.
_CANCEL_SECONDS = 1.0
_CANCEL_TRIES = 10


def _chosen(devices: Devices | None) -> list[art.Device]:
    if devices is None:
        devices = range(art.device_count())
    listed = devices if isinstance(devices, Iterable) else [devices]
    chosen = list(dict.fromkeys(map(art.Device, listed)))
    if not chosen:
        raise ValueError("there are no devices to tune on")
    return chosen


def _measure_in_thread(bench: Bench, case: Case, launch: Launch) -> Future[Row]:
    """An executor would not do, as exit waits for its threads."""
    future: Future[Row] = Future()

    def measure() -> None:
        try:
            future.set_result(bench.measure(case, launch))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=measure, name="ascendrt tune", daemon=True).start()
    return future


class LocalWorkers:
    def __init__(self, job: Job, devices: Devices | None, most: int) -> None:
        self._job, self._devices = job, _chosen(devices)[:most]
        self._benches: list[Bench] = []
        self._running: dict[Future[Row], Bench] = {}

    def start(self) -> Site:
        for device in self._devices:
            self._benches.append(Bench(self._job, device, device.index))
            self._benches[-1].site.check_same_kind(self._benches[0].site)
        return self._benches[0].site

    def run(self, cases: Iterable[Case]) -> Iterator[Row]:
        waiting = iter(cases)

        def feed(bench: Bench) -> None:
            # The plan runs on the caller's thread, so it need not be thread-safe.
            if case := next(waiting, None):
                self._running[_measure_in_thread(bench, case, self._job.launch_of(case))] = bench

        for bench in self._benches:
            feed(bench)
        while self._running:
            for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                yield future.result()
                feed(self._running.pop(future))

    def close(self) -> None:
        # A thread can launch just after it was cancelled, so that is repeated.
        for _ in range(_CANCEL_TRIES):
            for bench in self._measuring():
                bench.cancel()
            wait(self._running, _CANCEL_SECONDS / _CANCEL_TRIES)
        with contextlib.ExitStack() as closing:
            for bench in self._benches:
                closing.callback(bench.close, is_measuring=bench in self._measuring())
        self._running.clear()

    def _measuring(self) -> list[Bench]:
        return [bench for future, bench in self._running.items() if not future.done()]
