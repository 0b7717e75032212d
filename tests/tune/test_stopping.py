"""What ends a sweep, and is not written down as a candidate's result."""

import numpy as np
import pytest

import ascendrt as art
from ascendrt import tune

SOURCE = """
#include "value.h"
extern "C" __global__ __aicore__ void k(__gm__ float* y) { y[0] = VALUE; }
"""


def plan(candidate):
    return tune.Launch(candidate.blocks, tune.output(1, np.float32))


@pytest.fixture
def run(tmp_path):
    (tmp_path / "k.cpp").write_text(SOURCE)
    (tmp_path / "value.h").write_text("#define VALUE 1\n")

    def run(plan):
        options = {"csv": tmp_path / "rows.csv", "devices": 0, "warmup": 0, "repeats": 1}
        results = tune.sweep(tmp_path / "k.cpp", {"blocks": [1, 2, 3]}, plan, 1.0, **options)
        return [result.status for result in results]

    return run


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("name", "text"), [("k.cpp", "half saved {"), ("value.h", "#define VALUE 2\n")]
)
def test_an_edit_ends_the_sweep_and_the_earlier_version_resumes(run, tmp_path, name, text):
    path = tmp_path / name
    original = path.read_text()

    def editing(candidate):
        path.write_text(text if candidate.blocks == 3 else original)  # Saving alone is no edit.
        return plan(candidate)

    with pytest.raises(ValueError, match=f"{name} changed during the sweep"):
        run(editing)
    assert [result.status for result in tune.load(tmp_path / "rows.csv")] == ["ok"] * 2
    with pytest.raises(ValueError, match=f"another source|another version of the header {name}"):
        run(plan)
    path.write_text(original)
    assert run(plan) == ["ok"] * 3


@pytest.mark.host_only
@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [("CXX", "no-such-compiler", "was not found"), ("ASCENDRT_CACHE_DIR", "/dev/null/x", "cache")],
)
def test_a_failure_of_the_machine_gives_no_row(
    run, tmp_path, monkeypatch, variable, value, message
):
    monkeypatch.setenv(variable, value)
    with pytest.raises(art.CompileError, match=message):
        run(plan)
    assert not tune.load(tmp_path / "rows.csv")


@pytest.mark.parametrize("stuck_in", ["kernel", "expected"])
def test_one_ctrl_c_ends_a_sweep(run_python, binary, stuck_in):
    code = """
        import os, pathlib, signal, sys, threading
        import numpy as np
        import ascendrt as art
        from ascendrt import tune

        signal.signal(signal.SIGINT, signal.default_int_handler)

        def plan(candidate):
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            flaw = 4 if sys.argv[2] == "kernel" else 0
            return tune.Launch(1, tune.inout(np.zeros(1, "f4")), 1, flaw, 0)

        try:
            tune.sweep(
                pathlib.Path(sys.argv[1]).read_bytes(), {"n": [1]}, plan,
                lambda y: threading.Event().wait(),
                kernel="bump", timeout=500, devices=0, clear_l2=False,
            )
        except KeyboardInterrupt:
            art.Device(0).synchronize(20)
            sys.exit(5)
    """
    run_python(code, binary, stuck_in, status=5, timeout=60)


def test_launch_blocking_is_read_as_the_core_reads_it(run_python, binary):
    code = """
        import pathlib, sys
        import numpy as np
        from ascendrt import tune

        plan = lambda candidate: tune.Launch(1, tune.inout(np.zeros(1, "f4")), 1, 0, 0)
        image = pathlib.Path(sys.argv[1]).read_bytes()
        print(tune.sweep(image, {"n": [1]}, plan, 1, kernel="bump", clear_l2=False)[0].status)
    """
    env = {"ASCENDRT_LAUNCH_BLOCKING": " On\n"}
    assert run_python(code, binary, env=env, timeout=25).stdout == "ok\n"


@pytest.mark.parametrize(
    "misuse",
    [
        lambda c: tune.Launch(1, defines={"W": c.items}),
        lambda c: tune.Launch(1, c.items),
        lambda c: tune.Launch(1 if c.items == 1 else 2),
        lambda c: tune.Launch(1, kernel=f"k{c.items}"),
    ],
)
def test_a_parameter_with_the_name_of_a_mapping_method(sweep, misuse):
    with pytest.raises(TypeError, match=r"write candidate\['items'\]"):
        sweep({"items": [1]}, misuse)


def test_such_a_parameter_leaves_the_methods_working(sweep):
    (result,) = sweep({"items": [1], "keys": [2], "get": [3]})
    assert result.status == "ok"
    assert (
        dict(result.candidate)
        == dict(result.candidate.items())
        == {"items": 1, "keys": 2, "get": 3}
    )
