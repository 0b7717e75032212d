import contextlib
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ascendrt as art
from ascendrt import acl
from ascendrt.testing import gate


def on_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_events_order_and_time(device, stream, other, kernels):
    counter, event = device.zeros(1, np.int32), device.create_event()
    assert event.is_done
    start = stream.record()
    with gate(stream):
        kernels.add.launch(stream, 1, counter, 1)
        assert stream.record(event) is event
        other.wait(event)
        kernels.add.launch(other, 1, counter, 1)
        with pytest.raises(art.DeviceTimeoutError):
            other.synchronize(0.02)
    assert start.elapsed_ms(event) == -event.elapsed_ms(start) > 0
    assert counter.numpy()[0] == 2
    with pytest.raises(art.AscendError, match="must both be recorded"):
        start.elapsed_ms(device.create_event())
    with pytest.raises(TypeError, match="Event or a Stream"):
        stream.wait(event.handle)
    with pytest.raises(ValueError, match="device 1"):
        stream.record(art.Device(1).create_event())


def test_any_thread_works_and_keeps_its_context(binary):
    device = art.Device(1)
    held = [device.create_stream(), device.zeros(4, np.int32), device.load(binary).kernel("add")]

    def work(at):
        stream, buffer, add = held
        buffer[at].copy_from(np.int32(at), stream=stream)
        add.launch(stream, 1, buffer[at], 10)
        stream.synchronize()
        return acl.aclrtGetDevice()

    assert [on_new_thread(lambda at=at: work(at)) for at in range(4)] == [1] * 4

    def drop():
        acl.aclrtSetDevice(0)
        assert held[1].numpy().tolist() == [10, 11, 12, 13]
        held.clear()
        current = acl.aclrtGetDevice()
        acl.aclrtResetDevice(0)
        return current

    art.Device(0)
    assert on_new_thread(drop) == 0
    with pytest.raises(art.AscendError) as caught:
        on_new_thread(acl.aclrtGetDevice)
    assert caught.value.code == 107002


def test_streams_run_out_and_come_back(device):
    streams = []
    with pytest.raises(art.AscendError) as caught:
        while True:
            streams.append(device.create_stream())
    assert caught.value.code == 207008
    assert not isinstance(caught.value, MemoryError)
    streams.pop().close()
    streams[:] = [device.create_stream()]
    buffer = device.alloc(8)
    for _ in range(10_000):
        buffer.fill(1, stream=device.create_stream())
    assert buffer.numpy().all()


def test_callbacks_beside_a_busy_thread(device, stream, kernels):
    stop, ran, held = threading.Event(), [], [device.alloc(64)]
    gone = weakref.ref(held[0])

    def churn():
        counter, count = device.zeros(1, np.int32), 0
        while not stop.is_set():
            with device.create_stream() as own:
                kernels.add.launch(own, 1, counter, 1)
                device.alloc(4096, stream=own).fill(1, stream=device.create_stream())
            count += 1
        return counter.numpy()[0] == count

    def fail():
        raise KeyError("mine")

    with ThreadPoolExecutor(1) as pool, contextlib.ExitStack() as stack:
        stack.callback(stop.set)
        churning = pool.submit(churn)
        special = {3000: fail, 5000: held.clear, 7000: stream.synchronize}
        for at in range(10_000):
            stream.call(special.get(at) or (lambda at=at: ran.append(at)))
        with pytest.raises(KeyError, match="mine"):
            stream.synchronize()
        with pytest.raises(art.AscendError, match="may not allocate, submit or wait"):
            stream.synchronize()
    assert churning.result()
    assert ran == [at for at in range(10_000) if at not in special]
    assert gone() is None


def test_a_callback_may_not_allocate_submit_or_wait(device, stream, other, kernels):
    buffer = device.alloc(64)
    device.alloc(64)  # so that a cached block is at hand
    for forbidden in (
        lambda: device.alloc(64),
        lambda: device.pinned(1, "u1"),
        lambda: kernels.a.launch(other, 1),
        buffer.numpy,
        device.synchronize,
        device.create_stream,
    ):
        stream.call(forbidden)
        with pytest.raises(art.AscendError, match="may not"):
            stream.synchronize()


class TorchStream:
    """Holds work back until its handle is read, as torch_npu's task queue does."""

    def __init__(self, handle):
        self.handle, self.deferred = handle, []

    @property
    def npu_stream(self):
        while self.deferred:
            self.deferred.pop(0)()
        return self.handle


def test_a_borrowed_stream_is_flushed_kept_alive_and_never_destroyed(device, kernels):
    def work():
        context = acl.aclrtCreateContext(0)
        handle = acl.aclrtCreateStream()
        lender = TorchStream(handle)
        stream, alive = device.borrow_stream(lender), weakref.ref(lender)
        deferred, source, seen = lender.deferred, device.alloc(1), device.alloc(100)
        del lender
        for at in range(100):
            deferred.append(lambda at=at: acl.aclrtMemsetAsync(source.ptr, 1, at, 1, handle))
            kernels.copy.launch(stream, 1, seen[at], source, 1)
        on_new_thread(lambda: kernels.a.launch(stream, 1))  # needs the remembered context
        assert seen.numpy().tolist() == list(range(100))
        assert acl.aclrtGetCurrentContext() == context
        stream.close()
        assert alive() is None
        acl.aclrtDestroyStream(handle)
        acl.aclrtDestroyContext(context)

    on_new_thread(work)


def test_borrowing_one_handle_twice_shares_its_faults(device, stream, kernels):
    kernels.bad.launch(device.borrow_stream(stream.handle), 1, None)
    with pytest.raises(art.KernelError, match="last good wait: bad"):
        stream.synchronize()
    with pytest.raises(TypeError, match="npu_stream"):
        device.borrow_stream("stream")
    with pytest.raises(art.AscendError, match="borrowing"):
        device.borrow_stream(0x1234)
