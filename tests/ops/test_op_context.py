import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ascendrt as art
from ascendrt import acl
from ascendrt._runtime.base import census
from ascendrt.testing import gate

BLOCK = 3 << 20


def test_defaults(context, device, stream):
    assert (context.device, context.streams, context.stream) == (device, (stream,), stream)
    assert (context.host_blocks, context.device_blocks) == (128, 32)
    assert context.tiling_block_size == BLOCK
    assert (context.async_tiling_copy, context.copy_stream) == (False, None)
    assert (context.execute_type, context.launch_mode) == ("normal", "kernel")
    assert context.launch_with_tiling
    assert context.overflow_output is None
    context.launch_mode = "graph"
    assert not context.launch_with_tiling
    assert repr(context) == "<OpContext on device 0: 1 stream(s), graph mode>"


def held(device):
    return device.allocator.stats().requested, device.allocator.pinned_stats().requested


def test_blocks_are_taken_lazily_and_go_back_on_closing(device, stream):
    before = held(device)
    with art.OpContext(0, stream, async_tiling_copy=True) as context:
        assert held(device) == before
        for _ in range(5):
            context.stage_tiling(b"abc").numpy()
        assert held(device) == (before[0] + BLOCK, before[1] + BLOCK)
    assert held(device) == before


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize(("host_blocks", "device_blocks"), [(4, 4), (1, 4), (4, 1), (128, 32)])
def test_each_launch_sees_its_own_tiling(
    device, stream, kernels, gate_on_timer, asynchronous, host_blocks, device_blocks
):
    store, out = kernels.kernel("store"), device.zeros(100, np.int32)
    options = {"host_blocks": host_blocks, "device_blocks": device_blocks}
    with art.OpContext(device, stream, async_tiling_copy=asynchronous, **options) as context:
        with gate_on_timer(stream):
            for at in range(100):
                with context.stage_tiling(np.int32(1000 + at)) as tiling:
                    store.launch(stream, 1, out[at], tiling.view(np.int32))
        assert out.numpy().tolist() == list(range(1000, 1100))
        assert context.stats().host_allocated <= host_blocks
        assert context.stats().device_allocated <= device_blocks


@pytest.mark.parametrize("asynchronous", [False, True])
def test_threads_share_a_small_pool(device, kernels, asynchronous):
    store, out = kernels.kernel("store"), device.zeros((4, 100), np.int32)
    streams = [device.create_stream() for _ in range(4)]
    context = art.OpContext(
        device, streams, host_blocks=1, device_blocks=2, async_tiling_copy=asynchronous
    )

    def work(index):
        for at in range(100):
            with context.stage_tiling(np.int32(100 * index + at), stream_index=index) as tiling:
                store.launch(streams[index], 1, out[index][at], tiling.view(np.int32))

    with context, ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))
    assert out.numpy().ravel().tolist() == list(range(400))


def test_a_held_stream_does_not_stall_the_others(device, stream):
    with (
        device.create_stream() as free,
        art.OpContext(device, [stream, free], host_blocks=2, device_blocks=2) as context,
        gate(stream),
    ):
        context.stage_tiling(b"held")
        for value in range(20):
            context.stage_tiling(bytes([value]), stream_index=1)
        assert context.stage_tiling(b"last", stream_index=1).numpy().tobytes() == b"last"


def test_own_leases_exhaust_the_pool_with_an_error(device, stream):
    with art.OpContext(device, stream, device_blocks=2) as context:
        leases = [context.stage_tiling(b"one"), context.stage_tiling(b"two")[1:]]
        with pytest.raises(art.AscendError, match="exhausted: all 2 blocks are leased"):
            context.stage_tiling(b"three")
        with ThreadPoolExecutor(1) as thread, pytest.raises(art.AscendError, match="exhausted"):
            thread.submit(context.stage_tiling, b"three").result()
        leases[0].close()
        assert context.stage_tiling(b"three").numpy().tobytes() == b"three"
        assert leases[1].numpy().tobytes() == b"wo"


