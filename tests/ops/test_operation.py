import itertools
import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import ascendrt as art
from ascendrt import acl
from ascendrt._runtime.base import census
from ascendrt.testing import gate

AFFINE = np.dtype([("count", "i4"), ("factor", "i4"), ("offset", "i4")])


@pytest.fixture(params=["kernel", "graph"])
def either(context, request):
    context.launch_mode = request.param
    return context


@pytest.fixture
def graphing(context):
    context.launch_mode = "graph"
    return context


@pytest.fixture
def affine(kernels):
    """affine(context) computes y = 2 * x + 1."""

    def tile(x, y):
        return art.Tiling(min(x.size, 4), np.array((x.size, 2, 1), AFFINE), workspace=x.nbytes)

    return lambda context, **options: art.Operation(
        context, kernels.kernel("affine"), tile, **options
    )


def tensors(device, size=10, start=0):
    values = np.arange(start, start + size, dtype=np.int32)
    return device.to_device(values), device.zeros(size, np.int32)


def is_right(x, y):
    return (y.numpy() == 2 * x.numpy() + 1).all()


def test_addresses_and_shapes_may_change(either, device, stream, affine):
    operation = affine(either)
    assert "not set up" in repr(operation)
    for size in (10, 200, 3):
        pairs = [tensors(device, size, start) for start in range(5)]
        nbytes = operation.setup(*pairs[0])
        assert nbytes == operation.workspace_size == (1024 if size == 200 else 512)
        with gate(stream):
            for x, y in pairs:
                operation.execute(x, y, workspace=device.alloc(nbytes))
        assert all(is_right(x, y) for x, y in pairs)


def test_each_execute_sees_the_tiling_of_its_setup(either, device, stream, kernels):
    values, out = itertools.count(), device.zeros(300, np.int32)
    data = np.zeros(1, np.int32)

    def tile(y):
        data[0] = next(values)
        return art.Tiling(1, data)

    first, second = (art.Operation(either, kernels.kernel("store"), tile) for _ in range(2))
    first.setup(out[0])
    with gate(stream):
        for at in range(1, 300):
            second.setup(out[at])
            second.execute(out[at])
        first.execute(out[0])
    assert out.numpy().tolist() == list(range(300))


def test_execute_runs_no_python(either, device, affine):
    operation, (x, y) = affine(either), tensors(device)
    workspace, calls = device.alloc(operation.setup(x, y)), []
    sys.setprofile(lambda frame, event, _: calls.append(event))
    operation.execute(x, y, workspace=workspace)
    sys.setprofile(None)
    assert "call" not in calls
    assert is_right(x, y)


def test_forms_of_kernel(either, device, stream, kernels):
    y = device.zeros(1, np.int32)
    data = np.array((0, 0, 40), AFFINE)
    by_value = art.Operation(either, kernels.kernel("by_value"), lambda *_: art.Tiling(1, data))
    assert by_value.setup(y, 2) == 0
    data["offset"] = 0
    by_value.execute(y, 2)
    with pytest.raises(ValueError, match="argument 1 is unlike that of setup: it is 3, and was 2"):
        by_value.execute(y, 3)
    bare = art.Operation(either, kernels.kernel("count"), lambda y: art.Tiling(1))
    bare.setup(y)
    bare.execute(y)
    bare.execute(y.__dlpack__())
    stream.synchronize()
    assert y.numpy()[0] == 44


