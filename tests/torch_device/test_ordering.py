"""The test device's streams, and what the checker makes of them."""

import pytest
import torch

import ascendrt as art
from ascendrt.testing import gate

SOURCE = """
extern "C" __global__ __aicore__ void put(__gm__ float* x, float value) { *x = value; }
"""


@pytest.fixture(scope="module")
def put(ascend_device):
    return ascend_device.compile(SOURCE).kernel("put")


def finding():
    with pytest.raises(art.CheckError) as caught:
        torch.npu.synchronize()
    return caught.value


def test_pinned_copies_are_queued_and_do_not_block():
    source = torch.arange(4.0).pin_memory()
    target = torch.zeros(4, pin_memory=True)
    assert (source.is_pinned(), target[1:].is_pinned()) == (True, True)
    assert not torch.zeros(4).is_pinned()
    start, end = (torch.npu.Event(enable_timing=True) for _ in range(2))
    with gate(art.torch.current_stream()):
        start.record()
        x = source.npu(non_blocking=True)
        target.copy_(x, non_blocking=True)
        back = x.to("cpu", non_blocking=True)
        end.record()
        assert (end.query(), torch.npu.current_stream().query()) == (False, False)
        assert target.tolist() == [0] * 4
    end.synchronize()
    assert target.tolist() == back.tolist() == [0, 1, 2, 3]
    assert start.elapsed_time(end) >= 0


def test_an_operator_follows_the_kernel_before_it(put):
    x = torch.empty(1, device="npu")
    for value in range(20):
        put.launch(art.torch.current_stream(), 1, x, value)
        assert (x + 1).item() == value + 1


@pytest.mark.parametrize("ordered", [False, True])
def test_a_kernel_must_wait_for_torchs_read(put, stream, ordered):
    x = torch.ones(1).npu()
    y = x + 1
    y *= 2  # The host's wait for this operator's turn must not hide the race.
    if ordered:
        stream.wait(art.torch.current_stream())
    put.launch(stream, 1, x, 5)
    if not ordered:
        error = finding()
        assert error.kind == "race"
        assert f"reads, queued at {__file__}:" in str(error).partition("torch's add")[2]
    torch.npu.synchronize()
    assert (x.item(), y.item()) == (5, 4)


def test_an_event_orders_two_streams():
    x, side = torch.ones(4, device="npu"), torch.npu.Stream()
    side.wait_event(torch.npu.current_stream().record_event())
    with side:
        x += 1
    x.record_stream(side)
    side.record_event().wait()
    assert x.tolist() == [2] * 4


@pytest.mark.parametrize("overlap", [False, True])
def test_only_the_bytes_of_a_view_count(overlap):
    x = torch.zeros(8, 8).npu()
    x[:, ::2].add_(1)
    with torch.npu.Stream():
        x.T[1 + overlap].add_(2)
    if overlap:
        assert finding().kind == "race"
    torch.npu.synchronize()
    assert x.sum().item() == 32 + 16


def test_reading_an_empty_tensor_is_found_but_gathering_its_written_rows_is_clean():
    cache, rows = torch.empty(8, 4, device="npu"), torch.tensor([1, 5], device="npu")
    cache[2] = 1
    assert cache[rows - rows + 2].sum().item() == 8
    cache.sum()
    assert finding().kind == "uninitialized"


@pytest.mark.ascend_ignore("bad-pointer", "uninitialized")
def test_a_fault_is_left_for_the_programs_own_wait(put):
    put.launch(art.torch.current_stream(), 1, None, 1)
    x = torch.ones(2, device="npu") + 1
    with pytest.raises(art.KernelError, match="put"):
        x.cpu()


def test_an_operator_is_not_captured():
    x, stream = torch.ones(2, device="npu"), art.torch.current_stream()
    with pytest.raises(art.NotSupportedError, match="cannot be captured"), stream.capture():
        x.add_(1)
