import copy

import numpy as np
import pytest

import ascendrt as art
from ascendrt.testing import gate


@pytest.fixture
def dev():
    with art.DevContext(workspace=4096, timeout=30, guard_bytes=512) as made:
        yield made


def test_defaults(device):
    with art.DevContext() as dev:
        assert (dev.device, dev.timeout, dev.buffers) == (device, 1.0, (dev.workspace,))
        assert dev.workspace.nbytes == 64 << 20
        assert (dev.workspace.numpy() == 0xAA).all()
        assert dev.dump() == " ".join(["aaaa"] * 32)
        assert repr(dev) == "<DevContext on device 0: 1 buffer(s)>"


def test_fills_and_dumps(dev):
    assert dev.dump(dev.full(64, 15, np.uint8)) == " ".join(["0f0f"] * 32)
    ones = dev.full((2, 1), 1, np.int32)
    assert ones.ptr % 64 == 0
    assert dev.dump() == "0001 0000 0001 0000"
    assert dev.read(ones).tolist() == [[1], [1]]
    assert dev.read(dev.full(4, 1, np.uint8), np.int32).tolist() == [0x01010101]
    assert dev.dump(dev.to_device(np.uint8([1, 2, 3]))) == "0201 03"
    assert dev.dump(dev.full((), 1.0, np.float16)) == "3c00"
    assert dev.dump(dev.full((0, 3), 0, np.int8)) == ""
    assert dev.dump(dev.workspace, 4) == "aaaa aaaa"


def test_no_workspace():
    with art.DevContext(workspace=0) as dev:
        assert dev.dump() == ""


def test_bad_input(dev):
    for call, error in [
        (lambda: dev.full((2**40, 2**40), 0, np.int32), OverflowError),
        (lambda: dev.full(2**50, 0, np.int32), art.OutOfMemoryError),
        (lambda: dev.full(-1, 0, np.int32), ValueError),
        (lambda: dev.full(1, 256, np.uint8), OverflowError),
        (lambda: dev.dump(b"x"), TypeError),
        (lambda: dev.tensor_list([np.zeros(1)]), TypeError),
        (lambda: dev.track(art.Device(1).alloc(1)), ValueError),
        (lambda: dev.check_written(dev.workspace[1:]), ValueError),
        (lambda: copy.copy(dev), TypeError),
        (lambda: art.DevContext(timeout=0), ValueError),
        (lambda: art.DevContext(timeout="1"), TypeError),
        (lambda: art.DevContext(workspace=-1), ValueError),
        (lambda: art.DevContext(workspace=2**50), art.OutOfMemoryError),
    ]:
        with pytest.raises(error):
            call()
    assert dev.buffers == (dev.workspace,)


def test_tensor_lists(dev, kernels):
    one = dev.full((2, 3), -1, np.int32)
    assert dev.read(dev.tensor_list([one])).tolist() == [32, 2, 2, 3, one.ptr]
    tensors = [one, dev.full(5, -1, np.int32), dev.device.empty((1, 2, 2), np.int32)]
    kernels.kernel("number_tensors").launch(dev.stream, 1, dev.tensor_list(tensors), 3)
    assert [set(dev.read(tensor).flat) for tensor in tensors] == [{0}, {1}, {2}]


@pytest.mark.parametrize(("first", "last", "text"), [(0, 11, "after"), (-1, 10, "before")])
def test_guards_catch_a_stray_write(dev, kernels, first, last, text):
    out = dev.full(10, -1, np.int32)
    for finish in (dev.synchronize, dev.close):
        kernels.kernel("put").launch(dev.stream, 1, out, first, last)
        with pytest.raises(art.CheckError, match=f"4 guard byte.* {text} the int32") as caught:
            finish()
        assert caught.value.kind == "out-of-bounds"


def test_unwritten_output_is_found(dev, kernels):
    out = dev.full((2, 5), -1, np.int32)
    kernels.kernel("put").launch(dev.stream, 1, out, 0, 7)
    with pytest.raises(art.CheckError, match=r"3 of the 10 elements .* first at \[1, 2\]"):
        dev.check_written(out)
    kernels.kernel("put").launch(dev.stream, 1, out, 7, 10)
    dev.check_written(out)


def test_each_buffer_is_freed_once_and_others_are_left_alone(device):
    mine = device.full(4, 7, np.int32)
    before = device.allocator.stats().blocks
    dev = art.DevContext(workspace=64)
    kept = [dev.full(4, 0, np.int8), dev.track(dev.track(device.alloc(4))), dev.full(1, 0, "f2")]
    assert dev.buffers[1:] == tuple(kept)
    kept[0].close()
    dev.close()
    dev.close()
    assert device.allocator.stats().blocks == before
    assert (mine.numpy() == 7).all()
    for use in (kept[1].numpy, dev.dump, lambda: dev.stream, lambda: dev.full(1, 0, np.int8)):
        with pytest.raises(ValueError, match="closed"):
            use()


def test_close_raises_a_fault(dev, kernels):
    kernels.kernel("fault").launch(dev.stream, 1, dev.workspace)
    with pytest.raises(art.KernelError, match="fault"):
        dev.close()
    assert repr(dev) == "<DevContext closed>"


def test_every_wait_is_limited_and_memory_outlives_a_timeout(dev, device, kernels):
    out = dev.full(4, -1, np.int32)
    address, descriptor = out.ptr, dev.tensor_list([out])
    dev.timeout = 0.02
    with gate(dev.stream):
        kernels.kernel("number_tensors").launch(dev.stream, 1, descriptor, 1)
        for wait in (dev.stream.synchronize, descriptor.numpy, dev.dump, dev.close):
            with pytest.raises(art.DeviceTimeoutError, match="20 ms"):
                wait()
        fresh = [device.alloc(1040) for _ in range(50)]
        assert not any(one.ptr <= address < one.ptr + one.nbytes for one in fresh)
    device.synchronize(30)


def test_hanging_kernels_are_stopped_on_its_stream_alone(device, stream, kernels):
    stop, spin = device.zeros(1, np.int32), kernels.kernel("spin")
    plain, graphed = (art.DevContext(workspace=0, timeout=0.01) for _ in range(2))
    context = art.OpContext(device, graphed.stream, launch_mode="graph")
    operation = art.Operation(context, spin, lambda stop: art.Tiling(1))
    operation.setup(stop)
    spin.launch(stream, 1, stop)
    try:
        spin.launch(plain.stream, 1, stop)
        operation.execute(stop)
        for dev in (plain, graphed):
            dev.timeout = 60
            with pytest.raises(art.KernelError) as caught:
                dev.close()
            assert caught.value.code == 507034
        assert not stream.is_done
    finally:
        device.borrow_buffer(stop.ptr, 1, np.int32).fill(1)  # does not wait for the kernel