@pytest.mark.parametrize("asynchronous", [False, True])
def test_tiling_too_large_to_travel_is_staged(either, device, kernels, asynchronous):
    either.async_tiling_copy = asynchronous
    data, out = np.arange((3 << 20) // 4, dtype=np.int32), device.zeros(2, np.int32)
    data[0] = data.size - 1
    operation = art.Operation(either, kernels.kernel("pick"), lambda y: art.Tiling(1, data))
    operation.setup(out[0])
    operation.execute(out[0])
    operation.execute(out[1])
    assert out.numpy().tolist() == [data.size - 1] * 2
    assert either.stats().device_leased == 0


def test_workspace_layout(context, device, kernels):
    tiling = art.Tiling(1, np.zeros(1, AFFINE), workspace=1000, intermediates=1)
    operation = art.Operation(context, kernels.kernel("affine"), lambda x, y: tiling)
    assert operation.setup(*tensors(device)) == 1536


def test_bad_executes_leave_it_usable(either, device, affine):
    operation, (x, y), workspace = affine(either), tensors(device), device.alloc(512)
    with pytest.raises(ValueError, match="setup has not been called"):
        operation.execute(x, y, workspace=workspace)
    operation.setup(x, y)
    closed = device.zeros(10, np.int32)
    closed.close()
    for arguments, given, error, text in [
        ((x, y), None, ValueError, "needs a workspace of 512 bytes"),
        ((x, y), workspace[1:], ValueError, "too small: it has 511 bytes"),
        ((x, y), 4096, TypeError, "workspace must be a Buffer"),
        ((x,), workspace, ValueError, "given 1 argument"),
        ((x, y[1:]), workspace, ValueError, r"it is int32 \(9,\), and was int32 \(10,\)"),
        ((x, y.reshape((2, 5))), workspace, ValueError, "argument 1 is unlike"),
        ((x.view(np.uint32), y), workspace, ValueError, "argument 0 is unlike"),
        ((x, None), workspace, ValueError, "it is None"),
        ((x, closed), workspace, ValueError, "closed"),
        ((x.numpy(), y), workspace, TypeError, "host memory"),
        ((x, art.Device(1).zeros(10, np.int32)), workspace, ValueError, "on device 1"),
    ]:
        with pytest.raises(error, match=text):
            operation.execute(*arguments, workspace=given)
    with pytest.raises(TypeError, match="keyword argument 'stream'"):
        operation.execute(x, y, stream=None)
    operation.execute(x, y, workspace=workspace)
    assert is_right(x, y)


@pytest.mark.parametrize(
    ("result", "error", "text"),
    [
        (lambda: 1 / 0, ZeroDivisionError, "zero"),
        (lambda: (1, b""), TypeError, "must return a Tiling"),
        (lambda: art.Tiling(0, np.int32(1)), ValueError, "blocks must be from 1"),
        (lambda: art.Tiling(1, 7), TypeError, "needs a size"),
        (lambda: art.Tiling(1, np.float32(1)), TypeError, "points to int32"),
        (lambda: art.Tiling(1, bytes((3 << 20) + 1)), ValueError, "larger than a block"),
        (lambda: art.Tiling(1, np.int32(1), -1), ValueError, "workspace"),
        (lambda: art.Tiling(1, np.int32(1), 2**63 - 1), OverflowError, "workspace"),
        (lambda: art.Tiling(1, np.int32(1), 8), TypeError, "and a workspace and tiling"),
    ],
)
def test_a_failed_setup_raises_and_undoes_the_last(context, device, kernels, result, error, text):
    def good():
        return art.Tiling(1, np.int32(5))

    y, results = device.zeros(1, np.int32), iter([good, result, good])
    operation = art.Operation(context, kernels.kernel("store"), lambda y: next(results)())
    operation.setup(y)
    with pytest.raises(error, match=text):
        operation.setup(y)
    with pytest.raises(ValueError, match="setup has not been called, or has failed"):
        operation.execute(y)
    operation.setup(y)
    operation.execute(y)
    assert y.numpy()[0] == 5


def test_stream_index(either, device, stream, storing):
    out = device.zeros(2, np.int32), device.zeros(2, np.int32)
    with pytest.raises(ValueError, match="stream_index is 1"):
        storing(either, 5, stream_index=1)
    with device.create_stream() as second, gate(stream):
        either.streams = stream, second
        operation = storing(either, 5)
        operation.setup(out[0])
        operation.execute(out[0])
        operation.stream_index = 1
        operation.execute(out[1])
        assert out[1].numpy()[0] == 5
        either.streams = stream
        with pytest.raises(ValueError, match="stream_index is 1"):
            operation.execute(out[1])
    assert out[0].numpy()[0] == 5


def test_one_thread_prepares_while_another_launches(either, device, affine):
    operation, ready = affine(either), queue.Queue()
    pairs = [tensors(device, 1 + at % 7, at) for at in range(60)]

    def prepare():
        either.execute_type = "prelaunch"
        for x, y in pairs:
            workspace = device.alloc(operation.setup(x, y))
            operation.execute(x, y, workspace=workspace)
            ready.put((x, y, workspace))

    with ThreadPoolExecutor(1) as thread:
        preparing = thread.submit(prepare)
        either.execute_type = "launch"
        for _ in pairs:
            x, y, workspace = ready.get(timeout=30)
            operation.execute(x, y, workspace=workspace)
        preparing.result()
    assert all(is_right(x, y) for x, y in pairs)


def test_launch_needs_its_prelaunch(either, device, affine):
    operation, (x, y) = affine(either), tensors(device)
    operation.setup(x, y)
    either.execute_type = "prelaunch"
    operation.execute(device.to_device(x), y, workspace=device.alloc(512))
    assert operation.prepared == 1
    assert not y.numpy().any()
    others = [device.full(10, -1, np.int32) for _ in range(4)]
    either.execute_type = "launch"
    with pytest.raises(ValueError, match="unlike those of the oldest prelaunch"):
        operation.execute(others[0], y)
    operation.execute()
    assert is_right(x, y)
    with pytest.raises(ValueError, match="nothing is prepared"):
        operation.execute()


def test_threads_execute_one_operation(either, device, storing):
    operation, out = storing(either, 9), device.zeros(400, np.int32)
    operation.setup(out[0])
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda at: operation.execute(out[at]), range(400)))
    assert (out.numpy() == 9).all()


