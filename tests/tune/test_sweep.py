import itertools
import pickle
import statistics
import threading

import ml_dtypes
import numpy as np
import pytest

import ascendrt as art
from ascendrt import tune

ONE = {"only": [0]}


def statuses(results):
    return [result.status for result in results]


def copying(source, nbytes=None, **options):
    count = source.nbytes if nbytes is None else nbytes
    output = tune.output(source.shape, source.dtype)
    return lambda _: tune.Launch(1, source, output, count, kernel="copy", **options)


def test_the_space_is_a_filtered_product_numbered_from_one(sweep):
    results = sweep({"a": range(3), "b": ["p", "q", "p"]}, where=lambda c: c.a != 1)
    assert [(r.case_id, r.candidate.a, r.candidate["b"]) for r in results] == [
        (1, 0, "p"),
        (2, 0, "q"),
        (3, 2, "p"),
        (4, 2, "q"),
    ]
    assert pickle.loads(pickle.dumps(results)) == results


def test_every_sample_is_kept_and_the_quickest_kernel_wins(sweep):
    results = sweep({"spins": [20_000_000, 0]}, repeats=5, warmup=0)
    assert results.best.candidate == {"spins": 0}
    for result in results:
        assert len(result.samples_us) == 5
        assert result.median_us == statistics.median(result.samples_us) > 0
    assert results[0].min_us > 2000  # microseconds, for that many turns on any CPU


def test_failures_get_their_status_and_shift_no_other_result(sweep):
    results = sweep({"flaw": [1, 2, 3, 0]})
    assert statuses(results) == ["wrong", "fault", "fault", "ok"]
    assert "1 of 16 elements" in results[0].message
    assert "[5] is 7.0, not 6.0" in results[0].message
    assert "507035" in results[1].message
    assert [result.median_us for result in results.failed] == [None] * 3
    assert results.ranked == [results[3]]


def test_a_hang_is_stopped_by_the_launch_timeout(sweep):
    results = sweep({"flaw": [4, 0]}, timeout=0.001)
    assert statuses(results) == ["hang", "ok"]
    assert "507034" in results[0].message


def test_a_launch_that_is_refused_or_does_not_fit_is_an_error_with_its_reason(sweep):
    def plan(candidate):
        if candidate.blocks == 2:
            return tune.Launch(1, tune.output(1 << 46, "u1"), 0, 0, 0)
        return sweep.bump(candidate)

    results = sweep({"blocks": [70000, 2, 1]}, plan)
    assert statuses(results) == ["error", "error", "ok"]
    assert "70000" in results[0].message


def test_there_is_no_best_when_every_candidate_fails(sweep):
    results = sweep({"flaw": [1, 2]})
    assert results.ranked == []
    with pytest.raises(art.AscendError, match="no candidate ran correctly.*1 wrong, 1 fault"):
        _ = results.best


@pytest.mark.host_only
def test_defines_reach_the_compiler_and_its_failure_is_a_status(tmp_path):
    path = tmp_path / "put.cpp"
    path.write_text(
        '#include "kernel_operator.h"\n'
        'extern "C" __global__ __aicore__ void put(__gm__ int* out) { *out = VALUE; }\n'
    )
    results = tune.sweep(
        path,
        {"value": ["no_such_name", 7]},
        lambda c: tune.Launch(1, tune.output(1, np.int32), defines={"VALUE": c.value}),
        7,
        devices=0,
    )
    assert statuses(results) == ["compile_error", "ok"]
    assert "no_such_name" in results.table().splitlines()[-1]
    assert results.best.kernel == "put"


def witnessed(sweep, device, wrong_from, **options):
    y = np.array([5], np.float32)
    with device.zeros(32, np.float32) as log:
        launch = tune.Launch(1, tune.inout(y), log, wrong_from, kernel="witness")
        (result,) = sweep(ONE, lambda _: launch, y + 1, **options)
        runs, *seen = log.numpy()
    assert y[0] == 5
    return result, seen[: int(runs)]


def test_every_run_of_an_in_place_kernel_starts_from_the_same_input(sweep, device):
    result, seen = witnessed(sweep, device, 99, warmup=2, repeats=4)
    assert result.status == "ok"
    assert seen == [5] * (1 + 2 + 4)


def test_a_kernel_that_is_right_only_at_first_is_wrong(sweep, device):
    result, _ = witnessed(sweep, device, 2)
    assert (result.status, result.samples_us) == ("wrong", ())


