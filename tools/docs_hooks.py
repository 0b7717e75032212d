"""MkDocs hooks: the README is the site's front page, and code fences lose their test labels."""

from __future__ import annotations

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files


def on_files(files: Files, config: MkDocsConfig) -> Files:
    readme = Path("README.md").read_text().replace("](docs/", "](")
    pages = {
        "index.md": readme.replace("](CONTRIBUTING.md", "](contributing.md"),
        "contributing.md": Path("CONTRIBUTING.md").read_text().replace("](docs/", "]("),
    }
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    return re.sub(r"^```python \w+$", "```python", markdown, flags=re.MULTILINE)
