"""Each case runs beside its peers, in interleaved rounds, and is reported as a ratio."""

import importlib
import statistics
import time

import pytest
from support.fixtures import device, stream  # noqa: F401

import ascendrt as art

LINES = pytest.StashKey[list]()


def _show(seconds):
    for unit, scale in (("s", 1), ("ms", 1e3), ("us", 1e6)):
        if seconds * scale >= 1:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def _time(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


@pytest.fixture(scope="session")
def opencl_queue():
    """None where PyOpenCL or a platform for it is missing; that peer is then left out."""
    try:
        opencl = importlib.import_module("pyopencl")
    except ImportError:
        return None
    try:
        return opencl.CommandQueue(opencl.create_some_context(interactive=False))
    except opencl.Error:
        return None


@pytest.fixture
def report(request):
    """report(text) adds a line to the summary."""
    name = request.node.name.removeprefix("test_")
    lines = request.config.stash.setdefault(LINES, [])
    return lambda text: lines.append(f"{name}: {text}")


@pytest.fixture
def compare(benchmark, report):
    """compare(ours, {"peer": theirs}, operations=n) times calls that each do n operations.

    pytest-benchmark times `ours`, and the peers run before each of its rounds. Returns the
    median seconds an operation of each, with ours under "ascendrt".
    """

    def run(ours, peers, *, operations=1, rounds=15):
        samples = {name: [] for name in peers}

        def run_peers():
            for name, peer in peers.items():
                samples[name].append(_time(peer))

        benchmark.pedantic(ours, setup=run_peers, rounds=rounds, warmup_rounds=1)
        mine = benchmark.stats.stats.median / operations
        medians = {
            name: statistics.median(taken[1:]) / operations for name, taken in samples.items()
        }
        parts = [_show(mine)]
        for name, theirs in medians.items():
            benchmark.extra_info[f"speed against {name}"] = theirs / mine
            ratio, of = (theirs / mine, "speed") if mine < theirs else (mine / theirs, "time")
            parts.append(f"{ratio:.2f}x the {of} of {name} ({_show(theirs)})")
        report("; ".join(parts))
        return {"ascendrt": mine, **medians}

    return run


def pytest_terminal_summary(terminalreporter, config):
    if lines := config.stash.get(LINES, []):
        terminalreporter.section(f"ratios, on the {art.backend()} backend")
        for line in lines:
            terminalreporter.line(line)