def test_tiling_sizes(device, stream):
    with art.OpContext(device, stream, tiling_block_size=100) as context:
        with pytest.raises(ValueError, match="101 bytes, which is larger than a block of 100"):
            context.stage_tiling(bytes(101))
        for data in (b"", bytes(range(100)), np.arange(10)[::2], bytearray(b"xy")):
            assert context.stage_tiling(data).numpy().tobytes() == bytes(memoryview(data))
        for data in (5, [1, 2], "text", None):
            with pytest.raises(TypeError, match="tiling"):
                context.stage_tiling(data)


def test_asynchronous_copy_runs_beside_the_stream_and_can_be_switched_again(context, stream):
    before = census()
    for _ in range(3):
        context.async_tiling_copy = True
        copier = context.copy_stream
        context.async_tiling_copy = True
        assert context.copy_stream is copier
        assert census()["events"] == before["events"] + 10
        with gate(stream):
            staged = [context.stage_tiling(bytes([at])) for at in range(25)]
            assert [one.numpy()[0] for one in staged] == list(range(25))
            del staged
        copier.close()
        assert context.copy_stream.is_done
        context.async_tiling_copy = False
        assert (context.async_tiling_copy, context.copy_stream) == (False, None)
        stream.synchronize()
        assert census() == before


def test_the_stream_waits_for_an_asynchronous_copy(context, device, stream, kernels):
    context.async_tiling_copy = True
    out = device.zeros(1, np.int32)
    with gate(context.copy_stream):
        tiling = context.stage_tiling(np.int32(7)).view(np.int32)
        kernels.kernel("store").launch(stream, 1, out, tiling)
        with pytest.raises(art.DeviceTimeoutError):
            stream.synchronize(0.02)
        context.async_tiling_copy = False
    assert out.numpy()[0] == 7


def test_a_graph_holds_the_tiling_that_it_captured(device, stream, kernels):
    out = device.zeros(1, np.int32)
    with art.OpContext(device, stream, device_blocks=2, async_tiling_copy=True) as context:
        with stream.capture() as graph, context.stage_tiling(np.int32(7)) as tiling:
            kernels.kernel("store").launch(stream, 1, out, tiling.view(np.int32))
        for _ in range(5):
            context.stage_tiling(np.int32(8))
        graph.launch(stream)
        assert out.numpy()[0] == 7


def test_streams_are_replaced(context, device, stream):
    with device.create_stream() as second, device.create_stream() as third:
        context.streams = [stream, second]
        context.stream = third
        assert context.streams == (third, second)
        with pytest.raises(ValueError, match="stream list is empty"):
            context.streams = []
        with pytest.raises(TypeError, match="must be a Stream"):
            context.streams = [stream, None]
        with art.Device(1).create_stream() as other, pytest.raises(ValueError, match="device 1"):
            context.stream = other
        with pytest.raises(ValueError, match="stream_index is 2"):
            context.stage_tiling(b"x", stream_index=2)
        assert context.streams == (third, second)
    with pytest.raises(ValueError, match="Stream is closed"):
        context.stage_tiling(b"x")


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"stream": []}, ValueError, "empty"),
        ({"stream": None}, TypeError, "Stream"),
        ({"host_blocks": 0}, ValueError, "host_blocks must be at least 1"),
        ({"device_blocks": -1}, ValueError, "device_blocks"),
        ({"device_blocks": 1.5}, TypeError, "device_blocks"),
        ({"tiling_block_size": 0}, ValueError, "tiling_block_size"),
        ({"launch_mode": "eager"}, ValueError, "'kernel', 'graph'"),
        ({"async_tiling_copy": "no"}, TypeError, "True or False"),
        ({"allocate": print}, ValueError, "pair"),
        ({"free": print}, ValueError, "pair"),
        ({"allocate": 1, "free": 2}, TypeError, "callable"),
    ],
)
def test_a_failed_creation_leaves_nothing(device, stream, options, error, text):
    before = held(device), census()
    with pytest.raises(error, match=text):
        art.OpContext(device, **{"stream": stream, "check_overflow": True, **options})
    assert (held(device), census()) == before
    assert acl.aclrtGetStreamOverflowSwitch(stream.handle) == 0


