"""Running code in a fresh interpreter."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path


def child_environment(env=None):
    """This process's, with the tests' helpers importable. A value of None removes a variable."""
    paths = [str(Path(__file__).parent.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    merged = {**os.environ, "PYTHONPATH": os.pathsep.join(paths), **(env or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}


def run_python(code, *arguments, env=None, status=0, timeout=120, cwd=None):
    """Run `code` and give the CompletedProcess. Its exit status must be `status`, unless None."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env=child_environment(env),
        capture_output=True,
        text=True,
        timeout=timeout,
        cwd=cwd,
        check=False,
    )
    assert status in (None, done.returncode), f"{done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def peak_resident_kib():
    """Of this process alone. getrusage's figure starts at the parent's."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
