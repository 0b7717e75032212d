"""A kernel under the real gdb."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.process import child_environment, run_python

from ascendrt import host

KERNEL = Path(__file__).with_name("ragged.cpp")
pytestmark = [
    pytest.mark.host_only,
    pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb"),
    pytest.mark.skipif(
        "libasan" in os.environ.get("LD_PRELOAD", ""), reason="gdb fails under ASan"
    ),
]
# Another kernel is loaded first, and pipes take the descriptors that loading may have freed.
PROGRAM = """
import os, sys
from pathlib import Path
import numpy as np
import ascendrt as art

device = art.Device(0)
other = device.compile(Path(sys.argv[1]), debug=True)
pipes = [os.pipe() for _ in range(8)]
twice = device.compile(Path(sys.argv[1]), debug=True).kernel("twice")
x, stream = device.to_device(np.arange(16, dtype=np.float16) / 4), device.create_stream()
if sys.argv[2:]:
    twice.launch(stream, 1, x, 16, config=art.LaunchConfig(timeout=4))
    stream.synchronize(timeout=4)
    print("result", x.numpy()[-1])
"""
LINE = KERNEL.read_text().partition("The tile is doubled")[0].count("\n") + 1
STOP = ("set breakpoint pending on", f"break {KERNEL.name}:{LINE}", "run")


def under_gdb(program, commands):
    done = subprocess.run(
        [
            *("timeout", "--signal=KILL", "300", "gdb", "-nx", "-batch", "-x", host.gdb_script()),
            *(word for command in commands for word in ("-ex", command)),
            *("--args", sys.executable, "-c", program, KERNEL, "launch"),
        ],
        env=child_environment({"DEBUGINFOD_URLS": ""}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    return done.stdout + done.stderr


def test_a_breakpoint_shows_locals_and_tensors_and_times_nothing_out():
    run_python(PROGRAM, KERNEL, timeout=600)  # This fills the cache.
    commands = [
        *STOP,
        *("print n", "print done", "print tile", "print x", "backtrace 2"),
        # The stop is longer than the kernel's timeout and the wait's.
        *("shell sleep 6", "delete", "continue"),
    ]
    shown = under_gdb(PROGRAM, commands)
    for expected in (
        "$1 = 16\n$2 = 0\n",
        "$3 = LocalTensor<half> in VECIN at offset 0, 32 bytes = {0, 0.5, 1, 1.5, 2,",
        "16 elements = {0, 0.25, 0.5,",
        "result 7.5",
    ):
        assert expected in shown, shown


def test_a_breakpoint_is_hit_without_a_debug_build():
    shown = under_gdb(PROGRAM.replace(", debug=True", ""), [*STOP, "delete", "continue"])
    assert "hit Breakpoint 1" in shown and "result 7.5" in shown, shown
