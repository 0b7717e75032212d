"""Writes all generated files: python -m tools.generate OUTPUT_DIRECTORY.

The build copies OUTPUT/package into the Python package, and puts OUTPUT and
OUTPUT/package/include on the C++ include path.
"""

from __future__ import annotations

import sys
from pathlib import Path

from tools.generate import bindings, c_files, extension_files, kernel_files, python_types


def main(output: Path) -> None:
    texts = c_files.files() | python_types.files() | bindings.files() | kernel_files.files()
    texts |= extension_files.files()
    links = kernel_files.links()
    for path in output.rglob("*"):
        name = str(path.relative_to(output))
        if path.is_symlink() or (path.is_file() and name not in texts):
            path.unlink()
    for name in [*texts, *links]:
        (output / name).parent.mkdir(parents=True, exist_ok=True)
    for name, source in links.items():
        (output / name).symlink_to(source)
    for name, text in texts.items():
        path = output / name
        if not path.exists() or path.read_text() != text:  # An untouched file rebuilds nothing.
            path.write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
