"""Real tensors, on "npu" and on the CPU, wherever ascendrt takes a buffer or an array."""

import threading
import weakref

import ml_dtypes
import numpy as np
import pytest
import torch

import ascendrt as art
from ascendrt import acl, tune
from ascendrt.testing import gate

pytestmark = pytest.mark.usefixtures("npu_backend")

DTYPES = {
    torch.bool: np.bool_,
    torch.uint8: np.uint8,
    torch.int16: np.int16,
    torch.uint32: np.uint32,
    torch.int64: np.int64,
    torch.float16: np.float16,
    torch.bfloat16: ml_dtypes.bfloat16,
    torch.float32: np.float32,
    torch.complex64: np.complex64,
    torch.float8_e4m3fn: ml_dtypes.float8_e4m3fn,
    torch.float8_e5m2: ml_dtypes.float8_e5m2,
}


class WithoutTable(torch.Tensor):
    """A tensor as releases before the C exchange table have it."""

    __dlpack_c_exchange_api__ = None


def strided(tensor, shape, strides, offset):
    """The backend has no operators, but the CPU's `as_strided` touches no memory."""
    keys = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
    return torch.ops.aten.as_strided.default.redispatch(keys, tensor, shape, strides, offset)


def parameter_without_table(tensor):
    return torch.Tensor._make_subclass(WithoutTable, tensor, True)


@pytest.fixture
def on_npu(device):
    return lambda values: torch.from_dlpack(device.to_device(values))


@pytest.mark.parametrize(
    "kind", [lambda tensor: tensor, torch.nn.Parameter, parameter_without_table]
)
def test_npu_tensors_go_wherever_a_buffer_does(device, stream, kernels, on_npu, kind):
    x = kind(strided(on_npu(np.arange(12, dtype="f4")), (2, 4), (4, 1), 3))
    y = kind(on_npu(np.ones((2, 4), "f4")))
    assert (x.device.type, x.storage_offset()) == ("npu", 3)
    expected = 1 + 2 * np.arange(3, 11, dtype="f4").reshape(2, 4)
    kernels.axpy.launch(stream, 2, x, y, 2.0, 8)
    copy = device.zeros((2, 4), "f4")
    copy.copy_from(y, stream=stream)
    for buffer in (copy, art.from_dlpack(y), device.to_device(y)):
        np.testing.assert_array_equal(buffer.numpy(), expected, strict=True)
    copy.copy_to(x)
    assert art.from_dlpack(x).ptr == x.data_ptr()
    np.testing.assert_array_equal(art.from_dlpack(x).numpy(), expected)


