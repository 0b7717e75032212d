"""The plugin, in pytest runs of their own."""

import re
import shutil
from pathlib import Path

import pytest

# With autoloading off, this works whether or not the entry point is installed.
RUN = "import sys, pytest; sys.exit(pytest.main(['-p', 'ascendrt_pytest', '-rA', *sys.argv[1:]]))"

SUITE = """
from pathlib import Path
import numpy as np, pytest
import ascendrt as art
from ascendrt import acl

KEPT = []

@pytest.fixture(scope="session")
def kernels(ascend_device):
    return ascend_device.compile(Path(__file__).with_name("kernels.cpp"))

@pytest.fixture(scope="module")
def shared(ascend_device):
    return ascend_device.alloc(64)

@pytest.fixture
def holder():
    return []

def race(device, kernels):
    y = device.zeros(1, np.int32)
    for stream in (device.create_stream(), device.create_stream()):
        kernels.kernel("count").launch(stream, 1, y)

def test_clean(holder, ascend_context, ascend_device, shared, kernels):
    assert (ascend_context.device, ascend_context.timeout) == (ascend_device, 60)
    y = ascend_context.full(1, 1, np.int32)
    kernels.kernel("count").launch(ascend_context.stream, 1, y)
    assert y.numpy()[0] == 2
    cycle = [ascend_device.alloc(8), ascend_device.create_stream()]
    cycle.append(cycle)
    holder.append(ascend_device.alloc(8))

def test_closes_it(ascend_context):
    ascend_context.close()

def test_leaks_a_buffer(ascend_context):
    KEPT.append(ascend_context.device.alloc(123))

def test_leaks_raw_memory(ascend_context):
    acl.aclrtMalloc(456, 0)

def test_leaks_a_stream(ascend_context):
    KEPT.append(ascend_context.device.create_stream())

@pytest.mark.ascend_ignore("leak")
def test_may_leak(ascend_context):
    KEPT.append(ascend_context.device.alloc(8))

def test_faults(ascend_context, kernels):
    kernels.kernel("fault").launch(ascend_context.stream, 1, None)

def test_fails_with_a_race_pending(ascend_context, kernels):
    race(ascend_context.device, kernels)
    assert False

@pytest.mark.ascend_ignore("race")
def test_may_race(ascend_device, kernels):
    race(ascend_device, kernels)

def test_races(ascend_device, kernels):
    race(ascend_device, kernels)

@pytest.mark.ascend_ignore("race")
def test_overruns(ascend_context, kernels):
    kernels.kernel("put").launch(ascend_context.stream, 1, ascend_context.full(4, 0, "i4"), 0, 5)

@pytest.mark.ascend_ignore("races")
def test_names_no_kind(ascend_device):
    pass

@pytest.mark.ascend_npu
def test_needs_a_card(ascend_device):
    assert False

def test_after_all_that(ascend_context):
    ascend_context.device.synchronize()
"""

EXPECTED = {
    "test_clean": ["PASSED"],
    "test_closes_it": ["PASSED"],
    "test_leaks_a_buffer": ["PASSED", "ERROR"],
    "test_leaks_raw_memory": ["PASSED", "ERROR"],
    "test_leaks_a_stream": ["PASSED", "ERROR"],
    "test_may_leak": ["PASSED"],
    "test_faults": ["FAILED"],
    "test_fails_with_a_race_pending": ["FAILED"],
    "test_may_race": ["PASSED"],
    "test_races": ["FAILED"],
    "test_overruns": ["FAILED"],
    "test_names_no_kind": ["ERROR"],
    "test_after_all_that": ["PASSED"],
}


@pytest.fixture
def run_pytest(run_python, tmp_path):
    def run(source, *options, status, **env):
        (tmp_path / "test_it.py").write_text(source)
        shutil.copy(Path(__file__).with_name("kernels.cpp"), tmp_path)
        env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1, "ASCENDRT_CHECK": None, **env}
        options = ("--strict-markers", *options)
        return run_python(RUN, *options, env=env, status=status, cwd=tmp_path).stdout

    return run


