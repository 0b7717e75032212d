"""The manual and the examples are run, so that they stay true."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))


def blocks(page, label):
    return re.findall(rf"^```{label}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def by_name(paths):
    return [pytest.param(path, id=path.name) for path in paths]


@pytest.mark.host_only
@pytest.mark.parametrize("page", by_name(page for page in PAGES if blocks(page, "python")))
def test_code_blocks_run(page, run_python, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    run_python("import runpy; runpy.run_path('page.py', run_name='__main__')", cwd=tmp_path)


@pytest.mark.parametrize("page", by_name(PAGES))
def test_links_lead_somewhere_and_other_code_parses(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / target).exists(), target
    for block in blocks(page, "python notest"):
        compile(block, page.name, "exec")


@pytest.mark.host_only
@pytest.mark.parametrize("example", by_name(EXAMPLES))
def test_examples_run_clean_under_the_checker(example, run_python, tmp_path):
    code = "import runpy, sys; runpy.run_path(sys.argv.pop(), run_name='__main__')"
    done = run_python(code, example, env={"ASCENDRT_CHECK": "1"}, cwd=tmp_path, timeout=300)
    assert done.stderr == ""
