"""Kernels' coverage, as the real gcovr reports it."""

import importlib.util
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from ascendrt._cli import main

KERNEL = Path(__file__).with_name("ragged.cpp")
pytestmark = [
    pytest.mark.host_only,
    pytest.mark.skipif(
        not (importlib.util.find_spec("gcovr") and shutil.which("gcov")), reason="needs gcovr"
    ),
]
TESTS = """
from pathlib import Path
import numpy as np
import pytest

@pytest.mark.parametrize("n", [32, 3], ids=["whole", "tail"])
def test_twice(ascend_device, n):
    x, stream = ascend_device.full(n, 1, np.float16), ascend_device.create_stream()
    ascend_device.compile(Path("ragged.cpp")).kernel("twice").launch(stream, 1, x, n)
    assert (x.numpy() == 2).all()
"""


def counts(run_python, folder):
    """How often each line of the only reported file ran, by the line's text."""
    run_python("from gcovr.__main__ import main; exit(main())", "--json=out.json", cwd=folder)
    (file,) = json.loads((folder / "out.json").read_text())["files"]
    lines = (folder / file["file"]).read_text().splitlines()
    return {lines[line["line_number"] - 1].strip(): line["count"] for line in file["lines"]}


def test_pytest_shows_the_branch_that_its_last_run_missed(run_python, tmp_path):
    shutil.copy(KERNEL, tmp_path)
    (tmp_path / "test_kernel.py").write_text(TESTS)
    (tmp_path / "data/run-00000000").mkdir(parents=True)
    (notes := tmp_path / "data/run-00000000/notes.txt").write_text("mine")

    def tile_and_tail(case):
        words = ["-p", "no:xdist", "--ascend-coverage=data", "-k", case]
        run_python("import pytest; exit(pytest.main())", *words, cwd=tmp_path, timeout=600)
        found = counts(run_python, tmp_path)
        return [n > 0 for line, n in found.items() if line.startswith(("Add(", "x.SetValue("))]

    assert tile_and_tail("whole") == [True, False]
    assert tile_and_tail("tail") == [False, True]
    assert notes.exists()


def test_an_object_leaves_its_data_beside_itself(run_python, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("count.asc").write_text("""#include "acl/acl.h"
        __global__ __vector__ void count(int most) {
          if (AscendC::GetBlockIdx() < most)
            most = 0;
        }
        int main() {
          aclrtSetDevice(0);
          count<<<40, nullptr, nullptr>>>(7);
          return aclrtSynchronizeDevice();
        }""")
    assert main(["cc", "--coverage", "-O0", "-c", "count.asc"]) == 0
    assert main(["cc", "--coverage", "count.o"]) == 0
    subprocess.run(["./a.out"], check=True, timeout=60)
    assert Path("count.gcda").exists()
    assert counts(run_python, tmp_path)["most = 0;"] == 7
