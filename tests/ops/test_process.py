"""Contexts at exit, in a forked child and under Ctrl-C."""

from pathlib import Path

import pytest
from support.kernels import build_kernels

PRELUDE = """
import os, signal, sys, threading, warnings
import numpy as np
import ascendrt as art

signal.signal(signal.SIGINT, signal.default_int_handler)  # The suite may run with it ignored.
device = art.Device(0)
stream, y = device.create_stream(), device.zeros(1, np.int32)
context = art.OpContext(
    device, stream, device_blocks=1, async_tiling_copy=True, launch_mode="graph",
    allocate=device.alloc, free=art.Buffer.close, check_overflow=True,
)
store = device.load(sys.argv[1]).kernel("store")
operation = art.Operation(context, store, lambda y: art.Tiling(1, np.int32(5)))
operation.setup(y)
operation.execute(y)
"""


@pytest.fixture
def run(run_python):
    binary = build_kernels(Path(__file__).with_name("kernels.cpp"))

    def run(code):
        done = run_python(PRELUDE + code, binary)
        assert done.stderr == ""
        return done.stdout

    return run


def test_a_wait_for_a_block_hears_ctrl_c_and_a_close(run):
    code = """
def blocked(interrupt):
    threading.Timer(0.05, interrupt).start()
    try:
        context.stage_tiling(b"waits")
    except (KeyboardInterrupt, ValueError) as error:
        print(repr(error))

with device.create_stream() as held, art.testing.gate(held):
    context.stage_tiling(b"first").record_stream(held)
    blocked(lambda: os.kill(os.getpid(), signal.SIGINT))
    blocked(context.close)
"""
    assert run(code).splitlines() == [
        "KeyboardInterrupt()",
        "ValueError('the OpContext is closed')",
    ]


def test_a_forked_child_is_refused_and_exit_is_quiet(run):
    code = """
dev, staged = art.DevContext(workspace=8), context.stage_tiling(b"kept")
warnings.simplefilter("ignore", DeprecationWarning)
if (child := os.fork()) == 0:
    for call in (lambda: operation.execute(y), lambda: context.stage_tiling(b"x"), dev.dump):
        try:
            call()
        except art.AscendError as error:
            print("spawn" in str(error))
    operation.close(), context.close(), dev.close()
else:
    print(os.waitpid(child, 0)[1], y.numpy()[0])
    context.execute_type = "prelaunch"
    operation.execute(y)
"""
    assert run(code).split() == ["True", "True", "True", "0", "5"]


@pytest.mark.host_only
def test_custom_blocks_are_clean_under_the_checker_and_wait_for_no_held_stream(run_python):
    code = """
        import ascendrt as art
        device = art.Device(0)
        streams, y = [device.create_stream() for _ in range(2)], device.alloc(4)
        custom = {"allocate": device.alloc, "free": art.Buffer.close}
        with art.OpContext(device, streams, device_blocks=2, **custom) as context:
            with art.testing.gate(streams[0]):
                context.stage_tiling(b"held")
                context.async_tiling_copy = True
                for turn in range(20):
                    tiling = context.stage_tiling(bytes([turn] * 4), stream_index=1)
                    y.copy_from(tiling, stream=streams[1])
                    tiling.close()
        print(y.numpy())
    """
    assert run_python(code, env={"ASCENDRT_CHECK": "1"}).stdout == "[19 19 19 19]\n"
