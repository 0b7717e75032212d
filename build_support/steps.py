"""A small incremental, parallel runner of build commands."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path


class BuildError(RuntimeError):
    """A build command failed, or could not be started."""


@dataclass(frozen=True, eq=False)
class Step:
    """One command that makes `output` from `inputs` and from the outputs of `after`."""

    output: Path
    command: Sequence[str]
    inputs: Sequence[Path] = ()
    after: Sequence[Step] = ()

    @property
    def depfile(self) -> Path:
        """Where a compiler may list the headers that it read."""
        return self.output.with_name(self.output.name + ".d")

    @property
    def _stamp(self) -> Path:
        return self.output.with_name(self.output.name + ".cmd")

    def _is_current(self) -> bool:
        sources = [*self.inputs, *(step.output for step in self.after)]
        try:
            if self.depfile.exists():
                listed = self.depfile.read_text().replace("\\\n", " ").partition(": ")[2]
                sources += map(Path, shlex.split(listed))
            built = self.output.stat().st_mtime_ns
            unchanged = all(source.stat().st_mtime_ns <= built for source in sources)
            return unchanged and self._stamp.read_text() == shlex.join(self.command)
        except FileNotFoundError:
            return False

    def run(self) -> None:
        if self._is_current():
            return
        self.output.parent.mkdir(parents=True, exist_ok=True)
        self._stamp.unlink(missing_ok=True)
        print(f"building {self.output}", flush=True)
        try:
            done = subprocess.run(self.command, capture_output=True, text=True, check=False)
        except FileNotFoundError:
            raise BuildError(
                f"{self.command[0]} was not found: install a C++17 compiler (g++), or set CXX"
            ) from None
        sys.stderr.write(done.stdout + done.stderr)
        if done.returncode:
            raise BuildError(f"failed: {shlex.join(self.command)}")
        self._stamp.write_text(shlex.join(self.command))


def run_steps(goals: Sequence[Step]) -> None:
    """Bring `goals` up to date, starting the earlier ones first."""
    waiting: dict[Step, None] = {}

    def add(step: Step) -> None:
        for earlier in step.after:
            add(earlier)
        waiting[step] = None

    for goal in goals:
        add(goal)
    jobs = int(os.environ.get("MAX_JOBS") or len(os.sched_getaffinity(0)))
    finished: set[Step] = set()
    running: dict[Future[None], Step] = {}
    with ThreadPoolExecutor(jobs) as pool:
        while waiting or running:
            ready = [step for step in waiting if finished.issuperset(step.after)]
            for step in ready[: jobs - len(running)]:
                del waiting[step]
                running[pool.submit(step.run)] = step
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                future.result()
                finished.add(running.pop(future))
