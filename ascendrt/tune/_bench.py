"""Measuring candidates on one device."""

from __future__ import annotations

import contextlib
import dataclasses
import platform
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

import ascendrt as art
from ascendrt._errors import MachineError
from ascendrt._runtime.base import checking, launch_blocking
from ascendrt._runtime.stream import abort_stream
from ascendrt.testing import gate
from ascendrt.tune._check import judge
from ascendrt.tune._counts import counting
from ascendrt.tune._job import Case, Job, Row, Site
from ascendrt.tune._launch import Launch, Operand
from ascendrt.tune._results import Status

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ascendrt._launch.kernel import _Argument

# Outputs are checked after a run on each of these bytes. The first is NaN in every float type, and
# no expected value equals both, so an element that the kernel does not write is always caught.
_FIRST_JUNK, _LAST_JUNK = 0xFF, 0x00
# A cube core, an AI CPU, a vector core or an FFTS+ task ran past its execution timeout.
_TIMEOUT_CODES = (507014, 507017, 507034, 507048)
# The chip adds up to one tick of 4.3 s to a timeout; the rest is for its report to arrive.
_GRACE_SECONDS = 15.0
_WORKSPACE_ALIGNMENT = 512
# The checker reports to whichever thread waits next, so under it the devices take turns.
_CHECKED_TURN = threading.Lock()


