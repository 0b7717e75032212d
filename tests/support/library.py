"""Runs a statement of the high-level library on given arrays."""

import numpy as np

from support.workbench import REGION, Image


def run(bench, key, *numbers, **regions):
    """The image after a run that starts with these arrays in d, a, b and c, and zeros elsewhere."""
    image = Image(np.zeros(5 * REGION, np.uint8))
    for name, array in regions.items():
        image(name, array.dtype)[: array.size] = array.ravel()
    return bench.run(key, image, *numbers)


def part(image, name, dtype, shape, start=0):
    return image(name, np.dtype(dtype))[start : start + int(np.prod(shape))].reshape(shape)


def padded(array, width, value=99):
    """`array` with its rows filled to `width` by a value that would spoil a result."""
    return np.pad(array, [(0, 0), (0, width - array.shape[1])], constant_values=value)


def in_blocks(count, dtype):
    return -(-count * np.dtype(dtype).itemsize // 32) * 32 // np.dtype(dtype).itemsize


def assert_close(got, expected, atol=1e-6):
    """Within 1e-5 of the exact value as a float, and one step as a half."""
    rtol = 1e-5 if got.dtype.itemsize == 4 else 2.0**-10
    expected = np.asarray(expected, np.float64).astype(got.dtype).astype(np.float64)
    np.testing.assert_allclose(got.astype(np.float64), expected, rtol=rtol, atol=atol)
