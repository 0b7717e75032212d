"""The collector frees cycles that pass through the core, but never while work still needs them."""

import gc
import threading
import weakref

import numpy as np
import pytest

import ascendrt as art
from ascendrt import acl
from ascendrt.testing import gate


class Model:
    """It owns a graph whose callback is one of its methods."""

    def __init__(self, device, stream, log):
        self.log, self.weights = log, device.empty(1 << 10, np.uint8)
        with stream.capture() as self.graph:
            self.weights.fill(0, stream=stream)
            stream.call(self.done)

    def done(self):
        self.log.append(self.weights.nbytes)

    def use(self, stream):
        self.graph.launch(stream)


class Tensor:
    """It is the owner of its own borrowed buffer."""

    def __init__(self, device, stream, log):
        self.raw = device.alloc(64)
        self.whole = device.borrow_buffer(self.raw.ptr, 64, np.uint8, owner=self)
        self.part = self.whole[8:]

    def use(self, stream):
        self.part.fill(1, stream=stream)


class CapturedTensor(Tensor):
    def __init__(self, device, stream, log):
        super().__init__(device, stream, log)
        with stream.capture() as self.graph:
            super().use(stream)

    def use(self, stream):
        self.graph.launch(stream)


KINDS = [Model, Tensor, CapturedTensor]


@pytest.mark.parametrize("kind", KINDS)
def test_a_cycle_is_freed_once_its_work_is_done(device, stream, kind):
    log = []
    owner = kind(device, stream, log)
    alive = weakref.ref(owner)
    gc.collect()
    with gate(stream):
        owner.use(stream)
        del owner
        gc.collect()
        assert vars(alive())
    stream.synchronize()
    assert log == ([1 << 10] if kind is Model else [])
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    ("kind", "part"), [(Model, "graph"), (Tensor, "part"), (CapturedTensor, "graph")]
)
def test_any_wrapper_that_is_still_reachable_keeps_the_owner(device, stream, kind, part):
    owner = kind(device, stream, [])
    alive, kept = weakref.ref(owner), getattr(owner, part)
    del owner
    gc.collect()
    assert getattr(alive(), part) is kept
    kept.close()
    del kept
    gc.collect()
    assert alive() is None


def test_an_exported_tensor_keeps_the_owner(device, stream):
    owner = Tensor(device, stream, [])
    alive, capsule = weakref.ref(owner), owner.part.__dlpack__()
    del owner
    gc.collect()
    assert alive().raw.nbytes == 64
    del capsule
    gc.collect()
    assert alive() is None


def test_a_buffer_that_is_used_and_dropped_during_a_collection_keeps_its_owner(device, stream):
    class Garbage:
        def __del__(self):
            buffers.pop().fill(1, stream=stream)

    raw = device.alloc(8)
    alive, buffers = weakref.ref(raw), [device.borrow_buffer(raw.ptr, 8, np.uint8, owner=raw)]
    with gate(stream):
        garbage = Garbage()
        garbage.cycle = garbage
        del raw, garbage
        gc.collect()
        assert not buffers
        assert alive() is not None
    stream.synchronize()
    assert alive() is None


def test_a_lender_that_holds_its_borrowed_stream_is_freed(device):
    class Lender:
        def __init__(self):
            self.npu_stream = handle
            self.stream = device.borrow_stream(self)

    handle = acl.aclrtCreateStream()
    alive = weakref.ref(Lender())
    gc.collect()
    assert alive() is None
    acl.aclrtDestroyStream(handle)


def test_an_exception_that_refers_to_its_stream_is_freed_and_still_reported(device):
    class Request:
        def __init__(self):
            self.stream = device.create_stream()
            self.stream.call(self.done)
            self.stream.record().synchronize()

        def done(self):
            raise KeyError("lost")

    kept, alive = Request(), weakref.ref(Request())
    with pytest.warns(RuntimeWarning, match="a callback raised KeyError: 'lost'"):
        gc.collect()
    assert alive() is None
    with pytest.raises(KeyError, match="lost"):
        kept.stream.synchronize()
    with pytest.raises(art.AscendError, match="a callback raised KeyError: 'lost'"):
        device.synchronize()


class Pooled:
    """Its methods supply the blocks of its own context."""

    def __init__(self, device, stream, log):
        self.device, self.log = device, log
        self.context = art.OpContext(device, stream, allocate=self.take, free=self.give)

    def take(self, nbytes):
        return self.device.alloc(nbytes)

    def give(self, memory):
        self.log.append(memory.nbytes)


def test_a_context_in_a_cycle_gives_its_blocks_back_after_their_work(device, stream):
    log, target = [], device.empty(32, np.uint8)
    owner = Pooled(device, stream, log)
    with gate(stream):
        target.copy_from(owner.context.stage_tiling(bytes(range(32))), stream=stream)
        del owner
        gc.collect()
        assert log == []
    stream.synchronize()
    assert (log, target.numpy().tolist()) == ([3 << 20], list(range(32)))
    gc.collect()
    assert not any(type(one) is Pooled for one in gc.get_objects())


def test_cycles_do_not_use_up_the_streams(device, stream):
    gc.disable()
    try:
        for _ in range(2100):
            Model(device, stream, [])
        for _ in range(2100):
            cycle = [device.create_stream()]
            cycle.append(cycle)
    finally:
        gc.enable()
    assert cycle[0].is_done


def test_collections_while_other_threads_replay(device):
    def work(log):
        with device.create_stream() as stream:
            for _ in range(40):
                Model(device, stream, log).use(stream)

    logs = [[], []]
    threads = [threading.Thread(target=work, args=(log,)) for log in logs]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        gc.collect()
    assert logs == [[1 << 10] * 40] * 2