def test_graph_mode_captures_once_and_frees_with_the_operation(graphing, device, stream, affine):
    pairs, workspace = [tensors(device, 10, start) for start in range(3)], device.alloc(512)
    before = census(), device.allocator.stats().blocks
    with art.trace() as traced, affine(graphing) as operation:
        for x, y in pairs:
            assert operation.setup(x, y) == 512
            operation.execute(x, y, workspace=workspace)
    launches = [(one.call, one.captured) for one in traced.events if one.kind == "launch"]
    assert launches == [("aclrtLaunchKernelV2", True)]
    assert sum(one.kind == "replay" for one in traced.events) == 3
    stream.synchronize()
    assert (census(), device.allocator.stats().blocks) == before
    assert all(is_right(x, y) for x, y in pairs)


def test_a_failed_capture_is_raised_and_not_remembered(graphing, device, storing):
    operation, y, hogs = storing(graphing, 5), device.zeros(1, np.int32), []
    operation.setup(y)
    with pytest.raises(art.AscendError):
        while True:
            hogs.append(device.create_stream())
    hogs.pop()  # one stream id is left, and a capture needs two
    with pytest.raises(art.AscendError) as caught:
        operation.execute(y)
    hogs.clear()
    assert (caught.value.code, y.numpy()[0]) == (207008, 0)
    operation.execute(y)
    assert y.numpy()[0] == 5


def test_an_open_capture_is_joined(either, device, stream, affine):
    operation, (x, y), z = affine(either), tensors(device), device.zeros(10, np.int32)
    workspace = device.alloc(operation.setup(x, y))
    with stream.capture() as graph:
        operation.execute(x, y, workspace=workspace)
        operation.execute(y, z, workspace=workspace)
    assert not y.numpy().any()
    operation.close()
    either.close()
    graph.launch(stream)
    assert is_right(y, z)
    assert is_right(x, y)


def test_prelaunch_refreshes_the_callers_graph(graphing, device, stream, affine):
    operation = affine(graphing)

    def layer(x, y, z):
        workspace = device.alloc(operation.setup(x, y))
        operation.execute(x, y, workspace=workspace)
        operation.execute(y, z, workspace=workspace)

    runs = [(*tensors(device, 10, at), device.zeros(10, np.int32)) for at in range(4)]
    with stream.capture() as graph:
        layer(*runs[0])
    graphing.execute_type = "prelaunch"
    with gate(stream):
        for run in runs[1:]:
            layer(*run)
            graph.launch(stream)
    assert all(is_right(y, z) and is_right(x, y) for x, y, z in runs[1:])
    assert not runs[0][1].numpy().any()
    assert operation.prepared == 1
    with pytest.raises(ValueError, match="captured with other blocks"):
        layer(*tensors(device, 2), device.zeros(2, np.int32))
    graph.close()
    layer(*tensors(device, 2), device.zeros(2, np.int32))


