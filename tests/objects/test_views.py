"""Indexing, reshaping and assignment, held to NumPy's results."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ascendrt as art

ENDS = st.none() | st.integers(-5, 5) | st.sampled_from([1 << 70, -(1 << 63), np.int8(2)])


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    shape=st.lists(st.integers(0, 4), min_size=1, max_size=4),
    indices=st.lists(st.integers(-4, 4), max_size=3),
    tail=st.sampled_from([(), (...,), (slice(None),)]),
    part=st.none() | st.builds(slice, ENDS, ENDS),
)
def test_an_index_selects_what_numpy_does(device, shape, indices, part, tail):
    values = np.arange(np.prod(shape), dtype=np.int16).reshape(shape)
    buffer, key = device.to_device(values), (*indices, *([part] if part else []), *tail)
    try:
        expected = np.asarray(values[key])
    except IndexError:
        with pytest.raises(IndexError):
            buffer[key]
        return
    view = buffer[key]
    np.testing.assert_array_equal(view.numpy(), expected, strict=True)
    assert (view.ndim, view.itemsize, view.size) == (expected.ndim, 2, expected.size)
    buffer[key] = values[key] = -1
    np.testing.assert_array_equal(buffer.numpy(), values)


def test_reshape_takes_separate_extents(device):
    buffer = device.zeros(24, np.int32)
    shapes = [buffer.reshape(2, 12), buffer.reshape(2, -1, np.int8(4)), buffer.reshape(shape=[-1])]
    assert [view.shape for view in shapes] == [(2, 12), (2, 3, 4), (24,)]
    assert type(shapes[1].shape[2]) is int
    for bad in [(5, -1), (-1, -1), (0, -1), (25,), (-2, -12)]:
        with pytest.raises(ValueError, match="shape"):
            buffer.reshape(*bad)
    for bad in [((2, 3), 4), (2, 12.0), (24, True), (2, -1.0)]:
        with pytest.raises(TypeError, match="shape"):
            buffer.reshape(*bad)


def test_item(device):
    buffer = device.to_device(np.float32([[1.5, 2], [3, 4]]))
    assert (buffer[0, 0].item(), buffer[1, 1:].item()) == (1.5, 4)
    assert type(device.full(1, 7, "u8").item()) is int
    assert [row[0].item() for row in buffer] == [1.5, 3]
    with pytest.raises(ValueError, match=r"one element.*\(2, 2\)"):
        buffer.item()


def test_assignment_fills_or_copies(device):
    buffer = device.zeros((4, 2), np.int8)
    buffer[0] = np.int8([1, 2])
    buffer[1] = buffer[0]
    buffer[2:] = [[3, 4], [5, 6]]
    buffer[3, 1] = np.int64(-7)
    expected = [[1, 2], [1, 2], [3, 4], [5, -7]]
    assert buffer.numpy().tolist() == expected
    for value, error in [
        (128, OverflowError),
        ([1, 300], OverflowError),
        ([1, 0.5], TypeError),
        ([1, 2, 3], ValueError),
        (np.int32([1, 2]), TypeError),
        (None, TypeError),
    ]:
        with pytest.raises(error, match="value"):
            buffer[0] = value
    assert buffer.numpy().tolist() == expected


def test_more_types_than_the_caches_hold(device):
    first = device.to_device(np.float32([1, 2]))
    for size in range(1, 1200):
        assert device.empty(0, f"V{size}").itemsize == size
        subclass = type("Subclass", (np.ndarray,), {})
        assert "2 bytes of int16" in repr(art.inline(np.int16([size]).view(subclass)))
    first.copy_from(device.full(2, 3, np.float32))
    assert first.numpy().tolist() == [3, 3]


def test_successive_views_of_one_buffer_have_their_own_shapes(device):
    values = np.zeros((4, 3, 2, 2), np.int16)
    buffer, at = device.to_device(values), np.s_
    for key in [at[:2], at[2:], at[:3], at[0], at[0, :2], at[0, 1], at[1, 1, :1], at[:1]]:
        assert buffer[key].shape == values[key].shape
        assert buffer.view(np.int8).shape == (4, 3, 2, 4)
