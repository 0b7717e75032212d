import ctypes
import pickle

import ml_dtypes
import numpy as np
import pytest

import ascendrt as art
from ascendrt._launch.binary import Binary

SHAPE = np.dtype([("rows", "u4"), ("stride", "u8"), ("scale", "f4")], align=True)


class Shape(ctypes.Structure):
    _fields_ = (("rows", ctypes.c_uint32), ("stride", ctypes.c_uint64), ("scale", ctypes.c_float))


def test_the_example(device, stream, kernels):
    x, y = device.to_device(np.arange(4096, dtype=np.float32)), device.zeros(4096, np.float32)
    kernels.axpy.launch(stream, 8, x, y, 2.0, 4096)
    np.testing.assert_array_equal(y.numpy(), 2 * np.arange(4096))


def test_scalars_arrive(device, stream, kernels):
    out = device.zeros(5, np.float64)
    kernels.echo.launch(stream, 1, out, 255, np.int64(7), 3, -(1 << 40), np.float16(0.1))
    assert out.numpy().tolist() == [255, 7, 3, -(1 << 40), float(np.float16(0.1))]
    out = device.zeros(5, np.uint64)
    kernels.echo_more.launch(stream, 1, out, True, -32768, 2**64 - 1, ml_dtypes.bfloat16(96), 1e15)
    assert out.numpy().tolist() == [1, 100000 - 32768, 2**64 - 1, 96, 10**15]


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({5: ...}, TypeError, "6 arguments, not 5; missing: 'narrow'"),
        ({6: 1}, TypeError, "6 arguments, not 7"),
        ({2: 256}, OverflowError, "'second' is uint8.*256"),
        ({1: -1}, OverflowError, "'first'"),
        ({4: 1.5}, TypeError, "'wide' is int64.*1.5"),
        ({4: np.float32(2)}, TypeError, "'wide'"),
        ({4: 1 << 63}, OverflowError, "'wide'"),
        ({3: None}, TypeError, "'real'"),
        ({5: 1e6}, OverflowError, "'narrow' is float16"),
        ({0: np.zeros(5)}, TypeError, "'out'.*host memory"),
        ({0: 1.0}, TypeError, "'out' is a pointer"),
        ({0: True}, TypeError, "'out'"),
        ({0: -8}, OverflowError, "'out'"),
        ({0: art.inline(np.zeros(5, "f4"))}, TypeError, "'out' points to float64"),
    ],
)
def test_a_bad_argument_is_named(device, stream, kernels, change, error, words):
    out = device.zeros(5, np.float64)
    given = dict(enumerate([out, 1, 2, 3.0, 4, 5.0])) | change
    with pytest.raises(error, match=words):
        kernels.echo.launch(stream, 1, *[value for value in given.values() if value is not ...])
    assert not out.numpy().any()


def test_buffers_are_checked(device, stream, kernels):
    with pytest.raises(TypeError, match="'counter' points to int32, and was given float32"):
        kernels.add.launch(stream, 1, device.zeros(1, "f4"), 1)
    with pytest.raises(ValueError, match="'counter' is on device 1"):
        kernels.add.launch(stream, 1, art.Device(1).zeros(1, "i4"), 1)
    with device.zeros(1, "i4") as closed, pytest.raises(ValueError, match="stream is of device 1"):
        kernels.add.launch(art.Device(1).create_stream(), 1, closed, 1)
    with pytest.raises(ValueError, match="'counter'.*closed"):
        kernels.add.launch(stream, 1, closed, 1)


@pytest.mark.parametrize("blocks", [0, -1, 65536, 65537, 1 << 70, np.int64(0), np.int8(-1)])
def test_block_counts_outside_16_bits(stream, kernels, blocks):
    with pytest.raises(ValueError, match="blocks must be from 1 to 65535"):
        kernels.a.launch(stream, blocks)


def test_every_block_runs(device, stream, kernels):
    out = device.zeros(65535, np.uint32)
    kernels.blocks.launch(stream, 65535, out)
    assert (out.numpy() == 65535).all()


def test_launch_keywords(stream, kernels):
    kernels.a.launch(blocks=1, stream=stream, config=None)
    for call, words in [
        (lambda: kernels.a.launch(stream), "blocks"),
        (lambda: kernels.a.launch(stream, 1.0), "blocks"),
        (lambda: kernels.a.launch(stream, 1, grid=1), "grid"),
        (lambda: kernels.a.launch(stream, 1, config={}), "LaunchConfig"),
        (lambda: kernels.a.launch(None, 1), "Stream"),
    ]:
        with pytest.raises(TypeError, match=words):
            call()


def test_structs_by_value(device, stream, kernels):
    for shape in (np.array((3, 1 << 40, 0.5), SHAPE)[()], Shape(3, 1 << 40, 0.5)):
        out = device.zeros(4, np.float64)
        kernels.echo_shape.launch(stream, 1, out, 9, shape)
        assert out.numpy().tolist() == [9, 3, 1 << 40, 0.5]
    swapped = np.dtype([("stride", "u4"), ("rows", "u8"), ("scale", "f4")], align=True)
    kernels.echo_shape.launch(stream, 1, out, 9, np.zeros((), np.dtype("u4,u8,f4", align=True))[()])
    for wrong in ("u4,u8,f4", np.dtype("u4,f8,f4", align=True), swapped):
        with pytest.raises(TypeError, match="'shape'"):
            kernels.echo_shape.launch(stream, 1, out, 9, np.zeros((), wrong)[()])


