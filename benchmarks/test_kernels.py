"""Ascend C kernels on the host device, beside NumPy doing the same work."""

from pathlib import Path

import numpy as np
import pytest

from ascendrt._cli.demo import SOURCE as TILED_ADD

EXAMPLES = Path(__file__).parent.parent / "examples/kernels"
LENGTH = 16 * 1024 * 1024


def launcher(device, stream, kernel, *arguments):
    def launch():
        kernel.launch(stream, device.properties.vector_cores, *arguments)
        stream.synchronize()

    return launch


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_tiled_add(device, stream, compare, dtype):
    x, y = np.random.default_rng(0).standard_normal((2, LENGTH), dtype=np.float32).astype(dtype)
    expected, z = np.empty_like(x), device.empty(LENGTH, dtype)
    add = device.compile(TILED_ADD).kernel(f"add_{dtype}")
    ours = launcher(device, stream, add, device.to_device(x), device.to_device(y), z, LENGTH)
    compare(ours, {"np.add(out=)": lambda: np.add(x, y, out=expected)})
    np.testing.assert_array_equal(z.numpy(), expected)


def test_softmax(device, stream, compare):
    x = np.random.default_rng(0).standard_normal((1024, 4096), dtype=np.float32)
    expected, y = np.empty_like(x), device.empty(x.shape, np.float32)

    def with_numpy():
        np.exp(np.subtract(x, x.max(axis=1, keepdims=True), out=expected), out=expected)
        np.divide(expected, expected.sum(axis=1, keepdims=True), out=expected)

    softmax = device.compile(EXAMPLES / "softmax.cpp").kernel("softmax")
    compare(
        launcher(device, stream, softmax, device.to_device(x), y, *x.shape), {"NumPy": with_numpy}
    )
    np.testing.assert_allclose(y.numpy(), expected, rtol=1e-5)


def test_matmul(device, stream, compare):
    size = 1024
    a, b = np.random.default_rng(0).standard_normal((2, size, size)).astype(np.float16)
    wide_a, wide_b = a.astype(np.float32), b.astype(np.float32)
    expected, c = np.empty_like(wide_a), device.empty(a.shape, np.float32)
    matmul = device.compile(EXAMPLES / "matmul.cpp").kernel("matmul")
    operands = (device.to_device(a), device.to_device(b), c, size, size, size)
    ours = launcher(device, stream, matmul, *operands)
    compare(ours, {"NumPy in float32": lambda: np.matmul(wide_a, wide_b, out=expected)})
    np.testing.assert_allclose(c.numpy(), expected, atol=1e-2)