def test_a_wrong_kernel_is_not_timed(sweep, device):
    assert witnessed(sweep, device, 0)[1] == [5]


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("f4", 0), ("f4", np.nan), ("f2", 3), ("i4", -1), ("u1", 0), ("?", True), ("?", False)],
)
def test_an_unwritten_element_is_caught_whatever_it_should_hold(sweep, dtype, value):
    x = np.full(8, value, dtype)
    results = sweep({"skip": [0, 1]}, lambda c: copying(x, x.nbytes - c.skip * x.itemsize)(c), x)
    assert statuses(results) == ["ok", "wrong"]


def test_a_changed_input_is_wrong(sweep):
    y = np.zeros(4, np.float32)
    (result,) = sweep(ONE, lambda _: tune.Launch(1, y, 4, 0, 0), lambda: True)
    assert result.status == "wrong"
    assert "tune.inout" in result.message


@pytest.mark.parametrize(
    ("got", "expected", "options", "status"),
    [
        (np.float32([1]), [1.000001], {}, "ok"),
        (np.float32([1]), [1.001], {}, "wrong"),
        (np.float16([1]), [1.001], {}, "ok"),
        (np.array([1], ml_dtypes.bfloat16), [1.01], {}, "ok"),
        (np.array([1], ml_dtypes.bfloat16), [1.1], {}, "wrong"),
        (np.float32([100]), [101], {"rtol": 0.02}, "ok"),
        (np.float32([100]), [101], {"atol": 0.5}, "wrong"),
        (np.float32([np.inf]), [np.inf], {}, "ok"),
        (np.float32([np.nan]), [1], {"atol": 1e9}, "wrong"),
        (np.complex64([1 + 1j]), [1 - 1j], {}, "wrong"),
        (np.int64([2**60]), [2**60 + 1], {}, "wrong"),
        (np.int8([3]), [4], {"atol": 1}, "ok"),
        (np.zeros(0, np.float32), [], {}, "ok"),
        (np.arange(6).reshape(2, 3).T, [[0, 3], [1, 4], [2, 5]], {}, "ok"),
    ],
)
def test_tolerances(sweep, got, expected, options, status):
    assert statuses(sweep(ONE, copying(got), np.array(expected), **options)) == [status]


def test_expected_can_be_a_function_or_belong_to_the_launch(sweep):
    x = np.arange(4, dtype=np.int32)
    assert statuses(sweep(ONE, copying(x), lambda out: out.sum() == 6)) == ["ok"]
    assert statuses(sweep(ONE, copying(x), lambda out: out.sum() == 7)) == ["wrong"]
    assert statuses(sweep(ONE, copying(x), lambda out: np.testing.assert_equal(out, x))) == ["ok"]
    (result,) = sweep(ONE, copying(x), lambda out: np.testing.assert_equal(out, -x))
    assert "Mismatched" in result.message
    assert statuses(sweep(ONE, copying(x, expected=x), -x)) == ["ok"]
    with pytest.raises(TypeError, match="return a bool, not ndarray"):
        sweep(ONE, copying(x), lambda out: out == x)


def test_several_outputs_and_workspaces(sweep):
    x = np.arange(1, 9, dtype=np.uint8)

    def relay(first, second):
        return lambda _: tune.Launch(1, x, first, second, tune.output(8, "u1"), 8, kernel="relay")

    assert statuses(sweep(ONE, relay(tune.workspace(8), tune.workspace(8)), x)) == ["ok"]
    outputs = relay(tune.output(8, "u1"), tune.inout(x))
    assert statuses(sweep(ONE, outputs, (None, 0, x))) == ["ok"]
    assert sweep(ONE, outputs, (x, x, x))[0].message.startswith("argument 2:")


class CountingArena:
    """The real arena, with L2 clearing counted or broken."""

    def __init__(self, monkeypatch, error=None):
        self.cleared, self._error, self._kind = 0, error, art.DeviceArena
        monkeypatch.setattr(art, "DeviceArena", self._open)

    def _open(self, *arguments):
        self._arena = self._kind(*arguments)
        return self

    def clear_l2_cache(self):
        self.cleared += 1
        if self._error:
            raise self._error

    def __getattr__(self, name):
        return getattr(self._arena, name)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._arena.close()


@pytest.mark.parametrize("clear_l2", [True, False, None])
def test_l2_is_cleared_once_on_trial_and_before_each_timed_run(sweep, monkeypatch, clear_l2):
    arena = CountingArena(monkeypatch)
    sweep({"a": [1, 2]}, clear_l2=clear_l2, repeats=4)
    clears = art.backend() == "cann" if clear_l2 is None else clear_l2
    assert arena.cleared == (1 + 2 * 4 if clears else 0)


