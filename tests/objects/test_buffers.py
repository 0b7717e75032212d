import array
import ctypes
import weakref

import ml_dtypes
import numpy as np
import pytest

import ascendrt as art

PAIR = np.dtype([("key", "u2"), ("value", "f4")], align=True)
DTYPES = ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "c8", ml_dtypes.bfloat16]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0,), (7,), (3, 0, 2), (3, 1501)])
def test_values_come_back(device, stream, dtype, shape):
    values = np.random.default_rng(1).uniform(0, 100, shape).astype(dtype)
    for how in (None, stream):
        buffer = device.to_device(values, stream=how)
        assert (buffer.shape, buffer.dtype, buffer.nbytes) == (shape, values.dtype, values.nbytes)
        np.testing.assert_array_equal(buffer.numpy(), values, strict=True)
        filled = device.full(shape, 1, dtype, stream=how).numpy()
        np.testing.assert_array_equal(filled, np.ones(shape, dtype), strict=True)
        assert not device.zeros(shape, dtype, stream=how).numpy().any()


@pytest.mark.parametrize("count", [1, 511, 512, 513, 100_001])
def test_fill_writes_its_view_and_no_more(device, stream, count):
    value = np.array((7, 2.5), PAIR)[()]
    whole = device.zeros(count + 2, PAIR)
    whole[1:-1].fill(value, stream=stream)
    assert whole.numpy().tolist() == [(0, 0.0), *[(7, 2.5)] * count, (0, 0.0)]


@pytest.mark.parametrize(
    ("dtype", "value", "error"),
    [
        ("u1", 256, OverflowError),
        ("u8", -1, OverflowError),
        ("i4", 1.5, TypeError),
        ("f2", 65520.0, OverflowError),
        ("f4", 1e39, OverflowError),
        ("f8", 10**400, OverflowError),
        ("?", 2, OverflowError),
        ("f4", "1", TypeError),
        ("f4", 1j, TypeError),
        (PAIR, 1, TypeError),
    ],
)
def test_fill_refuses_what_the_type_cannot_hold(device, dtype, value, error):
    buffer = device.zeros(4, dtype)
    with pytest.raises(error, match="value"):
        buffer.fill(value)
    assert not buffer.view("u1").numpy().any()


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_narrow_floats_round_as_numpy_does(device, dtype):
    scales = np.exp2(np.arange(-27, 16, 0.25))
    ties = [1 + 2.0**-11, 1 + 3 * 2.0**-11, 1 + 2.0**-8, 2.0**-25, 2.0**-130]
    values = np.float32([*scales, *-scales * 1.001, *ties, 0, -0.0, 65519, np.inf, -np.inf])
    buffer = device.empty(len(values), dtype)
    for at, value in enumerate(values):
        buffer[at].fill(float(value))
    assert buffer.numpy().tobytes() == values.astype(dtype).tobytes()
    assert np.isnan(device.full(1, np.nan, dtype).numpy())


def test_strided_arrays_are_copied_by_their_values(device):
    values = np.arange(24, dtype=np.int32).reshape(4, 6)
    for source in (values.T, values[::-1, ::2], np.broadcast_to(values[0], (3, 6))):
        np.testing.assert_array_equal(device.to_device(source).numpy(), source)
    target = np.zeros((4, 12), np.int32)
    device.to_device(values).copy_to(target[:, ::2])
    np.testing.assert_array_equal(target[:, ::2], values)
    assert not target[:, 1::2].any()


def test_bytes_and_other_host_objects(device):
    buffer = device.empty(2, np.int32)
    buffer.copy_from(b"\1\0\0\0\2\0\0\0")
    assert buffer.numpy().tolist() == [1, 2]
    buffer.copy_from(array.array("i", [3, 4]))
    out = (ctypes.c_int32 * 2)()
    buffer.copy_to(out)
    assert list(out) == [3, 4]
    raw = device.alloc(8)
    raw.copy_from(buffer)
    raw.copy_to(target := bytearray(8))
    assert target == b"\3\0\0\0\4\0\0\0"