@pytest.mark.host_only
@pytest.mark.parametrize("options", [(), ("-p", "xdist", "-n", "2")], ids=["alone", "xdist"])
def test_each_test_fails_for_its_own_faults(run_pytest, options):
    output = run_pytest(SUITE, *options, status=1)
    outcomes = {}
    for outcome, name in re.findall(r"^(PASSED|FAILED|ERROR) test_it.py::(\w+)", output, re.M):
        outcomes.setdefault(name, []).append(outcome)
    assert outcomes == EXPECTED, output
    assert re.search(r"123 bytes of device memory, allocated at .*test_it.py:\d+", output)
    assert "streams: 1" in output
    assert "needs a real NPU" in output


HANGS = """
import numpy as np, pytest
from ascendrt import acl
SPIN = "__global__ __aicore__ void forever(__gm__ volatile int* x) { while (!*x) {} }"

@pytest.fixture(scope="session")
def hang(ascend_device):
    spin = ascend_device.compile(SPIN).kernel("forever")
    return lambda: spin.launch(ascend_device.create_stream(), 1, ascend_device.zeros(1, np.int32))

def test_hangs(hang):
    hang()
def test_hangs_and_fails(hang):
    hang()
    assert False
def test_innocent(ascend_device):
    ascend_device.synchronize(0)

def test_hangs_out_of_reach(ascend_device):
    global word
    word = ascend_device.zeros(1, np.uint64)
    acl.aclrtValueWait(word.ptr, 1, acl.ACL_STREAM_WAIT_VALUE_EQ, acl.aclrtCreateStream())
def test_is_skipped(ascend_device):
    assert False
def test_needs_no_device():
    pass
"""


@pytest.mark.host_only
def test_hung_work_fails_its_own_test_and_no_other(run_pytest):
    output = run_pytest(HANGS, "--ascend-timeout=0.3", "--ascend-no-check", status=1)
    assert dict(re.findall(r"^(?=(?:PASSED|FAILED|ERROR) \S+::(\w+))(\w+)", output, re.M)) == {
        "test_hangs": "FAILED",
        "test_hangs_and_fails": "FAILED",
        "test_innocent": "PASSED",
        "test_hangs_out_of_reach": "FAILED",
        "test_needs_no_device": "PASSED",
    }
    assert "and was stopped; launched since the last good wait: forever" in output
    assert "and could not be stopped" in output
    assert "still busy with the work of an earlier test" in output


def test_it_imports_nothing_until_used(run_pytest):
    source = "import sys\ndef test(): assert not {'ascendrt', 'numpy'} & set(sys.modules)"
    assert "1 passed" in run_pytest(source, "--ascend-backend=host", status=0)


def test_options(run_pytest):
    source = """
import ascendrt as art
def test(ascend_context):
    assert (art.backend(), ascend_context.timeout, ascend_context.device.index) == ("host", 2.5, 1)
    assert not art._runtime.base.checking()
"""
    options = "--ascend-backend=host --ascend-timeout=2.5 --ascend-device=1 --ascend-no-check"
    assert "1 passed" in run_pytest(source, *options.split(), status=0, ASCENDRT_BACKEND="cann")
    run_pytest(source, "--ascend-timeout=0", status=pytest.ExitCode.USAGE_ERROR)


@pytest.mark.host_only
@pytest.mark.parametrize(("setting", "checks"), [(" ", True), (" Off", False)])
def test_the_setting_overrides_the_default_unless_it_is_blank(run_pytest, setting, checks):
    source = "import ascendrt as art\ndef test(ascend_device): "
    source += f"assert art._runtime.base.checking() is {checks}"
    assert "1 passed" in run_pytest(source, status=0, ASCENDRT_CHECK=setting)
