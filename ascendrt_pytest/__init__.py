"""ascendrt's pytest plugin.

pytest loads it in every run, so it lives outside the ascendrt package, and imports that only for
a test that asks for a device.
"""

from __future__ import annotations

import contextlib
import importlib
import math
import os
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from argparse import Namespace

    from ascendrt import DevContext, Device
    from ascendrt.testing._session import LeakWatch, Session

_SESSION: pytest.StashKey[Session] = pytest.StashKey()
_LEAK_WATCH: pytest.StashKey[LeakWatch] = pytest.StashKey()
_CONTEXT: pytest.StashKey[DevContext] = pytest.StashKey()
_FAILED: pytest.StashKey[bool] = pytest.StashKey()


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ascendrt")
    group.addoption(
        "--ascend-backend",
        choices=("auto", "cann", "host"),
        help="the runtime to test on (default: ASCENDRT_BACKEND, or auto)",
    )
    group.addoption(
        "--ascend-device", type=int, default=0, metavar="INDEX", help="the device (default: 0)"
    )
    group.addoption(
        "--ascend-timeout",
        type=seconds,
        metavar="SECONDS",
        help="limit of ascend_context's waits and kernels (default: 60 on the host device, else 1)",
    )
    group.addoption(
        "--ascend-no-check", action="store_true", help="leave the host device's checker off"
    )
    group.addoption(
        "--ascend-torch",
        action="store_true",
        help="give PyTorch its npu device, and treat every test as one that uses ascend_device",
    )
    group.addoption(
        "--ascend-coverage",
        metavar="FOLDER",
        help="leave gcov's data for compiled kernels here, in place of the last run's",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest may load the runtime as it is imported."""
    _apply_options(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "ascend_npu: needs a real NPU; skipped on the host device")
    config.addinivalue_line(
        "markers", "ascend_ignore(*kinds): the checker does not report these kinds in this test"
    )
    _apply_options(config, config.option)
    # pytest-xdist's workers start after this, and must not remove each other's data.
    if config.option.ascend_coverage and not hasattr(config, "workerinput"):
        importlib.import_module("ascendrt._compile.host.coverage").remove_earlier_runs()


def _apply_options(config: pytest.Config, options: Namespace) -> None:
    _set_variable(config, "ASCENDRT_BACKEND", options.ascend_backend)
    if folder := options.ascend_coverage:
        _set_variable(config, "ASCENDRT_COVERAGE", str(config.invocation_params.dir / folder))
    if options.ascend_torch:
        errors = importlib.import_module("ascendrt")
        try:
            importlib.import_module("ascendrt.torch").enable()
        except (ImportError, errors.AscendError) as error:
            raise pytest.UsageError(f"--ascend-torch: {error}") from error


def _set_variable(config: pytest.Config, name: str, value: str | None) -> None:
    if value is not None and os.environ.get(name) != value:
        patch = pytest.MonkeyPatch()
        patch.setenv(name, value)
        config.add_cleanup(patch.undo)


def _session(config: pytest.Config) -> Session:
    if _SESSION not in config.stash:
        config.stash[_SESSION] = importlib.import_module("ascendrt.testing._session").Session(
            backend=config.getoption("ascend_backend"),
            timeout=config.getoption("ascend_timeout"),
            check=not config.getoption("ascend_no_check"),
        )
    return config.stash[_SESSION]


def _ignored_kinds(item: pytest.Item) -> list[str]:
    markers = list(item.iter_markers("ascend_ignore"))
    if any(marker.kwargs or not marker.args for marker in markers):
        pytest.fail('ascend_ignore takes kinds, as in ascend_ignore("race")', pytrace=False)
    return [kind for marker in markers for kind in marker.args]


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("ascend_npu") and _session(item.config).on_host:
        pytest.skip("needs a real NPU")
    if _SESSION in item.config.stash and _uses_device(item) and _session(item.config).is_stuck():
        pytest.skip("the device is still busy with the work of an earlier test, which has failed")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    if watch := item.stash.get(_LEAK_WATCH, None):
        watch.restart()  # what fixtures made is not the test's
    yield
    if _uses_device(item):
        _session(item.config).settle()
    if context := item.stash.get(_CONTEXT, None):
        with contextlib.suppress(ValueError):  # the test has closed it, or its stream
            context.synchronize()  # for the guards


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    if call.excinfo is not None:
        item.stash[_FAILED] = True
    return (yield)


def _uses_device(item: pytest.Item) -> bool:
    if item.config.option.ascend_torch:
        return True
    return _CONTEXT in item.stash or "ascend_device" in getattr(item, "fixturenames", ())


@pytest.fixture(scope="session", autouse=True)
def _ascend_torch(request: pytest.FixtureRequest) -> None:
    """Makes PyTorch's streams before any test, so that none is taken for that test's leak."""
    if request.config.option.ascend_torch:
        index = request.getfixturevalue("ascend_device").index
        importlib.import_module("torch").npu.set_device(index)


@pytest.fixture(autouse=True)
def _ascend_checks(request: pytest.FixtureRequest) -> Iterator[None]:
    """Set up before the test's other function-scoped fixtures, and so torn down after them."""
    item = request.node
    kinds = _ignored_kinds(item)
    with _session(item.config).ignoring(kinds) if kinds else contextlib.nullcontext():
        yield
        if not _uses_device(item):
            return
        watch = item.stash.get(_LEAK_WATCH, None)
        for key in (_CONTEXT, _LEAK_WATCH):
            if key in item.stash:
                del item.stash[key]
        with watch or contextlib.nullcontext():
            if item.stash.get(_FAILED, False):  # its traceback holds its objects
                _session(item.config).discard_failures()
                return
            _session(item.config).settle()
            if watch and "leak" not in kinds:
                item.funcargs.clear()  # pytest keeps the fixtures' values until later
                if leaks := watch.leaks():
                    pytest.fail("\n  ".join(["the test leaked:", *leaks]), pytrace=False)


@pytest.fixture(scope="session")
def ascend_device(pytestconfig: pytest.Config) -> Iterator[Device]:
    """The Device of the whole run. On the host device, it switches the checker on."""
    with _session(pytestconfig).opened(pytestconfig.getoption("ascend_device")) as device:
        yield device


@pytest.fixture
def ascend_context(ascend_device: Device, request: pytest.FixtureRequest) -> Iterator[DevContext]:
    """A DevContext for one test, which fails if it leaks memory, streams, events or graphs."""
    session, stash = _session(request.config), request.node.stash
    stash[_LEAK_WATCH] = session.watch_leaks()
    stash[_CONTEXT] = context = session.make_context(ascend_device)
    yield context
    with session.quietly() if stash.get(_FAILED, False) else contextlib.nullcontext():
        context.close()
