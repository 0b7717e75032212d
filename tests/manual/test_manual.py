"""The manual and the examples are run, so that they stay true."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from manual.pages import PAGES, ROOT, blocks
from support.process import child_environment

EXAMPLES = sorted((ROOT / "examples").glob("*.py"))
FILES = Path(__file__).with_name("files")
# The Cython block is from examples/extension, which has its own test.
# tests/tune/on_ray.py runs the block for Ray, and tests/torch_tests those for PyTorch. torch_npu
# needs an NPU, so nothing runs its blocks. Text is output or a drawing.
LABELS = {"python", "python torch", "python torch_npu", "python ray", "cython", "sh", "text"}
# These set up or run the suite itself.
SET_UP = ("apt ", "make ", "pip install ")


def by_name(paths):
    return [
        pytest.param(path, id=f"{path.parent.name}/{path.name}".removeprefix(f"{ROOT.name}/"))
        for path in paths
    ]


@pytest.mark.host_only
@pytest.mark.parametrize("page", by_name(page for page in PAGES if blocks(page, "python")))
def test_code_blocks_run(page, run_python, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    run_python("import runpy; runpy.run_path('page.py', run_name='__main__')", cwd=tmp_path)


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [line for line in lines if not line.startswith(SET_UP)]


@pytest.mark.host_only
@pytest.mark.parametrize("page", by_name(filter(commands, PAGES)))
def test_commands_run(page, tmp_path):
    shutil.copytree(FILES, tmp_path, dirs_exist_ok=True)
    (tmp_path / "include").mkdir()
    script = [f'ascendrt() {{ {shlex.quote(sys.executable)} -m ascendrt "$@"; }}']
    if any("./program" in line for line in commands(page)):
        script.append("ascendrt cc main.cpp -o program")
    done = subprocess.run(
        ["sh", "-ec", "\n".join(script + commands(page))],
        cwd=tmp_path,
        env=child_environment({"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}),
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", by_name(PAGES))
def test_links_lead_somewhere_and_no_block_escapes_the_tests(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / target).exists(), target
    assert set(re.findall(r"^```(.*)$", page.read_text(), re.MULTILINE)[::2]) <= LABELS


@pytest.mark.host_only
@pytest.mark.parametrize("example", by_name(EXAMPLES))
def test_examples_run_clean_under_the_checker(example, run_python, tmp_path):
    code = "import runpy, sys; runpy.run_path(sys.argv.pop(), run_name='__main__')"
    done = run_python(code, example, env={"ASCENDRT_CHECK": "1"}, cwd=tmp_path, timeout=300)
    assert done.stderr == ""
