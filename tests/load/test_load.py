import json
import os
from pathlib import Path

import pytest
from support import standin
from support.kernels import build_kernels

TESTS = Path(__file__).parents[1]
# AddressSanitizer holds freed memory back.
MOST_GROWTH_MIB = 64 if "libasan" in os.environ.get("LD_PRELOAD", "") else 16


@pytest.mark.parametrize("failing", [False, True])
def test_a_million_mixed_operations(run_python, tmp_path, failing):
    done = run_python(
        "import sys; from load.workload import main; main(*sys.argv[1:])",
        build_kernels(TESTS / "objects/kernels.cpp"),
        1_000_000,
        *([100] if failing else []),
        env=standin.install(tmp_path).env if failing else None,
        timeout=900,
    )
    figures = json.loads(done.stdout)
    assert done.stderr == ""
    assert figures["kib"][1] - figures["kib"][0] < MOST_GROWTH_MIB << 10
    assert not failing or figures["failed"] > 10_000