def test_a_replay_counts_as_a_use_of_the_refreshed_tensors(
    graphing, device, stream, storing, gate_on_timer
):
    operation, first, second = storing(graphing, 5), *tensors(device, 1)
    operation.setup(first)
    with stream.capture() as graph:
        operation.execute(first)
    graphing.execute_type = "prelaunch"
    operation.execute(second)
    stream.synchronize()
    with gate_on_timer(stream):
        graph.launch(stream)
        assert second.numpy()[0] == 5


def test_another_librarys_capture_is_joined(graphing, device, stream, storing):
    operation, first, second = storing(graphing, 5), *tensors(device, 1)
    operation.setup(first)
    acl.aclmdlRICaptureBegin(stream.handle, acl.ACL_MODEL_RI_CAPTURE_MODE_GLOBAL)
    try:
        operation.execute(first)
        with pytest.raises(art.AscendError, match="another library is capturing"):
            graphing.stage_tiling(b"x")
    finally:
        graph = acl.aclmdlRICaptureEnd(stream.handle)
    graphing.execute_type = "prelaunch"
    operation.execute(second)
    acl.aclmdlRIExecuteAsync(graph, stream.handle)
    stream.synchronize()
    acl.aclmdlRIDestroy(graph)
    assert (first.numpy()[0], second.numpy()[0]) == (0, 5)


def test_runners_are_pooled_by_kernel(context, device, storing, affine):
    def runners():
        return context.stats()[-3:]

    out = device.zeros(66, np.int32)
    operations = [storing(context, at) for at in range(66)]
    assert runners() == (64, 64, 2)
    operations[3].close()
    assert runners() == (64, 63, 2)
    operations[3] = storing(context, 3)
    assert runners() == (64, 64, 2)
    for at, operation in enumerate(operations):
        operation.setup(out[at])
        operation.execute(out[at])
        operation.close()
    assert out.numpy().tolist() == list(range(66))
    with affine(context):
        assert runners() == (65, 1, 0)


@pytest.mark.parametrize("mode", ["kernel", "graph"])
def test_any_order_of_closing(device, kernels, mode):
    for order in itertools.permutations(range(4)):
        stream, kernel, y = device.create_stream(), kernels.kernel("count"), device.zeros(1, "i4")
        context = art.OpContext(device, stream, launch_mode=mode)
        operation = art.Operation(context, kernel, lambda y: art.Tiling(1))
        operation.setup(y)
        operation.execute(y)
        for at in order:
            (stream, kernel, context, operation)[at].close()
            with pytest.raises(ValueError, match="is closed"):
                operation.execute(y)
        assert y.numpy()[0] == 1
        assert repr(operation) == "<Operation closed>"


def test_bad_operations(context, kernels, storing):
    with pytest.raises(TypeError, match="context"):
        art.Operation(None, kernels.kernel("count"), print)
    with pytest.raises(TypeError, match="tiling must be a function"):
        art.Operation(context, kernels.kernel("count"), art.Tiling(1))
    with pytest.raises(TypeError, match="does not take the 3 argument"):
        storing(context, 1).setup(None, None, None)
    with art.Device(1).create_stream() as other, pytest.raises(ValueError, match="device 1"):
        storing(art.OpContext(1, other), 1)
    context.close()
    with pytest.raises(ValueError, match="OpContext is closed"):
        storing(context, 1)


@pytest.mark.parametrize("mode", ["kernel", "graph"])
def test_closing_while_other_threads_work(device, stream, kernels, mode):
    def until_closed(call, started):
        with pytest.raises(ValueError, match="closed"):
            while True:
                call()
                started.set()

    for close_first in range(2):
        y, begun = device.zeros(1, np.int32), [threading.Event() for _ in range(3)]
        context = art.OpContext(device, stream, device_blocks=1, launch_mode=mode)
        operation = art.Operation(context, kernels.kernel("count"), lambda y: art.Tiling(1))
        operation.setup(y)
        switches = itertools.cycle([True, False])
        calls = [
            partial(operation.execute, y),
            partial(context.stage_tiling, b"x"),
            partial(lambda c, on: setattr(c, "async_tiling_copy", next(on)), context, switches),
        ]
        with ThreadPoolExecutor(3) as threads:
            results = threads.map(until_closed, calls, begun)
            try:
                assert all(event.wait(30) for event in begun)
            finally:
                (context, operation)[close_first].close()
                (operation, context)[close_first].close()
            list(results)
        assert y.numpy()[0] > 0