def test_execute_type_is_per_context_and_thread(context, device, stream):
    def elsewhere():
        seen = context.execute_type
        context.execute_type = "launch"
        return seen, context.execute_type

    context.execute_type = "prelaunch"
    for _ in range(3):  # a new thread often gets the id of the last
        with ThreadPoolExecutor(1) as thread:
            assert thread.submit(elsewhere).result() == ("normal", "launch")
    assert art.OpContext(device, stream).execute_type == "normal"
    with pytest.raises(ValueError, match="execute_type must be one of"):
        context.execute_type = 3
    assert context.execute_type == "prelaunch"


@pytest.mark.parametrize("raw", [False, True])
def test_custom_allocator_serves_the_device_pool(device, stream, raw):
    given, freed = [], []

    def allocate(nbytes):
        given.append(acl.aclrtMalloc(nbytes, 0) if raw else device.alloc(nbytes))
        return given[-1]

    def free(memory):
        freed.append(memory)
        acl.aclrtFree(memory) if raw else memory.close()

    context = art.OpContext(device, stream, device_blocks=2, allocate=allocate, free=free)
    assert not given
    kept = context.stage_tiling(b"kept")
    assert kept.ptr == (given[0] if raw else given[0].ptr)
    for value in range(10):
        assert context.stage_tiling(bytes([value])).numpy()[0] == value
    context.close()
    assert freed == given[1:]
    assert kept.numpy().tobytes() == b"kept"
    kept.close()
    assert freed == given[::-1]


def test_a_failed_allocation_loses_no_block(device, stream):
    def refuse():
        raise KeyError("mine")

    results = iter([refuse, lambda: 0, lambda: "x", lambda: device.alloc(8)])
    freed = []
    context = art.OpContext(
        device,
        stream,
        device_blocks=1,
        allocate=lambda nbytes: next(results, lambda: device.alloc(nbytes))(),
        free=lambda memory: freed.append(type(memory)),
    )
    for error in (KeyError, art.OutOfMemoryError, TypeError, ValueError):
        with pytest.raises(error):
            context.stage_tiling(b"x")
    assert context.stage_tiling(b"x").numpy().tobytes() == b"x"
    context.close()
    gc.collect()
    assert freed == [str, art.Buffer, art.Buffer]


def test_a_dropped_context_frees_only_after_the_work(device, stream):
    freed = []
    context = art.OpContext(device, stream, allocate=device.alloc, free=freed.append)
    with gate(stream):
        context.stage_tiling(b"x")
        del context
        assert not freed
    stream.synchronize()
    assert len(freed) == 1


def test_argument_buffers(context, stream):
    sizes = {0: 0, 1: 32, 32: 32, 33: 64}
    for asked, size in sizes.items():
        assert context.device_arguments(asked).nbytes == context.host_arguments(asked).size == size
    assert context.device_arguments(0).ptr == 0
    on_host, on_device = context.host_arguments(8), context.device_arguments(8)
    on_host[:] = 3
    with gate(stream):
        on_device.copy_from(on_host, stream=stream)  # would block if it were not pinned
    context.close()
    assert (on_device.numpy() == 3).all()


def test_overflow_output(context, device, stream, kernels):
    with pytest.raises(ValueError, match="check_overflow"):
        context.overflowed()
    with art.OpContext(device, stream, check_overflow=True) as checked:
        assert acl.aclrtGetStreamOverflowSwitch(stream.handle) == 1
        checked.overflowed()
        kernels.kernel("overflow").launch(stream, 1, None)
        assert checked.overflowed()
        assert checked.overflow_output.dtype == np.int32
        assert checked.overflow_output.numpy().tolist() != [0]
        assert not checked.overflowed()
    assert acl.aclrtGetStreamOverflowSwitch(stream.handle) == 0


def test_close_waits_for_the_streams_and_raises_their_fault(
    context, stream, kernels, gate_on_timer
):
    with gate_on_timer(stream) as held_up:
        kernels.kernel("fault").launch(stream, 1, context.stage_tiling(b"x"))
        with pytest.raises(art.KernelError, match="fault"):
            context.close()
        assert held_up.is_open
    context.close()
    assert repr(context) == "<OpContext closed>"
    for name in ("streams", "copy_stream", "execute_type", "launch_mode", "overflow_output"):
        with pytest.raises(ValueError, match="OpContext is closed"):
            getattr(context, name)
    for call in (context.stage_tiling, context.device_arguments, context.host_arguments):
        with pytest.raises(ValueError, match="OpContext is closed"):
            call(np.int32(1))
