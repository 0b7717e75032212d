import io
import sys

import pytest

from ascendrt import tune


def result(case_id, *samples, status="ok", message=""):
    candidate = tune.Candidate({"tile": case_id})
    return tune.Result(case_id, candidate, status, samples, message, "k", 0, "n", "host", "Chip")


def test_the_median_ranks_and_not_the_last_least_or_mean_sample():
    results = tune.Results([result(1, 5.0, 5.0, 1.0), result(2, 4.0, 4.0, 90.0)])
    assert [ranked.case_id for ranked in results.ranked] == [2, 1]


def test_a_time_of_zero_is_not_a_failure_and_a_failure_is_not_ranked():
    results = tune.Results([result(1, status="fault"), result(2, 0.0), result(3, 1.0)])
    assert [ranked.case_id for ranked in results.ranked] == [2, 3]


def test_the_table():
    broken = result(3, status="compile_error", message="In function k:\nk.cpp:1: error: no")
    table = tune.Results([result(1, 9.0, 12.74, 13.0), result(2, 1000.0), broken, result(4, 2e3)])
    assert table.table(top=2).splitlines() == [
        "4 candidates on Chip (host backend): 3 ok, 1 compile_error",
        "These are the host device's times, which say nothing of an NPU's.",
        "",
        "rank  case  median us    min us    max us  candidate",
        "   1     1     12.740     9.000    13.000  tile=1",
        "   2     2   1000.000  1000.000  1000.000  tile=2",
        "",
        "case 3 (tile=3): compile_error",
        "    k.cpp:1: error: no",
    ]


def test_the_table_keeps_what_a_failure_says_beyond_its_first_line():
    wrong = result(1, status="wrong", message="Not equal\n\nMismatched: 1 / 4\n" + "x\n" * 9)
    said = "k did not compile.\nPass a Path.\nIn function k:\nk:1: error: no\nk:2: error: nor"
    lines = tune.Results([wrong, result(2, status="compile_error", message=said)]).table()
    assert [line.strip() for line in lines.splitlines() if line.startswith("    ")] == [
        *("Not equal", "Mismatched: 1 / 4", "x", "x", "x"),
        *("Pass a Path.", "k:1: error: no"),
    ]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("has_rich", [True, False])
def test_a_bar_is_drawn_on_a_terminal(sweep, monkeypatch, has_rich):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    if not has_rich:
        monkeypatch.setitem(sys.modules, "rich", None)
    sweep({"flaw": [1, 0]}, progress=False)
    assert terminal.getvalue() == ""
    sweep({"flaw": [1, 0]})
    for shown in ("0/2", "1/2", "2/2", "1 failed, best"):
        assert shown in terminal.getvalue()
    assert ("#" not in terminal.getvalue()) == has_rich


def test_nothing_is_printed_elsewhere(sweep, capfd):
    sweep({"flaw": [1, 0]})
    assert capfd.readouterr() == ("", "")
