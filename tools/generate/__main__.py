"""Writes everything that follows from the interface table: generate.py OUTPUT_DIRECTORY.

The build copies OUTPUT/package into the Python package, compiles each OUTPUT/cython/*.pyx as
one of its modules, and puts OUTPUT and OUTPUT/package/include on the C++ include path.
"""

from __future__ import annotations

import sys
from pathlib import Path

import bindings
import c_files
import python_types


def main(output: Path) -> None:
    for name, text in (c_files.files() | python_types.files() | bindings.files()).items():
        path = output / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists() or path.read_text() != text:  # an untouched file rebuilds nothing
            path.write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
