"""The manual's pages with `python torch` blocks, run against real PyTorch."""

import pytest
from manual.pages import PAGES, blocks


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python torch")], ids=lambda page: page.name
)
def test_code_blocks_run(page, run_python, tmp_path):
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python(?: torch)?")))
    run_python("import runpy; runpy.run_path('page.py', run_name='__main__')", cwd=tmp_path)
