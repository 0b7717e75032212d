import runpy
import sys
from pathlib import Path

import pytest

from ascendrt import tune


@pytest.mark.host_only
def test_the_example_reports_both_bugs_and_picks_the_measured_best(tmp_path, monkeypatch, capsys):
    example, path = Path(__file__).parents[2] / "examples/tune_sweep.py", tmp_path / "axpy.csv"
    monkeypatch.setattr(sys, "argv", [str(example), "--csv", str(path)])
    runpy.run_path(str(example), run_name="__main__")
    printed, results = capsys.readouterr().out, tune.load(path)
    assert "22 ok, 1 fault, 1 wrong" in printed
    assert "case 1 (blocks=1, tile=16): fault" in printed
    assert "case 24 (blocks=64, tile=512): wrong" in printed
    timed = [result for result in results if result.samples_us]
    assert printed.endswith(f"best: {min(timed, key=lambda r: r.median_us).candidate}\n")
