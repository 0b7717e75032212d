"""Installs the package afresh and uses it: python -m tools.packages {wheel,git}.

`wheel` goes by way of the sdist; `git` installs the last commit from a local URL.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = r"""
#include <cstdio>
#include "acl/acl.h"
#include "kernel_operator.h"

__global__ __aicore__ void answer(__gm__ int* out) { *out = 42; }

int main() {
  void* out = nullptr;
  int seen = 0;
  if (aclrtSetDevice(0) || aclrtMalloc(&out, 4, ACL_MEM_MALLOC_HUGE_FIRST)) return 1;
  answer<<<1, nullptr, nullptr>>>(static_cast<int*>(out));
  if (aclrtSynchronizeDevice()) return 2;
  if (aclrtMemcpy(&seen, 4, out, 4, ACL_MEMCPY_DEVICE_TO_HOST)) return 2;
  return aclrtFree(out) || seen != 42;
}
"""


def main(way: str) -> None:
    checkout = Path.cwd()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        environment["ASCENDRT_CACHE_DIR"] = str(folder / "cache")

        def run(*command: str | Path) -> None:
            subprocess.run(command, cwd=folder, env=environment, check=True)

        run(sys.executable, "-m", "venv", "venv")
        pip, ascendrt = folder / "venv/bin/pip", folder / "venv/bin/ascendrt"
        start = time.monotonic()
        if way == "wheel":
            run(sys.executable, "-m", "build", "--quiet", "--outdir", folder, checkout)
            run(pip, "install", "-q", *folder.glob("*.whl"))
        else:
            run(pip, "install", "-q", f"git+{checkout.as_uri()}")
        print(f"built and installed in {time.monotonic() - start:.0f} s", flush=True)
        (folder / "answer.cpp").write_text(PROGRAM)
        run(ascendrt, "demo")
        run(ascendrt, "cc", "answer.cpp", "-o", "answer")
        run(ascendrt, "trace", "-o", "trace.json", "--", "./answer")
        events = json.loads((folder / "trace.json").read_text())["traceEvents"]
        if not any(event.get("name") == "answer" for event in events):
            sys.exit("the trace lacks the program's launch")


if __name__ == "__main__":
    main(sys.argv[1])