class _CandidateError(Exception):
    """The candidate is to blame, and the sweep goes on."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


def _status_of(error: Exception) -> Status:
    if isinstance(error, art.CompileError):
        return "compile_error"
    if isinstance(error, art.KernelError):
        return "hang" if error.code in _TIMEOUT_CODES else "fault"
    if isinstance(error, art.DeviceTimeoutError):
        return "hang"
    return "fault" if isinstance(error, art.CheckError) else "error"


@contextlib.contextmanager
def _blaming_candidate() -> Iterator[None]:
    try:
        yield
    except (MachineError, art.BackendError):
        raise
    except (art.AscendError, TypeError, ValueError, OverflowError) as error:
        raise _CandidateError(_status_of(error), str(error)) from None


def _with_timeout(config: art.LaunchConfig | None, timeout: float) -> art.LaunchConfig:
    config = config or art.LaunchConfig()
    return art.LaunchConfig(
        timeout=config.timeout or timeout,
        schedule=config.schedule,
        dynamic_ub_bytes=config.dynamic_ub_bytes,
        engine=config.engine,
        block_offset=config.block_offset,
        block_prefetch=config.block_prefetch,
        dump=config.dump,
        profiling=config.profiling,
    )


def _can_hold(stream: art.Stream) -> bool:
    """Whether a launch can be queued behind a gate: a blocking one would wait for ever."""
    if launch_blocking():
        return False
    try:
        with gate(stream):
            return True
    except art.NotSupportedError:
        return False


class _Memory(NamedTuple):
    place: int  # among the arguments
    operand: Operand
    raw: art.Buffer


class _Trial(NamedTuple):
    """A candidate that is ready to run."""

    launch: Launch
    kernel: art.Kernel
    config: art.LaunchConfig
    arguments: list[_Argument]
    memory: list[_Memory]


class Bench:
    """A device, with a stream and an arena, that measures one candidate at a time.

    A failure of the bench's own work (copies, fills, L2 clearing) or of the machine (no compiler, a
    full disk) is raised and ends the sweep, so that it is not written down as bad candidates.
    """

    def __init__(self, job: Job, device: art.Device, device_id: int) -> None:
        self._job, self._device = job, device
        self.site = Site(art.backend(), device.properties.name, platform.node(), device_id)
        self._clears_l2 = art.backend() == "cann" if job.clear_l2 is None else job.clear_l2
        self._cancelled = threading.Event()
        self._stuck_in: Case | None = None
        with contextlib.ExitStack() as owned:
            self._stream = owned.enter_context(device.create_stream())
            self._arena = owned.enter_context(art.DeviceArena(device, self._stream))
            self._start = owned.enter_context(device.create_event())
            self._end = owned.enter_context(device.create_event())
            self._holds_stream = _can_hold(self._stream)
            try:
                self._clear_l2()
            except art.AscendError as error:
                error.args = (f"cannot clear L2 (clear_l2=False tunes without that): {error}",)
                raise
            self._owned = owned.pop_all()

    def measure(self, case: Case, launch: Launch) -> Row:
        with _CHECKED_TURN if checking() else contextlib.nullcontext():
            return self._measure(case, launch)

    def _measure(self, case: Case, launch: Launch) -> Row:
        self._wait_until_free()
        name = launch.kernel or self._job.kernel or ""
        try:
            with contextlib.ExitStack() as owned:
                with self._job.sources.building(), _blaming_candidate():
                    module = owned.enter_context(self._build(launch))
                name = name or _only_kernel(module)
                with self._job.sources.building(), _blaming_candidate():
                    kernel = owned.enter_context(module.kernel(name, tiling_key=launch.tiling_key))
                with _blaming_candidate():
                    trial = self._place(launch, kernel)
                counts: dict[str, int] = {}
                result = self.site.result(case, name, "ok", samples_us=self._sample(trial, counts))
                result = dataclasses.replace(result, counts=counts)
        except _CandidateError as failure:
            result = self.site.result(case, name, failure.status, str(failure))
            if failure.status == "hang" and not self._stream.is_done:
                self._stuck_in = case
        return Row(result, self._job.fingerprint(case, launch), self._job.sources.headers())

    def cancel(self) -> None:
        """Make a `measure` on another thread give up, and stop its kernel if the runtime can."""
        self._cancelled.set()
        with contextlib.suppress(art.AscendError):
            abort_stream(self._stream)

    def close(self, *, is_measuring: bool = False) -> None:
        if is_measuring or self._stuck_in is not None:
            self._owned.pop_all()  # Closing would wait for the kernel, and dropping does not.
        else:
            self._owned.close()

    def _wait_until_free(self) -> None:
        """A kernel that outlived its timeout would spoil the times of all that follow."""
        if self._stuck_in is None:
            return
        try:
            with contextlib.suppress(art.KernelError):
                self._stream.synchronize(_GRACE_SECONDS)
        except art.DeviceTimeoutError as error:
            raise art.DeviceTimeoutError(
                f"device {self.site.device} did not stop case {self._stuck_in.id} at its timeout "
                "and is still busy; resume the sweep in a new process"
            ) from error
        self._stuck_in = None

    def _build(self, launch: Launch) -> art.Module:
        job = self._job
        if isinstance(job.source, bytes):
            return self._device.load(job.source)
        return self._device.compile(
            job.source,
            core=job.core,
            defines=launch.defines,
            include_dirs=job.include_dirs,
            tiling=job.tiling,
        )

    def _place(self, launch: Launch, kernel: art.Kernel) -> _Trial:
        operands = {at: arg for at, arg in enumerate(launch.args) if isinstance(arg, Operand)}
        sizes = {at: op.nbytes for at, op in operands.items() if op.role != "workspace"}
        raw = dict(zip(sizes, self._arena.arguments(list(sizes.values())), strict=True))
        spans, end = {}, 0
        for at in sorted(operands.keys() - sizes.keys()):
            start = end + -end % _WORKSPACE_ALIGNMENT
            end = start + operands[at].nbytes
            spans[at] = slice(start, end)
        if spans:
            scratch = self._arena.workspace(end)
            raw |= {at: scratch[span] for at, span in spans.items()}
        arguments: list[_Argument] = [
            raw[at].view(arg.dtype).reshape(arg.shape) if isinstance(arg, Operand) else arg
            for at, arg in enumerate(launch.args)
        ]
        memory = [_Memory(at, operand, raw[at]) for at, operand in operands.items()]
        config = _with_timeout(launch.config, self._job.timeout)
        return _Trial(launch, kernel, config, arguments, memory)

    def _sample(self, trial: _Trial, counts: dict[str, int]) -> list[float]:
        for memory in trial.memory:
            if memory.operand.role == "input":
                self._reset(memory, _FIRST_JUNK)
        with counting(self._stream, counts):
            self._run(trial, _FIRST_JUNK, timed=False)
        self._check(trial)
        for _ in range(self._job.warmup):
            self._run(trial, _LAST_JUNK, timed=False)
        samples = []
        for _ in range(self._job.repeats):
            self._run(trial, _LAST_JUNK, timed=True)
            samples.append(round(self._start.elapsed_ms(self._end) * 1000, 3))
        self._check(trial)
        return samples

    def _reset(self, memory: _Memory, junk: int) -> None:
        if memory.operand.data is None:
            memory.raw.fill(junk, stream=self._stream)
        else:
            self._arena.write(memory.raw, _bytes_of(memory.operand.data))

    def _clear_l2(self) -> None:
        if self._clears_l2:
            self._arena.clear_l2_cache()

    def _run(self, trial: _Trial, junk: int, *, timed: bool) -> None:
        if self._cancelled.is_set():
            raise CancelledError
        for memory in trial.memory:
            if memory.operand.role != "input":
                self._reset(memory, junk)
        if timed:
            self._clear_l2()
        stream, config = self._stream, trial.config
        stream.synchronize()
        # Behind a gate the three reach the device together, so the host's pace is not measured.
        held = gate(stream) if timed and self._holds_stream else contextlib.nullcontext()
        with _blaming_candidate():
            with held:
                stream.record(self._start)
                trial.kernel.launch(stream, trial.launch.blocks, *trial.arguments, config=config)
                stream.record(self._end)
            stream.synchronize((config.timeout or 0) + _GRACE_SECONDS)

    def _check(self, trial: _Trial) -> None:
        outputs = {}
        for place, operand, raw in trial.memory:
            if operand.is_result:
                outputs[place] = raw.numpy().view(operand.dtype).reshape(operand.shape)
            elif operand.data is not None and not np.array_equal(
                raw.numpy(), _bytes_of(operand.data)
            ):
                problem = f"argument {place} is an input, but changed; if it should, use tune.inout"
                raise _CandidateError("wrong", problem)
        job = self._job
        expected = job.expected if trial.launch.expected is None else trial.launch.expected
        assert expected is not None
        if verdict := judge(outputs, expected, job.rtol, job.atol):
            raise _CandidateError("wrong", verdict)


def _bytes_of(array: NDArray[np.generic]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _only_kernel(module: art.Module) -> str:
    if len(module.kernels) != 1:
        raise ValueError(f"pass kernel= to choose among the kernels: {', '.join(module.kernels)}")
    return module.kernels[0]
