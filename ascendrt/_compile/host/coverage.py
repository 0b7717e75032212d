"""What a build for gcov adds to the ordinary commands.

The compiler writes STEM.gcno, and the kernels write STEM.gcda when they are unloaded or the process
exits. A compiler would take STEM from its output, which for us is a scratch file.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

from ascendrt._compile import tools

FLAG = "--coverage"
_run = os.urandom(4).hex()


def folder() -> str:
    """Where this process's kernels leave their data; empty unless ASCENDRT_COVERAGE is set.

    Each process has a folder of its own. It is part of the cache's key, so no binary is reused
    whose notes may have been deleted.
    """
    chosen = os.environ.get("ASCENDRT_COVERAGE", "").strip()
    return chosen and str(Path(chosen).expanduser().absolute() / f"run-{_run}")


def remove_earlier_runs() -> None:
    """Delete what other processes left in ASCENDRT_COVERAGE, and no file of anyone else's."""
    own = Path(folder())
    for run in own.parent.glob("run-" + "[0-9a-f]" * len(_run)):
        if run != own:
            for path in (*run.glob("*.gcno"), *run.glob("*.gcda")):
                path.unlink()
            with suppress(OSError):
                run.rmdir()


def compile_flags(stem: Path, is_clang: bool) -> list[str]:
    """What follows FLAG when an object is compiled."""
    stem = stem.absolute()
    stem.parent.mkdir(parents=True, exist_ok=True)
    # Blocks run on many threads. Our headers are not the user's to cover, and a name in angle
    # brackets has no file that a report could show.
    ours = re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", str(tools.INCLUDE_DIR))
    flags = ["-fprofile-update=atomic", f"-fprofile-exclude-files=^{ours}/;^/usr/;(^|/)<.*>$"]
    if not is_clang:
        return [*flags, "-dumpdir", f"{stem.parent}/", "-dumpbase", stem.name]
    notes, data = f"-coverage-notes-file={stem}.gcno", f"-coverage-data-file={stem}.gcda"
    return [*flags, "-Xclang", notes, "-Xclang", data]
