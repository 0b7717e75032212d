"""Buffers and events in other processes, copies between devices, and batches."""

import dataclasses
import pickle
import threading
from pathlib import Path

import numpy as np
import pytest
from support.peer import Peer

import ascendrt as art
from ascendrt import acl
from ascendrt.testing import gate


@pytest.fixture(scope="module")
def peer():
    with Peer() as process:
        yield process


def test_a_view_opens_with_its_shape_and_outlives_its_maker(device, peer):
    buffer = device.empty((4, 3), np.int16, shareable=True)
    buffer.copy_from(np.arange(12, dtype=np.int16))
    handle = buffer[1:3].share()
    assert peer("(view := handle.open()).numpy().tolist()", handle=handle) == [[3, 4, 5], [6, 7, 8]]
    peer("view[1].fill(-1)")
    assert buffer.numpy()[:, 0].tolist() == [0, 3, -1, 9]
    assert peer("view.share()") == handle
    buffer.close()
    assert peer("view.numpy().sum()") == 9
    peer("view.close()")
    with pytest.raises(art.AscendError, match="must still hold"):
        peer("handle.open()")


def test_a_handle_opens_in_its_own_process_and_gives_its_memory_back(device):
    free = device.memory_info().free
    with device.alloc(100, shareable=True) as buffer:
        assert device.memory_info().free == free - (2 << 20)
        handle = pickle.loads(pickle.dumps(buffer.share()))
        with handle.open() as again:
            assert (again.ptr, again.shape, again.dtype) == (buffer.ptr, (100,), np.uint8)
        with pytest.raises(ValueError, match="damaged"):
            dataclasses.replace(handle, shape=(3 << 20,)).open()
    assert device.memory_info().free == free


def test_queued_work_keeps_shareable_memory(device, stream):
    result = device.zeros(8, np.uint8)
    with gate(stream):
        buffer = device.alloc(8, shareable=True)
        buffer.fill(7, stream=stream)
        result.copy_from(buffer, stream=stream)
        buffer.close()
    assert result.numpy().tolist() == [7] * 8


def test_only_what_was_made_shareable_is_shared(device):
    with device.alloc(8, shareable=True):
        for thing in (device.zeros(4, np.int8), device.alloc(0), device.create_event()):
            with pytest.raises(ValueError, match="shareable=True"):
                thing.share()


def test_an_event_orders_two_processes(device, stream, peer):
    buffer, event = device.alloc(4, shareable=True), device.create_event(shareable=True)
    peer(
        "(there := data.open(), done := ready.open()) and 0",
        data=buffer.share(),
        ready=event.share(),
    )
    with gate(stream):
        buffer.fill(5, stream=stream)
        stream.record(event)
        assert not peer("done.is_done")
        assert not event.share().open().is_done
    peer("done.synchronize()")
    assert peer("there.numpy().tolist()") == [5] * 4
    peer("there.close(), done.close()")


def test_another_process_s_record_says_nothing_of_this_stream(device, stream, peer):
    buffer, event = device.zeros(4, np.uint8), device.create_event(shareable=True)
    with gate(stream):
        buffer.fill(1, stream=stream)
        stream.record(event)
        peer(
            "art.Device(0).create_stream().record(ready.open()).synchronize()", ready=event.share()
        )
        event.synchronize()
        address = buffer.ptr
        buffer.close()
        assert device.alloc(4).ptr != address


@pytest.mark.parametrize("queued_on", [None, 0, 1])
def test_copies_between_devices(queued_on):
    if art.device_count() < 2:
        pytest.skip("needs two devices")
    source = art.Device(0).to_device(np.arange(6, dtype=np.int32))
    middle, back = art.Device(1).empty(6, np.int32), art.Device(0).empty(6, np.int32)
    stream = None if queued_on is None else art.Device(queued_on).create_stream()
    middle.copy_from(source, stream=stream)
    middle.copy_to(back, stream=stream)
    assert back.numpy().tolist() == middle.numpy().tolist() == list(range(6))


@pytest.mark.parametrize("host", ["pinned", "pageable", "strided"])
@pytest.mark.parametrize("queued", [False, True])
def test_a_batch_copies_in_every_direction(device, stream, host, queued):
    up, down = {
        "pinned": lambda: device.pinned((2, 3, 4), np.int32),
        "pageable": lambda: np.empty((2, 3, 4), np.int32),
        "strided": lambda: np.empty((2, 3, 8), np.int32)[..., ::2],
    }[host]()
    up[:] = np.arange(12).reshape(3, 4)
    pages, ones = device.zeros((4, 4), np.int32), device.full(4, 1, np.int32)
    pairs = [*((pages[2 - row], up[row]) for row in range(3)), (pages[3], ones), (down[0], ones)]
    device.copy_batch(pairs, stream=stream if queued else None)
    assert pages.numpy()[:, 0].tolist() == [8, 4, 0, 1]
    stream.synchronize()
    assert down[0].tolist() == [1] * 4


def test_a_batch_is_one_runtime_call_and_checks_everything_first(device, stream):
    pages, host = device.zeros((8, 4), np.uint8), device.pinned((8, 4), np.uint8)
    host[:] = 3
    pairs = [(pages[row], host[row]) for row in range(8)]
    with pytest.raises(ValueError, match=r"pairs\[8\]: .* differ in shape"):
        device.copy_batch([*pairs, (pages, host[0])], stream=stream)
    with pytest.raises(TypeError, match=r"pairs\[0\]: .* must be a Buffer"):
        device.copy_batch([(host, host)])
    assert not pages.numpy().any()
    with art.trace() as trace:
        device.copy_batch(pairs, stream=stream)
    copies = [(event.call, event.nbytes) for event in trace.events if event.kind == "copy"]
    assert copies == [("aclrtMemcpyBatchAsync", 32)]
    assert pages.numpy().all()


def test_bind_gives_foreign_code_a_context_and_puts_the_old_one_back(device):
    seen = []

    def foreign():
        device.bind()
        seen.append(acl.aclrtGetCurrentContext())
        own = acl.aclrtCreateContext(0)
        with device.bind():
            seen.append(acl.aclrtGetCurrentContext())
        seen.append(acl.aclrtGetCurrentContext() == own)
        acl.aclrtDestroyContext(own)

    thread = threading.Thread(target=foreign)
    thread.start()
    thread.join()
    assert seen == [seen[0], seen[0], True]


@pytest.mark.host_only
def test_the_worker_pool_example(run_python):
    path = Path(__file__).parents[2] / "examples/worker_pool.py"
    done = run_python(
        f"import subprocess, sys; sys.exit(subprocess.call([sys.executable, {str(path)!r}]))"
    )
    assert "4 workers served 16 requests from one 1 MiB buffer" in done.stdout
