"""The launch path: one block, three buffers and a scalar, to a kernel that adds to a counter."""

import ctypes
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import ascendrt as art

OPENCL_SOURCE = """
kernel void count(global int* counter, global int* a, global int* b, int step) {
    *counter += step + *a + *b;
}
"""


class Ours:
    def __init__(self, device, stream):
        self.stream = stream
        self.kernel = device.compile(Path(__file__).with_name("counter.cpp")).kernel("count")
        self.buffers = [device.zeros(1, np.int32) for _ in range(3)]

    def sustained(self, count):
        kernel, stream, (counter, a, b) = self.kernel, self.stream, self.buffers
        for _ in range(count):
            kernel.launch(stream, 1, counter, a, b, 1)
        stream.synchronize()

    def round_trips(self, count, device=None):
        kernel, stream, (counter, a, b) = self.kernel, self.stream, self.buffers
        awaited = device or stream
        for _ in range(count):
            kernel.launch(stream, 1, counter, a, b, 1)
            awaited.synchronize()

    def counted(self):
        return self.buffers[0].numpy()[0]


class Ctypes(Ours):
    """The same library and kernel, called as a hand-written binding would."""

    def __init__(self, device, stream):
        super().__init__(device, stream)
        library = ctypes.CDLL(str(art.host.library_path()))
        pointer, size = ctypes.c_void_p, ctypes.c_size_t
        self.launch, self.wait = (
            library.aclrtLaunchKernelWithHostArgs,
            library.aclrtSynchronizeStream,
        )
        self.launch.argtypes = [pointer, ctypes.c_uint32, *[pointer] * 3, size, pointer, size]
        self.wait.argtypes = [pointer]
        self.overflow = device.alloc(8)

    def sustained(self, count, wait_each=False):
        launch, wait, pack = self.launch, self.wait, struct.pack
        function, stream, overflow = self.kernel.handle, self.stream.handle, self.overflow.ptr
        counter, a, b = (buffer.ptr for buffer in self.buffers)
        for _ in range(count):
            block = pack("QQQiQ", counter, a, b, 1, overflow)
            if launch(function, 1, stream, None, block, 40, None, 0) or (
                wait_each and wait(stream)
            ):
                raise RuntimeError("the launch failed")
        assert wait(stream) == 0

    def round_trips(self, count):
        self.sustained(count, wait_each=True)


class OpenCl:
    def __init__(self, queue):
        self.cl = cl = pytest.importorskip("pyopencl")
        self.queue, context = queue, queue.context
        self.kernel = cl.Program(context, OPENCL_SOURCE).build().count
        self.kernel.set_scalar_arg_dtypes([None, None, None, np.int32])
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        self.buffers = [cl.Buffer(context, flags, hostbuf=np.zeros(1, np.int32)) for _ in range(3)]

    def sustained(self, count):
        kernel, queue, (counter, a, b) = self.kernel, self.queue, self.buffers
        for _ in range(count):
            kernel(queue, (1,), (1,), counter, a, b, 1)
        queue.finish()

    def round_trips(self, count):
        kernel, queue, (counter, a, b) = self.kernel, self.queue, self.buffers
        for _ in range(count):
            kernel(queue, (1,), (1,), counter, a, b, 1)
            queue.finish()

    def counted(self):
        result = np.zeros(1, np.int32)
        self.cl.enqueue_copy(self.queue, result, self.buffers[0])
        return result[0]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("case", "count"), [("sustained", 20_000), ("round_trips", 3000)])
def test_launch(device, stream, compare, opencl_queue, case, count):
    ours, peers = Ours(device, stream), {}
    if opencl_queue is not None:
        peers["PyOpenCL"] = OpenCl(opencl_queue)
    if art.backend() == "host":
        peers["ctypes"] = Ctypes(device, stream)
    runs = {name: lambda peer=peer: getattr(peer, case)(count) for name, peer in peers.items()}
    compare(lambda: getattr(ours, case)(count), runs, operations=count)
    assert {peer.counted() for peer in (ours, *peers.values())} == {16 * count}


def test_launch_and_device_wait(device, stream, compare):
    ours, count = Ours(device, stream), 2000
    peers = {"a stream wait": lambda: ours.round_trips(count)}
    compare(lambda: ours.round_trips(count, device), peers, operations=count)
    assert ours.counted() == 2 * 16 * count


def test_graph_replay(device, stream, compare):
    ours, (replays, length) = Ours(device, stream), (200, 100)
    with stream.capture() as graph:
        for _ in range(length):
            ours.kernel.launch(stream, 1, *ours.buffers, 1)

    def replay():
        for _ in range(replays):
            graph.launch(stream)
        stream.synchronize()

    compare(replay, {"launching": lambda: ours.sustained(replays * length)}, operations=replays)
    assert ours.counted() == 2 * 16 * replays * length


@pytest.mark.parametrize("direction", ["copy_from", "copy_to"])
def test_copy_64_mib(device, compare, direction):
    source, target, other = (np.full(64 << 20, value, np.uint8) for value in (1, 2, 3))
    buffer = device.to_device(source)
    copy, array = getattr(buffer, direction), source if direction == "copy_from" else target
    compare(lambda: copy(array), {"np.copyto": lambda: np.copyto(other, source)})
    assert np.array_equal(array, buffer.numpy())


def test_idle_with_100_streams(device, report):
    streams, buffer = [device.create_stream() for _ in range(100)], device.alloc(100)
    for at, stream in enumerate(streams):
        buffer[at].fill(1, stream=stream)
    assert buffer.numpy().all()
    start, used = time.perf_counter(), time.process_time()
    time.sleep(2)
    report(f"{(time.process_time() - used) / (time.perf_counter() - start):.3%} of a core")


def test_import(report, benchmark):
    def seconds(module):
        code = (
            f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
        )
        return float(subprocess.check_output([sys.executable, "-c", code]))

    pairs = []
    benchmark.pedantic(lambda: pairs.append((seconds("ascendrt"), seconds("numpy"))), rounds=21)
    ours, theirs = np.median(pairs, axis=0)
    report(f"{ours * 1e3:.0f} ms; {ours / theirs:.2f}x the time of numpy ({theirs * 1e3:.0f} ms)")