def test_a_failure_to_clear_l2_is_raised_and_blames_no_candidate(sweep, monkeypatch, tmp_path):
    CountingArena(monkeypatch, art.NotSupportedError("no prefetch"))
    with pytest.raises(art.NotSupportedError, match="clear_l2=False.*no prefetch"):
        sweep(ONE, clear_l2=True, csv=tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == b""


@pytest.mark.host_only
def test_a_sweep_with_real_l2_clearing(sweep):
    assert statuses(sweep(ONE, clear_l2=True, repeats=1)) == ["ok"]


def test_devices_work_at_the_same_time_and_share_the_cases(sweep):
    both, calls = threading.Barrier(2), itertools.count()

    def meet(_):
        if next(calls) < 2:
            both.wait(60)

    results = sweep({"a": range(6)}, expected=meet, devices=[0, art.Device(1), 0])
    assert [result.candidate.a for result in results] == list(range(6))
    assert statuses(results) == ["ok"] * 6
    assert {result.device for result in results} == {0, 1}


def test_all_devices_are_used_by_default(sweep):
    results = sweep({"a": range(art.device_count())}, devices=None)
    assert [result.device for result in results] == list(range(art.device_count()))


def test_blocking_launches_do_not_wait_behind_the_gate(run_python, binary):
    code = """
        import pathlib, sys, numpy as np
        from ascendrt import tune
        y = np.zeros(1, np.float32)
        plan = lambda c: tune.Launch(1, tune.inout(y), 1, c.flaw, 0, kernel="bump")
        image = pathlib.Path(sys.argv[1]).read_bytes()
        print(*(r.status for r in tune.sweep(image, {"flaw": [2, 0]}, plan, 1, clear_l2=False)))
    """
    done = run_python(code, binary, env={"ASCENDRT_LAUNCH_BLOCKING": "1"})
    assert (done.stdout, done.stderr) == ("fault ok\n", "")


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"space": {}}, ValueError, "space is empty: it has no parameters"),
        ({"space": {"tile": []}}, ValueError, "space is empty: parameter 'tile'"),
        ({"where": lambda c: False}, ValueError, "space is empty: `where`"),
        ({"where": lambda c: c.onyl}, AttributeError, "no parameter 'onyl'; it has: only"),
        ({"space": [1]}, TypeError, "space must map"),
        ({"space": {"tile": 8}}, TypeError, "list of values"),
        ({"space": {"mode": "fast"}}, TypeError, "list of values"),
        ({"space": {"type": [np.float16]}}, TypeError, "by name"),
        ({"plan": None}, TypeError, "plan must be a function"),
        ({"plan": lambda c: (1, [])}, TypeError, "must return a tune.Launch"),
        ({"plan": lambda c: tune.Launch(1, defines={"A": 1})}, ValueError, "has a binary"),
        ({"plan": lambda c: tune.output(-1, "f4")}, ValueError, "negative size"),
        ({"plan": lambda c: tune.inout([1])}, TypeError, "NumPy array"),
        ({"expected": None}, TypeError, "give `expected`"),
        ({"expected": np.zeros((16, 1))}, ValueError, r"shape \(16, 1\)"),
        ({"expected": (0, 0)}, ValueError, "2 entries, but 1 argument"),
        ({"kernel": None}, ValueError, "pass kernel=.*bump"),
        ({"repeats": 0}, ValueError, "repeats must be at least 1"),
        ({"warmup": -1}, ValueError, "warmup must be at least 0"),
        ({"rtol": np.nan}, ValueError, "rtol"),
        ({"timeout": 0}, ValueError, "timeout"),
        ({"devices": []}, ValueError, "no devices"),
        ({"ray": True}, ValueError, "leave `devices` out"),
    ],
)
def test_bad_input_is_named(sweep, options, error, words):
    with pytest.raises(error, match=words):
        sweep(**{"space": ONE} | options)
    assert statuses(sweep(ONE)) == ["ok"]


@pytest.mark.host_only
def test_a_finding_of_the_checker_goes_to_its_own_candidate_on_several_devices(run_python):
    code = """
        import numpy as np
        from ascendrt import tune
        source = '''
        #include "kernel_operator.h"
        extern "C" __global__ __aicore__ void peek(__gm__ volatile float* y, uint32_t at) {
          y[0] = y[at] + 1;
        }'''
        plan = lambda c: tune.Launch(1, tune.inout(np.zeros(1, np.float32)), c.at)
        space = {"turn": range(20), "at": [0, 100]}
        results = tune.sweep(source, space, plan, 1, devices=[0, 1])
        print(sorted({(r.candidate.at, r.status) for r in results}))
    """
    done = run_python(code, env={"ASCENDRT_CHECK": "1"})
    assert done.stdout == "[(0, 'ok'), (100, 'fault')]\n"
