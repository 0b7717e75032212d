"""The manual's pages, and their code blocks."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, label):
    return re.findall(rf"^```{label}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
