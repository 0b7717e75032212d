import contextlib
import ctypes
import threading
import weakref
from functools import partial
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

import ascendrt as art
from ascendrt.testing import gate

Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, Deleter)(
    ("PyCapsule_New", ctypes.pythonapi)
)
is_named = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
NAME = b"dltensor"


class Managed(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("type", ctypes.c_uint8 * 4),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
        ("manager", ctypes.c_void_p),
        ("deleter", Deleter),
    )


class Tensor:
    """Another library's int32 tensor, with the protocol as torch_npu has it."""

    def __init__(self, buffer, shape, strides=None, device_type=12, offset=0):
        self.buffer, self.deleted = buffer, (deleted := [])
        extents = ctypes.c_int64 * len(shape)
        self.managed = Managed(
            buffer.ptr,
            (device_type, 0),
            len(shape),
            (0, 32, 1, 0),
            extents(*shape),
            strides and extents(*strides),
            offset,
            None,
            Deleter(deleted.append),
        )
        self.destructor = Deleter(lambda it: is_named(it, NAME) and deleted.append(it))

    def __dlpack__(self):
        return new_capsule(ctypes.addressof(self.managed), NAME, self.destructor)


@pytest.fixture
def numbers(device):
    return device.to_device(np.arange(6, dtype=np.int32))


@pytest.mark.parametrize("device_type", [12, 21])
def test_npu_tensors_are_taken_and_deleted_once(numbers, device_type):
    tensor = Tensor(numbers, (2, 1, 2), (2, 99, 1), device_type, offset=8)
    capsule = tensor.__dlpack__()
    buffer = art.from_dlpack(capsule)
    with pytest.raises(ValueError, match="consumed"):
        art.from_dlpack(capsule)
    del capsule
    assert buffer.numpy().tolist() == [[[2, 3]], [[4, 5]]]
    assert not tensor.deleted
    del buffer
    assert len(tensor.deleted) == 1


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"device_type": 2}, ValueError, "device type 2"),
        ({"device_type": 1}, TypeError, "host memory"),
        ({"strides": (1, 2)}, ValueError, "not dense"),
    ],
)
def test_refused_tensors_are_deleted_once_too(numbers, options, error, words):
    tensor = Tensor(numbers, (2, 3), **options)
    capsule = tensor.__dlpack__()
    with pytest.raises(error, match=words):
        art.from_dlpack(capsule)
    del capsule
    assert len(tensor.deleted) == 1


def test_a_tensor_argument_lives_until_its_kernel_has_run(stream, kernels, numbers):
    tensor = Tensor(numbers, (1,))
    with gate(stream):
        kernels.add.launch(stream, 1, tensor, 7)
        assert not tensor.deleted
    stream.synchronize()
    assert (len(tensor.deleted), numbers.numpy()[0]) == (1, 7)
    with pytest.raises(TypeError, match="'x' points to float32"):
        kernels.axpy.launch(stream, 1, tensor, tensor, 1.0, 1)


@pytest.mark.parametrize(
    "route", ["launch", "replay", "replayed copy", "replaced launch", "kernel", "graph"]
)
def test_a_call_without_a_stream_waits_for_work_on_a_tensor(device, stream, kernels, route):
    counter, seven = device.zeros(1, np.int32), device.full(1, 7, np.int32)
    tensor = Tensor(counter, (1,))
    with contextlib.ExitStack() as stack:
        if route == "launch":
            queue = partial(kernels.add.launch, stream, 1, tensor, 7)
        elif route in ("kernel", "graph"):
            context = stack.enter_context(art.OpContext(device, stream, launch_mode=route))
            operation = art.Operation(context, kernels.add, lambda *_: art.Tiling(1))
            operation.setup(tensor, 7)
            queue = partial(operation.execute, tensor, 7)
        else:
            with stream.capture() as graph:
                if route == "replayed copy":
                    seven.copy_to(tensor, stream=stream)
                else:
                    with stream.task_group() as group:
                        kernels.add.launch(stream, 1, tensor if route == "replay" else seven, 7)
            stack.enter_context(graph)
            if route == "replaced launch":
                with group.replace(stream):
                    kernels.add.launch(stream, 1, tensor, 7)
            queue = partial(graph.launch, stream)
        with gate(stream) as held:
            queue()
            threading.Timer(0.05, held.open).start()
            assert counter.item() == 7
    group = graph = queue = operation = None  # Their exports end while `tensor` is alive.
    stream.synchronize()


def test_tensors_are_released_in_a_loop_that_never_waits(stream, kernels, numbers):
    tensor = Tensor(numbers, (1,))
    for _ in range(10_000):
        kernels.add.launch(stream, 1, tensor, 1)
    assert len(tensor.deleted) > 3000
    stream.synchronize()
    assert len(tensor.deleted) == 10_000


