"""How the load test's time and memory grow with the work."""

import json
from pathlib import Path

from support.kernels import build_kernels
from support.process import run_python


def test_load_growth(report):
    binary = build_kernels(Path(__file__).parents[1] / "tests/objects/kernels.cpp")
    code = "import sys; from load.workload import main; main(*sys.argv[1:])"
    figures = json.loads(run_python(code, binary, 1_000_000, timeout=900).stdout)
    (tenth, whole), (early, late) = figures["seconds"], figures["kib"]
    report(
        f"a million mixed operations take {whole:.1f} s of CPU, {whole / tenth:.1f}x the first "
        f"tenth, and {(late - early) / 1024:.1f} MiB more"
    )
