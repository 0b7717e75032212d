import threading

import numpy as np
import pytest

import ascendrt as art
from ascendrt.testing import gate


def test_capture_runs_nothing_and_replays(device, stream, other, kernels):
    counter, filled, calls = device.zeros(1, np.int32), device.zeros(3000, np.int32), []
    with stream.capture() as graph:
        for _ in range(100):
            kernels.add.launch(stream, 1, counter, 1)
        filled.fill(258, stream=stream)
        stream.call(lambda: calls.append(1))
    assert (counter.numpy()[0], calls) == (0, [])
    for target in (stream, other, stream):
        graph.launch(target)
        target.synchronize()
    assert (counter.numpy()[0], calls) == (300, [1, 1, 1])
    assert (filled.numpy() == 258).all()


def test_fork_and_join(device, stream, other, kernels):
    left, right = device.zeros(1, np.int32), device.zeros(1, np.int32)
    with stream.capture() as graph:
        kernels.add.launch(stream, 1, left, 1)
        other.wait(stream.record())
        right.copy_from(left, stream=other)
        with pytest.raises(art.AscendError, match="still being captured"):
            right.numpy()
        stream.wait(other)
        kernels.add.launch(stream, 1, right, 10)
    graph.launch(stream)
    graph.launch(stream)
    assert right.numpy()[0] == 12


def test_an_unjoined_stream_is_an_error_and_both_stay_usable(device, stream, other, kernels):
    counter = device.zeros(1, np.int32)
    with pytest.raises(art.AscendError, match="107025"), stream.capture():
        other.wait(stream)
        kernels.add.launch(other, 1, counter, 1)
    kernels.add.launch(other, 1, counter, 5)
    stream.synchronize()
    assert counter.numpy()[0] == 5


def test_an_exception_discards_the_capture(device, stream, other, kernels):
    counter = device.zeros(1, np.int32)
    with pytest.raises(KeyError), stream.capture() as graph:
        other.wait(stream)
        kernels.add.launch(other, 1, counter, 1)
        raise KeyError
    with pytest.raises(ValueError, match="closed"):
        graph.launch(stream)
    kernels.add.launch(stream, 1, counter, 7)
    assert counter.numpy()[0] == 7


def test_what_capture_refuses(device, stream):
    buffer = device.alloc(8)
    with stream.capture() as graph:
        with pytest.raises(art.AscendError, match="107027"):
            stream.synchronize()
        with pytest.raises(art.AscendError, match="107027"), stream.capture():
            pass
        with pytest.raises(art.AscendError, match="pinned"):
            buffer.copy_from(bytes(8), stream=stream)
        with pytest.raises(ValueError, match="has not ended"):
            graph.launch(stream)


def test_earlier_work_can_be_waited_for_during_capture(device, stream, kernels):
    counter = device.zeros(1, np.int32)
    with gate(stream) as held:
        kernels.add.launch(stream, 1, counter, 3)
        with stream.capture():
            threading.Timer(0.05, held.open).start()
            assert counter.numpy()[0] == 3


def test_a_graph_keeps_what_it_captured(device, stream, binary):
    out = device.alloc(4096)
    with device.load(binary) as module, stream.capture() as graph:
        source = device.full(4096, 9, np.uint8)
        module.kernel("copy").launch(stream, 1, out, source, 4096)
    del source
    device.allocator.empty_cache()
    device.full(4096, 1, np.uint8)
    with gate(stream):
        graph.launch(stream)
        graph.close()
    assert (out.numpy() == 9).all()


def test_failures_reach_the_stream_of_the_replay(stream, other, kernels):
    with stream.capture() as faulting:
        kernels.bad.launch(stream, 1, None)
    with stream.capture() as raising:
        stream.call(lambda: 1 / 0)
    faulting.launch(other)
    with pytest.raises(art.KernelError, match=r"graph\(bad\)"):
        other.synchronize()
    raising.launch(other)
    with pytest.raises(ZeroDivisionError):
        other.synchronize()


@pytest.mark.parametrize("runs_first", [0, 1])
def test_a_callbacks_exception_goes_to_the_stream_that_replayed_it(stream, other, runs_first):
    raised = iter([KeyError("first"), IndexError("second")])

    def fail():
        raise next(raised)

    with stream.capture() as graph:
        stream.call(lambda: None)
        stream.call(fail)
    early, late = (other, stream) if runs_first else (stream, other)
    with gate(stream) as held, gate(other) as held_too:
        graph.launch(stream)
        graph.launch(other)
        (held_too if runs_first else held).open()
        with pytest.raises(KeyError):
            early.synchronize()
    with pytest.raises(IndexError):
        late.synchronize()