@pytest.mark.parametrize("max_version", [None, (1, 0)])
@pytest.mark.parametrize("dtype", [np.float32, np.bool_, ml_dtypes.bfloat16])
def test_the_consumer_sees_a_pending_write(device, stream, max_version, dtype):
    buffer = device.zeros((4, 3), dtype)
    buffer.__dlpack__(max_version=max_version)  # dropped unconsumed, which the leak check sees
    with gate(stream) as held:
        buffer.fill(1, stream=stream)
        threading.Timer(0.05, held.open).start()
        capsule = buffer[1:].__dlpack__(max_version=max_version)
        assert buffer.__dlpack_device__() == (12, 0)
        buffer.close()
        seen = art.from_dlpack(capsule).numpy()
    np.testing.assert_array_equal(seen, np.ones((3, 3), dtype), strict=True)


def test_exports_that_copy(numbers):
    copied = art.from_dlpack(numbers.__dlpack__(copy=True))
    assert copied.ptr != numbers.ptr
    assert copied.numpy().tolist() == list(range(6))
    if np.lib.NumpyVersion(np.__version__) >= "2.1.0":
        assert np.from_dlpack(numbers, device="cpu").tolist() == list(range(6))
    with pytest.raises(BufferError):
        numbers.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(TypeError, match="host memory"):
        art.from_dlpack(np.zeros(3))


def test_a_producer_that_cannot_name_its_device_is_taken(numbers):
    class Renamed(Tensor):
        def __dlpack_device__(self):
            raise ValueError("Unknown device type npu for Dlpack")

    tensor = Renamed(numbers, (2,))
    assert art.from_dlpack(tensor).numpy().tolist() == [0, 1]
    assert art.from_dlpack(SimpleNamespace(__dlpack__=numbers.__dlpack__)).ptr == numbers.ptr


@pytest.mark.parametrize("device_type", [1, 3])
def test_strided_host_tensors_are_copied_by_their_values(device, device_type):
    values = np.arange(6, dtype=np.int32)
    tensor = Tensor(SimpleNamespace(ptr=values.ctypes.data), (2, 2), (1, 3), device_type, offset=4)
    assert device.to_device(tensor).numpy().tolist() == [[1, 4], [2, 5]]
    device.zeros((2, 2), np.int32).copy_to(tensor)
    assert (values.tolist(), len(tensor.deleted)) == ([0, 0, 0, 3, 0, 0], 2)


@pytest.mark.parametrize(
    ("shape", "error"),
    [((-1,), ValueError), ((1 << 62, 2), OverflowError), ((1,) * 33, ValueError)],
)
def test_impossible_shapes_are_refused(numbers, shape, error):
    tensor = Tensor(numbers, shape)
    with pytest.raises(error, match="obj"):
        art.from_dlpack(tensor)
    assert len(tensor.deleted) == 1


def test_large_dropped_tensors_are_released_without_a_wait_of_ours(device, stream, kernels):
    memory, owners = device.zeros(1, np.int32), []
    for _ in range(8):
        owner = threading.Event()
        owners.append(weakref.ref(owner))
        large = device.borrow_buffer(memory.ptr, 16 << 20, np.int32, owner=owner)
        kernels.add.launch(stream, 1, large, 1)
        art.acl.aclrtSynchronizeStream(stream)
    assert sum(owner() is not None for owner in owners) <= 4
    stream.synchronize()


class ExchangeTable(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("older", ctypes.c_void_p),
        ("allocate", ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 4)),
        ("export", ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)),
        ("wrap", ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)),
        ("view", ctypes.c_void_p),
        ("stream", ctypes.c_void_p),
    )


def test_the_exchange_table_of_buffers(numbers):
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    capsule = art.Buffer.__dlpack_c_exchange_api__
    table = ExchangeTable.from_address(pointer_of(capsule, b"dlpack_exchange_api"))
    managed = ctypes.c_void_p()

    def wrapped():
        result = ctypes.py_object()
        assert table.wrap(managed, ctypes.byref(result)) == 0
        buffer = result.value
        ctypes.pythonapi.Py_DecRef(result)
        return buffer

    assert table.version[0] == 1
    assert table.export(numbers.reshape(2, 3)[1:], ctypes.byref(managed)) == 0
    assert wrapped().numpy().tolist() == [[3, 4, 5]]
    errors, wanted = [], Tensor(numbers, (5, 2)).managed
    note = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p)(
        lambda _, kind, message: errors.append(kind)
    )
    assert table.allocate(ctypes.byref(wanted), ctypes.byref(managed), None, note) == 0
    assert repr(wrapped()).startswith("<Buffer int32 (5, 2)")
    wanted.device[0] = 2
    assert table.allocate(ctypes.byref(wanted), ctypes.byref(managed), None, note) == -1
    assert errors == [b"ValueError"]
    numbers.close()
    with pytest.raises(ValueError, match="closed"):
        table.export(numbers, ctypes.byref(managed))
