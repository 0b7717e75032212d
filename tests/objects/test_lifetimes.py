import threading
import weakref

import numpy as np
import pytest
from support import standin

import ascendrt as art
from ascendrt.testing import gate

SIZE = 3 << 20


@pytest.fixture
def pool(device):
    """An allocator with nothing cached, so that it is known which block is reused."""
    with art.CachingAllocator(device) as made:
        yield made


def test_a_dropped_buffer_keeps_its_memory_for_another_stream(pool, stream, other):
    x, y = pool.alloc(SIZE, stream=stream), pool.alloc(SIZE)
    address = x.ptr
    x.fill(1, stream=stream)
    other.wait(stream)
    with gate(other):
        y.copy_from(x, stream=other)
        del x
        second = pool.alloc(SIZE, stream=stream)
        second.fill(2, stream=stream)
        stream.synchronize()
    assert (y.numpy() == 1).all()
    assert pool.alloc(SIZE).ptr == address


@pytest.mark.parametrize("with_stream", [True, False])
def test_a_reused_block_inherits_pending_work(pool, stream, other, with_stream):
    x = pool.alloc(SIZE, stream=stream)
    address = x.ptr
    with gate(stream) as held:
        x.fill(1, stream=stream)
        del x
        y = pool.alloc(SIZE, stream=stream)
        assert y.ptr == address
        opener = threading.Timer(0.05, held.open)
        opener.start()
        y.fill(2, stream=other if with_stream else None)
        other.synchronize()
        assert held.is_open
        opener.join()
    assert (y.numpy() == 2).all()


def test_an_allocation_without_a_stream_takes_only_idle_memory(pool, stream):
    x = pool.alloc(SIZE)
    address = x.ptr
    with gate(stream):
        x.fill(1, stream=stream)
        del x
        assert pool.alloc(SIZE).ptr != address


def test_record_stream_counts_as_a_use(device, stream, kernels):
    counter = device.zeros(1, np.int32)
    with gate(stream) as held:
        kernels.add.launch(stream, 1, counter.ptr, 5)
        counter.record_stream(stream)
        threading.Timer(0.05, held.open).start()
        assert counter.numpy()[0] == 5


def test_pinned_copies_are_queued_and_pageable_ones_wait(device, stream):
    buffer, pinned = device.full(64, 7, np.int32), device.pinned((2, 64), np.int32)
    pinned[:] = 0
    pageable = np.zeros(64, np.int32)
    with gate(stream) as held:
        buffer.copy_to(pinned[1], stream=stream)
        assert not pinned.any()
        threading.Timer(0.05, held.open).start()
        buffer.copy_to(pageable, stream=stream)
        assert held.is_open
        assert (pageable == 7).all()
    assert pinned.sum(axis=1).tolist() == [0, 7 * 64]


def test_dropped_pinned_memory_lasts_until_its_copy_has_run(device, stream):
    source, target = device.pinned(1000, np.int32), device.zeros(1000, np.int32)
    source[:] = 3
    with gate(stream):
        target.copy_from(source, stream=stream)
        del source
        device.pinned(1000, np.int32)[:] = 4
    assert (target.numpy() == 3).all()


def test_the_owner_of_borrowed_memory_outlives_queued_work(device, stream):
    owner = device.zeros(8, np.int32)
    borrowed, alive = device.borrow_buffer(owner.ptr, 8, np.int32, owner=owner), weakref.ref(owner)
    with gate(stream):
        borrowed.fill(1, stream=stream)
        del owner, borrowed
        assert alive() is not None
    stream.synchronize()
    assert alive() is None


def test_a_closed_module_and_a_dropped_stream_finish_their_work(device, binary):
    stream, module, counter = device.create_stream(), device.load(binary), device.zeros(1, "i4")
    with gate(stream):
        module.kernel("add").launch(stream, 1, counter, 2)
        module.close()
        del stream
    assert counter.numpy()[0] == 2


def test_a_use_on_each_of_many_streams_is_waited_for(device):
    buffer, streams = device.zeros(40, np.int32), [device.create_stream() for _ in range(40)]
    with gate(streams[-1]) as held:
        for at, stream in enumerate(streams):
            buffer[at].fill(at, stream=stream)
        threading.Timer(0.05, held.open).start()
        assert buffer.numpy().tolist() == list(range(40))


def test_closing_during_another_threads_blocked_launch(device, kernels):
    stream, counter = device.create_stream(), device.zeros(1, np.int32)
    view, launched, filled = counter[:], [], threading.Event()

    def launch_until_closed():
        with pytest.raises(ValueError, match="closed"):
            while True:
                kernels.add.launch(stream, 1, counter, 1)
                launched.append(1)
                if len(launched) == (2046 if art.backend() == "host" else 2039):
                    filled.set()

    with gate(stream):
        thread = threading.Thread(target=launch_until_closed)
        thread.start()
        assert filled.wait(30)
        counter.close()
        assert len(launched) <= 2047  # a full queue blocks
    thread.join()
    assert view.numpy()[0] == len(launched)


def test_a_million_fills_keep_memory_and_events_flat(run_python, tmp_path):

    run_python(
        """
        import ascendrt as art
        from support.process import peak_resident_kib
        from support.standin import Control

        control, device = Control(), art.Device(0)
        stream, buffer = device.create_stream(), device.empty(64, "i4")

        def fill(count, wait_every):
            for at in range(count):
                buffer.fill(at if at % 4 == 0 else 0, stream=stream)
                if at % wait_every == wait_every - 1:
                    stream.synchronize()
            return peak_resident_kib()

        warm = fill(200_000, 1 << 30)
        fill(600_000, 1 << 30)
        assert fill(200_000, 100) - warm < 8 << 10
        assert control.count("aclrtCreateEventExWithFlag") - control.count("aclrtDestroyEvent") < 20
        assert not buffer.numpy().any()
        """,
        env=standin.install(tmp_path).env,
    )
