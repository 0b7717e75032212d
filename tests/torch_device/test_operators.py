"""Tensors on the test device behave as they do on the CPU."""

import copy
import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import ascendrt as art

DTYPES = [
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64, torch.uint16),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64),
    torch.float8_e4m3fn,
]
EXPRESSIONS = {
    "scalars": lambda x: (x * 2 + 1) % 5,
    "views": lambda x: x.T[1:, ::2].unsqueeze(0).expand(2, -1, -1) + 0,
    "reductions": lambda x: torch.stack([x.sum(), x.amax(), x.std(), x.norm()]),
    "matmul": lambda x: x @ x.T,
    "two results": lambda x: torch.sort(-x, dim=1),
    "mask": lambda x: x[x > 4],
    "host indices": lambda x: x[torch.tensor([2, 0])],
    "conjugate": lambda x: torch.complex(x, x).conj() * 2,
    "bits": lambda x: x.view(torch.int16),
    "empty": lambda x: torch.cat([x[:0], x.new_empty(0, 4)]),
    "out": lambda x: torch.add(x, 1, out=x.new_empty(0)),
    "grown": lambda x: x.clone().resize_(40)[:12],
    "channels last": lambda x: x.view(1, 3, 2, 2).contiguous(memory_format=torch.channels_last) + 1,
    "factories": lambda x: torch.eye(3, device=x.device) * torch.arange(3, device=x.device),
    "deep copy": copy.deepcopy,
}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_goes_there_and_back(dtype):
    values = torch.arange(6).reshape(2, 3).to(dtype)
    there = values.npu()
    assert (there.device, there.dtype, there.is_npu) == (torch.device("npu:0"), dtype, True)
    assert there.T.cpu().tolist() == values.T.tolist()
    assert torch.arange(6).npu().to(dtype).tolist() == values.flatten().tolist()


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_an_expression_gives_the_cpus_result(name):
    x = torch.arange(12.0).reshape(3, 4)
    got, expected = EXPRESSIONS[name](x.npu()), EXPRESSIONS[name](x)
    assert got[0].is_npu if isinstance(got, tuple) else got.is_npu
    torch.testing.assert_close(got, expected, check_device=False, check_stride=True)


def test_views_alias_each_other_and_the_buffer():
    x = torch.zeros(3, 4, device="npu")
    x[1].add_(1)
    x.T[2] = 5
    art.from_dlpack(x[2]).fill(7, stream=art.torch.current_stream())
    assert x.tolist() == [[0, 0, 5, 0], [1, 1, 5, 1], [7, 7, 7, 7]]
    with pytest.raises(RuntimeError, match="refer to a single memory location"):
        x.view(-1)[1:].add_(x.view(-1)[:-1])


def test_a_buffer_becomes_a_tensor(device):
    assert (torch.from_dlpack(device.full(3, 2, np.int32)) + 1).tolist() == [3, 3, 3]


def test_a_training_step_gives_the_cpus_gradients():
    nn = torch.nn
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(8, 2))
    twin, x = copy.deepcopy(model).npu(), torch.linspace(-1, 1, 48).view(3, 1, 4, 4)
    model(x).square().sum().backward()
    side = torch.npu.Stream()
    with torch.npu.stream(side):
        twin(x.npu()).square().sum().backward()
    side.synchronize()
    got, expected = ([p.grad for p in net.parameters()] for net in (twin, model))
    torch.testing.assert_close(got, expected, check_device=False)


def test_a_seed_repeats_random_numbers():
    def draw():
        torch.manual_seed(3)
        return torch.randn(4, device="npu").tolist()

    assert draw() == draw() != torch.randn(4, device="npu").tolist()


def test_a_saved_tensor_loads_onto_its_device():
    torch.save(torch.arange(3, device="npu:1"), file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()))
    assert (loaded.device.index, loaded.tolist()) == (1, [0, 1, 2])


def test_devices_do_not_mix():
    x = torch.ones(2, 2, device="npu")
    with torch.npu.device(1):
        other = torch.ones(2, 2, device="npu")
    assert (other.device.index, torch.npu.current_device()) == (1, 0)
    for stranger in (other, torch.ones(2, 2)):
        with pytest.raises(RuntimeError, match="same device"):
            x @ stranger
    assert (x + other.to(x.device) + torch.tensor(1.0)).sum().item() == 12


def test_each_thread_has_its_own_current_stream():
    def work():
        return torch.npu.current_stream(), torch.ones(2).npu().sum().item()

    with torch.npu.Stream() as side, ThreadPoolExecutor(1) as pool:
        assert pool.submit(work).result() == (torch.npu.default_stream(), 2)
        assert art.torch.current_stream().handle == side.npu_stream


def test_memory_is_the_allocators(device):
    before = torch.npu.memory_allocated()
    torch.npu.reset_peak_memory_stats()
    x = torch.empty(1 << 20, dtype=torch.uint8, device="npu")[5:]
    assert torch.npu.memory_allocated() == device.allocator.stats().allocated >= before + (1 << 20)
    del x
    assert torch.npu.memory_allocated() == before <= torch.npu.max_memory_allocated() - (1 << 20)
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(1 << 40, dtype=torch.uint8, device="npu")