def test_views_share_memory_and_outlive_their_parent(device):
    values = np.arange(24, dtype=np.int32).reshape(4, 6)
    buffer = device.to_device(values)
    views = [buffer[1:3], buffer[-1], buffer[9:], buffer.reshape((-1, 8)), buffer.view(np.int16)]
    buffer[0].fill(9)
    values[0] = 9
    buffer.close()
    device.full((4, 6), -1, np.int32)
    expected = [values[1:3], values[-1], values[9:], values.reshape(-1, 8), values.view(np.int16)]
    for view, wanted in zip(views, expected, strict=True):
        np.testing.assert_array_equal(view.numpy(), wanted, strict=True)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda d, b: d.alloc(-1), ValueError, "nbytes"),
        (lambda d, b: d.alloc(1 << 64), OverflowError, "nbytes"),
        (lambda d, b: d.alloc(1.0), TypeError, "nbytes"),
        (lambda d, b: d.alloc(1, stream=0), TypeError, "Stream"),
        (lambda d, b: d.empty((2, -1), "f4"), ValueError, "shape"),
        (lambda d, b: d.empty((1 << 40, 1 << 40), "f4"), OverflowError, "shape"),
        (lambda d, b: d.empty(1, object), TypeError, "Python objects"),
        (lambda d, b: d.empty(1, None), TypeError, "dtype"),
        (lambda d, b: d.pinned(-1, "f4"), ValueError, "shape"),
        (lambda d, b: d.to_device(np.array([None])), TypeError, "Python objects"),
        (lambda d, b: d.to_device(np.zeros(2, ">f4")), TypeError, "big-endian"),
        (lambda d, b: d.borrow_buffer(0, 4, "f4"), ValueError, "address"),
        (lambda d, b: b.copy_from(np.zeros((2, 3), "i4")), TypeError, "int32"),
        (lambda d, b: b.copy_from(np.zeros((3, 2), "f4")), ValueError, r"\(3, 2\)"),
        (lambda d, b: b.copy_from(np.zeros(5, "f4")), ValueError, "20 bytes"),
        (lambda d, b: b.copy_to(bytes(24)), ValueError, "read-only"),
        (lambda d, b: b.copy_to([0.0] * 6), TypeError, "dst"),
        (lambda d, b: b.reshape(6)[:4].copy_from(b.reshape(6)[2:]), ValueError, "overlap"),
        (lambda d, b: b.fill(0, stream=art.Device(1).create_stream()), ValueError, "device 1"),
        (lambda d, b: b.reshape((4, -1)), ValueError, "reshape"),
        (lambda d, b: b.view("f8"), ValueError, "12 bytes"),
        (lambda d, b: b.view("u1").reshape(-1)[1:5].view("f4"), ValueError, "aligned"),
        (lambda d, b: b[::2], ValueError, "step"),
        (lambda d, b: b[2], IndexError, "out of range"),
        (lambda d, b: b[:, 1], TypeError, "dense"),
        (lambda d, b: np.asarray(b), TypeError, r"numpy\(\)"),
        (lambda d, b: art.Device(-1), ValueError, "index"),
        (lambda d, b: art.Device(99), art.AscendError, "107001.*device 99"),
    ],
)
def test_bad_input_changes_nothing(device, call, error, words):
    buffer = device.full((2, 3), 5, np.float32)
    with pytest.raises(error, match=words):
        call(device, buffer)
    assert (buffer.numpy() == 5).all()


def test_closed_objects_refuse_and_close_again(device, binary):
    stream, module = device.create_stream(), device.load(binary)
    with stream.capture() as graph:
        pass
    kernel, live = module.kernel("a"), device.create_stream()
    uses = {
        device.alloc(8): lambda it: it.numpy(),
        device.alloc(0): lambda it: it.ptr,
        stream.record(): lambda it: it.synchronize(),
        stream: lambda it: it.synchronize(),
        graph: lambda it: it.launch(live),
        module: lambda it: kernel.launch(live, 1),
    }
    for thing, use in uses.items():
        with thing as entered:
            assert entered is thing
            assert "closed" not in repr(thing)
        thing.close()
        assert "closed" in repr(thing)
        with pytest.raises(ValueError, match="closed"):
            use(thing)


def test_device_is_shared_and_describes_itself(device):
    assert art.Device(np.int64(0)) is device is art.Device(device) is device.alloc(1).device
    assert device.properties == ("Ascend910B1", 48, 24, 192 << 10, 192 << 20, 64 << 30)
    free, total = device.memory_info()
    assert 0 < free <= total == device.properties.total_memory


def test_handles_go_to_ctypes(device, stream):
    identity = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_void_p)(lambda value: value)
    buffer, event = device.alloc(8), stream.record()
    assert list(map(identity, (buffer, stream, event))) == [buffer.ptr, stream.handle, event.handle]


def test_an_array_is_a_shape(device):
    buffer = device.zeros(np.array([2, 6]), np.int32)
    assert (buffer.shape, buffer.reshape(np.array([-1, 3])).shape) == ((2, 6), (4, 3))
    with pytest.raises(TypeError, match="shape must be an integer"):
        device.zeros(np.array([2.0, 6.0]), np.int32)


def test_only_an_empty_buffer_is_false(device):
    assert [bool(device.empty(shape, "i4")) for shape in [(), 3, 0]] == [True, True, False]


def test_c_characters_are_raw_bytes(device):
    characters = ctypes.create_string_buffer(4)
    device.to_device(np.int16([1, 2])).copy_to(characters)
    assert characters.raw == b"\1\0\2\0"
    assert device.to_device(characters).view(np.int16).numpy().tolist() == [1, 2]


def test_the_largest_long_double_does_not_become_infinite(device):
    with pytest.raises(OverflowError, match="cannot hold"):
        device.full(1, np.finfo(np.longdouble).max, np.float32)


def test_device_memory_is_no_inline_data(device, stream):
    with art.testing.gate(stream), pytest.raises(TypeError, match="data is device memory"):
        art.inline(device.zeros(1, np.int32, stream=stream))


def test_a_device_can_key_a_weak_dictionary(device):
    assert weakref.WeakKeyDictionary({device: 1})[art.Device(device.index)] == 1