def test_inline_data_is_copied_when_made(device, stream, kernels):
    for size in (0, 5, 32, 100_000):
        data = np.random.default_rng(size).integers(0, 256, size, np.uint8)
        argument, expected, out = art.inline(data), data.copy(), device.alloc(size)
        data[:] = 0
        kernels.copy.launch(stream, 1, out, argument, size)
        np.testing.assert_array_equal(out.numpy(), expected)
    with pytest.raises(ValueError, match="1 MiB"):
        art.inline(bytes(2 << 20))
    with pytest.raises(ValueError, match="at most 1 MiB"):
        kernels.copy.launch(stream, 1, *[art.inline(bytes(600_000))] * 2, 0)
    with pytest.raises(TypeError, match="needs a size"):
        art.inline(3)


def test_addresses_and_null(device, stream, kernels):
    out = device.zeros(1, np.uint64)
    for given, address in [(out, out.ptr), (None, 0), (64, 64), (ctypes.c_void_p(128), 128)]:
        kernels.pointer.launch(stream, 1, given, out)
        assert out.numpy()[0] == address


def test_the_library_supplies_each_devices_ffts_address(binary):
    seen = []
    for device in map(art.Device, (0, 1)):
        kernel = device.load(binary).kernel("address", [art.FFTS, art.PTR[np.uint64]])
        out = device.zeros(1, np.uint64)
        kernel.launch(device.create_stream(), 1, out)
        seen.append(out.numpy()[0])
        assert seen[-1] == device.ffts_address != 0
    assert seen[0] != seen[1]


def test_without_a_signature_only_sized_scalars_are_taken(device, stream, binary):
    loaded = Binary(device, binary.read_bytes(), "vector", "kernels")
    echo, out = loaded.kernel("echo", "echo", None), device.zeros(5, np.float64)
    sized = [np.uint8(1), ctypes.c_uint8(2), ctypes.c_float(3), np.int64(-4), np.float16(5)]
    echo.launch(stream, 1, out, *sized)
    assert out.numpy().tolist() == [1, 2, 3, -4, 5]
    loaded.kernel("s", "echo_shape", None).launch(stream, 1, out, np.uint8(6), Shape(7, 8, 9))
    assert out.numpy().tolist() == [6, 7, 8, 9, 5]
    for plain in (1, 1.0, True):
        with pytest.raises(TypeError, match="argument 1.*sized scalar"):
            echo.launch(stream, 1, out, plain, *sized[1:])


def test_launch_config(device, stream, kernels):
    config = art.LaunchConfig(timeout=2.5, schedule="batch", dump=False, block_prefetch=False)
    assert pickle.loads(pickle.dumps(config)) == config
    assert (config.timeout, config.engine) == (2.5, None)
    counter = device.zeros(1, np.int32)
    for one in (config, art.LaunchConfig(), art.LaunchConfig(timeout=5)):
        kernels.add.launch(stream, 1, counter, 1, config=one)
    assert counter.numpy()[0] == 3
    for bad in [{"timeout": 0}, {"schedule": "fast"}, {"engine": 1}, {"block_offset": -1}]:
        with pytest.raises(ValueError, match=next(iter(bad))):
            art.LaunchConfig(**bad)


def test_a_kernel_past_its_timeout_fails_its_stream(device, stream, kernels):
    kernels.spin.launch(stream, 1, device.zeros(1, "i4"), config=art.LaunchConfig(timeout=0.001))
    with pytest.raises(art.KernelError, match="spin") as caught:
        stream.synchronize()
    assert caught.value.code == 507034


@pytest.mark.parametrize("kind", [np.dtype(code).type for code in "?bBhHiIlLefd"])
def test_a_numpy_scalar_is_stored_as_the_number_that_it_holds(device, kind):
    def stored(value, dtype):
        try:
            return device.full(1, value, dtype).numpy().tobytes()
        except (TypeError, OverflowError) as error:
            return type(error)

    if kind is np.bool_:
        values = [False, True]
    else:
        limits = np.iinfo(kind) if issubclass(kind, np.integer) else np.finfo(kind)
        values = [limits.min, 0, 1, 100, limits.max]
    for dtype in [*"?bBhHiIlLefd", ml_dtypes.bfloat16]:
        for value in map(kind, values):
            assert stored(value, dtype) == stored(value.item(), dtype), (value, dtype)


def test_a_parameter_checks_each_new_type_that_it_is_given(device, stream, kernels):
    right, wrong = device.zeros(1, np.dtype("i4", metadata={})), device.zeros(1, "u4")
    for _ in range(2):
        kernels.add.launch(stream, 1, right, 1)
        with pytest.raises(TypeError, match="was given uint32"):
            kernels.add.launch(stream, 1, wrong, 1)
    assert right.item() == 2