def test_an_operation_takes_tensors(device, stream, kernels, on_npu):
    x, y = on_npu(np.ones(8, "f4")), torch.nn.Parameter(on_npu(np.zeros(8, "f4")))
    with art.OpContext(device, stream) as context:
        operation = art.Operation(context, kernels.axpy, lambda x, *_: art.Tiling(x.size // 4))
        operation.setup(x, y, 3.0, 8)
        operation.execute(x, y, 3.0, 8)
        operation.execute(x, y, 3.0, 8)
        assert art.from_dlpack(y).numpy().tolist() == [6] * 8
        with pytest.raises(ValueError, match="argument 0 is unlike"):
            operation.execute(on_npu(np.ones(4, "f4")), y, 3.0, 8)


def test_a_bfloat16_pointer_takes_only_bfloat16(device, stream, load_kernels, on_npu):
    source = 'extern "C" __global__ __aicore__ void first(__gm__ bfloat16_t* x) { x[0] = x[1]; }'
    module = load_kernels(f'#include "kernel_operator.h"\n{source}')
    for kernel in (module.kernel("first"), module.kernel("first", [art.PTR[torch.bfloat16]])):
        tensor = on_npu(torch.tensor([1, 2.5], dtype=torch.bfloat16))
        kernel.launch(stream, 1, tensor)
        assert art.from_dlpack(tensor)[0].item() == 2.5
        with pytest.raises(TypeError, match="'x' points to .*bfloat16.*was given float16"):
            kernel.launch(stream, 1, on_npu(np.ones(2, "f2")))


def test_a_dropped_tensor_lives_until_its_kernels_have_run(device, stream, kernels):
    counter = device.zeros(1, "i4")
    tensor = torch.from_dlpack(counter)
    alive = weakref.ref(tensor)
    with gate(stream):
        for _ in range(3):
            kernels.add.launch(stream, 1, tensor, 7)
        del tensor
        assert alive() is not None
    stream.synchronize()
    assert (alive(), counter.item()) == (None, 21)


def test_a_graph_keeps_its_tensors(device, stream, kernels):
    counter = device.zeros(1, "i4")
    tensor = torch.from_dlpack(counter)
    alive = weakref.ref(tensor)
    kernels.add.launch(stream, 1, tensor, 1)
    with stream.capture() as graph:
        kernels.add.launch(stream, 1, tensor, 10)
    del tensor
    stream.synchronize()
    graph.launch(stream)
    assert (counter.item(), alive() is not None) == (11, True)
    graph.close()
    stream.synchronize()
    assert alive() is None


def test_a_buffer_keeps_its_memory_when_the_tensor_is_given_other_storage(device, on_npu):
    weight = torch.nn.Parameter(on_npu(np.full(8, 5, "f4")))
    buffer = art.from_dlpack(weight)
    weight.data = on_npu(np.zeros(8, "f4"))
    assert device.full(8, -1, "f4").ptr != buffer.ptr
    assert buffer.numpy().tolist() == [5] * 8


def test_a_call_without_a_stream_waits_for_a_launch_on_a_tensor(stream, kernels, on_npu):
    whole = on_npu(np.zeros(4, "i4"))
    with gate(stream) as held:
        kernels.add.launch(stream, 1, strided(whole, (1,), (1,), 2), 7)
        threading.Timer(0.05, held.open).start()
        assert art.from_dlpack(whole).numpy().tolist() == [0, 0, 7, 0]


def test_tensors_that_cannot_be_arguments_are_named(stream, kernels, on_npu):
    good = on_npu(np.zeros((2, 2), "f4"))
    for bad, error, words in [
        (torch.zeros(4), TypeError, "host memory"),
        (strided(good, (2, 2), (1, 2), 0), ValueError, "not dense"),
        (on_npu(np.zeros(4, "i4")), TypeError, "was given int32"),
        (torch.from_dlpack(art.Device(1).zeros(4, "f4")), ValueError, "on device 1"),
        (torch.zeros(4, device="meta"), TypeError, "without plain memory.*meta$"),
        (torch.zeros(4).to_sparse(), TypeError, "without plain memory"),
        (torch._efficientzerotensor(4), ValueError, "has no memory"),
    ]:
        with pytest.raises(error, match=f"'y'.*{words}"):
            kernels.axpy.launch(stream, 1, good, bad, 1.0, 4)


def test_one_element_cpu_tensors_are_numbers(device, stream, kernels, on_npu):
    x, y = device.full(4, 1, "f4"), device.zeros(4, "f4")
    kernels.axpy.launch(stream, 1, x, y, torch.tensor(0.5, requires_grad=True), torch.tensor(4))
    assert y.numpy().tolist() == [0.5] * 4
    for bad in (torch.ones(2), on_npu(np.float32(1))):
        with pytest.raises(TypeError, match="'a' is float32"):
            kernels.axpy.launch(stream, 1, x, y, bad, 4)
    with pytest.raises(TypeError, match="'n' is uint32.*0.5"):
        kernels.axpy.launch(stream, 1, x, y, 1.0, torch.tensor(0.5))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_cpu_tensors_of_each_type_come_back(device, dtype):
    values = (torch.arange(12).reshape(3, 4) % 5).to(dtype)
    expected = (np.arange(12).reshape(3, 4) % 5).astype(DTYPES[dtype])
    for tensor, wanted in [(values, expected), (values.T, expected.T), (values[1:], expected[1:])]:
        buffer = device.to_device(tensor)
        np.testing.assert_array_equal(buffer.numpy(), wanted, strict=True)
        other = device.zeros(tensor.shape, dtype)
        other.copy_from(tensor)
        back = torch.empty_strided(tensor.shape, tensor.stride(), dtype=dtype)
        other.copy_to(back)
        exported = torch.from_dlpack(other.__dlpack__(dl_device=(1, 0), max_version=(1, 0)))
        assert back.tolist() == exported.tolist() == tensor.tolist()
        assert torch.from_dlpack(buffer).dtype == exported.dtype == dtype
    assert device.pinned(2, dtype).dtype == device.alloc(16).view(dtype).dtype == DTYPES[dtype]


def test_cpu_parameters_and_odd_shapes(device, stream, kernels):
    weight = torch.nn.Parameter(torch.ones(2, 3, dtype=torch.bfloat16))
    with art.DevContext() as dev:
        assert dev.to_device(weight).numpy().tolist() == weight.tolist()
        assert dev.full(2, 3, torch.int16).numpy().tolist() == [3, 3]
    for tensor in (torch.tensor(2.5), torch.zeros(0, 3), torch.arange(3).expand(2, 3)):
        assert device.to_device(tensor).numpy().tolist() == tensor.tolist()
    out = device.zeros(2, torch.int32)
    kernels.copy.launch(stream, 1, out, art.inline(torch.arange(4, dtype=torch.int32)[1::2]), 8)
    assert out.numpy().tolist() == [1, 3]


def test_what_would_arrive_wrong_is_refused(device):
    conjugate = torch.tensor([1 + 2j, 3 + 4j]).conj()
    for lazy in (conjugate, conjugate.imag, conjugate.imag[0]):
        with pytest.raises(ValueError, match="resolve_conj"):
            device.to_device(lazy)
    with pytest.raises(TypeError, match="torch.qint8 is not supported"):
        device.empty(2, torch.qint8)


def test_a_tensor_over_pinned_memory_copies_asynchronously(device, stream):
    source, target = (torch.from_numpy(device.pinned(64, "i4")) for _ in range(2))
    source[:], target[:] = 3, 0
    buffer, alive = device.zeros(64, "i4"), weakref.ref(source)
    with gate(stream):
        buffer.copy_from(source, stream=stream)
        buffer.copy_to(target, stream=stream)
        del source
        assert alive() is not None
        assert not target.any()
    stream.synchronize()
    assert (alive(), target.tolist()) == (None, [3] * 64)


def test_torch_is_never_imported_unasked(run_python):
    run_python("""
        import sys, numpy as np, ascendrt as art
        buffer = art.Device(0).to_device(np.ones(2, "f4"))
        art.from_dlpack(buffer.__dlpack__()).view("bfloat16").fill(np.array(1))
        assert "torch" not in sys.modules
    """)


def test_contexts_and_arenas_take_tensors(device, stream, on_npu):
    tensor = on_npu(np.int16([1, 2]))
    with art.DevContext() as dev:
        assert dev.read(tensor, torch.int32).tolist() == [0x20001]
        assert dev.read(dev.tensor_list([tensor])).tolist() == [24, 1, 2, tensor.data_ptr()]
    with art.DeviceArena(device) as arena:
        (target,) = arena.arguments([4])
        for source in (tensor, torch.tensor([3, 0, 4], dtype=torch.int16)[::2]):
            arena.write(target, source)
            assert (
                target.view(torch.int16).numpy().tolist()
                == device.to_device(source).numpy().tolist()
            )
    block, freed = on_npu(np.zeros(4096, "u1")), []
    options = {"tiling_block_size": 4096, "allocate": lambda _: block, "free": freed.append}
    with art.OpContext(device, stream, **options) as context:
        assert context.stage_tiling(torch.ones(4, dtype=torch.uint8)).ptr == block.data_ptr()
        stream.synchronize()
        assert art.from_dlpack(block)[:5].numpy().tolist() == [1, 1, 1, 1, 0]
    assert [one is block for one in freed] == [True]


def test_a_signature_takes_torch_dtypes(device, stream, load_kernels):
    module = load_kernels(
        'extern "C" __global__ __aicore__ void k(__gm__ int* x, int n) { *x = n; }'
    )
    out = device.zeros(1, torch.int32)
    module.kernel("k", [art.PTR[torch.int32], torch.int32]).launch(stream, 1, out, -5)
    assert out.item() == -5


def test_the_raw_layer_takes_tensors_as_memory(device):
    on_device = torch.from_dlpack(device.zeros(6, np.int32))
    given, seen = torch.arange(1, 5, dtype=torch.int32), torch.empty(6, dtype=torch.int32)
    acl.aclrtMemcpy(strided(on_device, (4,), (1,), 2), 16, given, 16, acl.ACL_MEMCPY_HOST_TO_DEVICE)
    acl.aclrtMemcpy(seen, 24, on_device, 24, acl.ACL_MEMCPY_DEVICE_TO_HOST)
    assert seen.tolist() == [0, 0, 1, 2, 3, 4]
    with pytest.raises(ValueError, match="has 24 bytes, but the call needs 28"):
        acl.aclrtMemset(on_device, 28, 0, 28)
    with pytest.raises(ValueError, match="contiguous"):
        acl.aclrtMemcpy(seen[::2], 12, on_device, 12, acl.ACL_MEMCPY_DEVICE_TO_HOST)


def test_the_tuner_takes_a_torch_dtype():
    assert tune.output(4, torch.bfloat16).dtype == ml_dtypes.bfloat16
