"""The calls that real programs make, each beside a peer, and one whole decode step."""

import ctypes
import os
import struct
import subprocess
import timeit
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import ascendrt as art

HERE = Path(__file__).parent
STEP = np.dtype([("amount", "i4"), ("rows", "u4")])
CALLS, ROUNDS = 5000, 31

BUFFERS = "kernel.launch(stream, 1, counter, a, b, 1)"
# Each row has our statement, the peer's, and the most that the ratio of their times should be.
LAUNCHES = {
    "torch_tensors": ("kernel.launch(stream, 1, t1, t2, t3, 1)", "nop(c1, c2, c3)", 1.5),
    "dlpack_tensors": ("kernel.launch(stream, 1, v1, v2, v3, 1)", "nop(n1, n2, n3)", 2),
    "addresses": ("kernel.launch(stream, 1, p1, p2, p3, 1)", BUFFERS, 1.2),
    "numpy_scalar": ("kernel.launch(stream, 1, counter, a, b, one)", BUFFERS, 1.3),
    "numpy_struct": ("by_struct.launch(stream, 1, counter, a, b, step)", BUFFERS, 1.5),
    "new_inline": ("kernel.launch(stream, 1, counter, a, inline(n1), 1)", BUFFERS, 2),
    "borrowed_stream": ("kernel.launch(borrowed, 1, counter, a, b, 1)", BUFFERS, 1.5),
}
OTHERS = {
    "pinned_copy": ("matrix.copy_from(pinned, stream=stream)", BUFFERS, 2),
    "empty": ("device.empty((32, 32), np.float32)", "np.empty((32, 32), np.float32)", 0.8),
    "slice": ("matrix[8:16]", "array[8:16]", 1),
    "reshape": ("matrix.reshape((64, 16))", "array.reshape((64, 16))", 1),
    "reshape_extents": ("matrix.reshape(-1, 16)", "array.reshape(-1, 16)", 1),
    "view": ("matrix.view(np.int32)", "array.view(np.int32)", 1),
    "from_dlpack": ("art.from_dlpack(v1)", "np.from_dlpack(n1)", 1.5),
    "from_dlpack_of_torch": ("art.from_dlpack(t1)", "np.from_dlpack(n1)", 1.5),
    "export": ("matrix.__dlpack__()", "array.__dlpack__()", 2),
}


@pytest.fixture(scope="session")
def torch():
    torch = pytest.importorskip("torch")
    if not hasattr(torch, "npu"):
        torch.utils.backend_registration._setup_privateuseone_for_python_backend(rename="npu")
    return torch


@pytest.fixture(scope="session")
def module(device):
    return device.compile(HERE / "calls.cpp")


@pytest.fixture
def names(device, stream, module, torch):
    """What the statements refer to."""
    tvm_ffi = pytest.importorskip("tvm_ffi")
    buffers = [device.zeros(16, np.int32) for _ in range(3)]
    found = dict(zip(("counter", "a", "b"), buffers, strict=True))
    for number, buffer in enumerate(buffers, 1):
        found[f"p{number}"], found[f"n{number}"] = buffer.ptr, buffer.numpy()
        found[f"t{number}"], found[f"c{number}"] = torch.from_dlpack(buffer), torch.zeros(16)
        found[f"v{number}"] = tvm_ffi.from_dlpack(buffer)
    return found | {
        "art": art,
        "np": np,
        "inline": art.inline,
        "nop": tvm_ffi.get_global_func("testing.nop"),
        "device": device,
        "stream": stream,
        "borrowed": device.borrow_stream(SimpleNamespace(npu_stream=stream.handle)),
        "kernel": module.kernel("count"),
        "by_struct": module.kernel("count_by_struct"),
        "one": np.int32(1),
        "step": np.array((1, 1), STEP)[()],
        "matrix": device.zeros((32, 32), np.float32),
        "array": np.zeros((32, 32), np.float32),
        "pinned": device.pinned((32, 32), np.float32),
    }


def looped(statement, names, calls=CALLS):
    """The time includes that of finishing whatever the statement queues."""
    timer = timeit.Timer(statement, globals=names)
    return lambda: (timer.timeit(calls), names["stream"].synchronize())


@pytest.mark.parametrize("case", LAUNCHES | OTHERS)
def test_call(names, compare, report, case):
    ours, theirs, most = (LAUNCHES | OTHERS)[case]
    peer = "a launch with Buffers" if theirs == BUFFERS else theirs
    peers = {peer: looped(theirs, names)}
    times = compare(looped(ours, names), peers, operations=CALLS, rounds=ROUNDS)
    ratio = times["ascendrt"] / times[peer]
    report(f"{ratio:.2f}x the time {'is within' if ratio <= most else 'MISSES'} the aim of {most}x")
    launching = (case in LAUNCHES) + (theirs == BUFFERS)
    assert names["counter"][0].item() == launching * (ROUNDS + 1) * CALLS


def test_launch_beside_c(names, stream, compare, report, tmp_path):
    if art.backend() != "host":
        pytest.skip("the loop is given the host library's function")
    compiler, built = os.environ.get("CXX", "c++"), tmp_path / "loop.so"
    command = [compiler, "-O2", "-shared", "-fPIC", HERE / "launch_loop.cpp", "-o", built]
    subprocess.run(command, check=True)
    loop, overflow = ctypes.CDLL(str(built)).launch_loop, names["device"].alloc(8)
    loop.argtypes = [*[ctypes.c_void_p] * 4, ctypes.c_size_t, ctypes.c_int]
    launch = ctypes.CDLL(str(art.host.library_path())).aclrtLaunchKernelWithHostArgs
    block = struct.pack("QQQiQ", names["p1"], names["p2"], names["p3"], 1, overflow.ptr)

    def from_c():
        assert loop(launch, names["kernel"].handle, stream, block, len(block), CALLS) == 0
        stream.synchronize()

    times = compare(looped(BUFFERS, names), {"a C loop": from_c}, operations=CALLS, rounds=ROUNDS)
    report(f"{(times['ascendrt'] - times['a C loop']) * 1e9:.0f} ns more than C")
    assert names["counter"][0].item() == 2 * (ROUNDS + 1) * CALLS


def test_decode_step(device, module, names, torch, compare):
    """One token: an upload, then 30 layers that each allocate, take views and launch; an event."""
    layers, width, steps = 30, 256, 100
    stream, counter, layer = names["stream"], names["counter"], module.kernel("layer")
    weights = [torch.from_dlpack(device.zeros((width, 16), torch.float16)) for _ in range(layers)]
    cache = device.zeros((layers, steps, width), np.float16)
    token, tiling = device.pinned((1, width), np.float16), np.array((1, 1), STEP)

    def decode():
        for position in range(steps):
            x = device.to_device(token, stream=stream)
            for index, weight in enumerate(weights):
                y = device.empty((1, width), np.float16, stream=stream)
                source = cache[index, position] if index % 2 else x.reshape(-1, 64)
                layer.launch(stream, 1, source, weight, y, counter, art.inline(tiling))
                x = y
            done = stream.record()
        done.synchronize()

    peers = {f"{layers} launches with Buffers": looped(BUFFERS, names, layers * steps)}
    compare(decode, peers, operations=steps, rounds=ROUNDS)
    assert counter[0].item() == 2 * (ROUNDS + 1) * steps * layers
