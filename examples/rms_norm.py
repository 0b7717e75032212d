"""RMSNorm of float16 rows with a ragged tail. The tiling struct is passed by value."""

from pathlib import Path

import numpy as np

import ascendrt as art

TILING = np.dtype([("rows", np.uint32), ("columns", np.int32), ("epsilon", np.float32)])

device = art.Device(0)
stream = device.create_stream()
rms_norm = device.compile(Path(__file__).parent / "kernels/rms_norm.cpp").kernel("rms_norm")

random = np.random.default_rng(0)
x = np.asarray(random.standard_normal((21, 4099)), np.float16)
weight = np.asarray(random.uniform(0.5, 2, x.shape[1]), np.float16)
y = device.empty(x.shape, np.float16)
tiling = np.void((*x.shape, 1e-6), TILING)
rms_norm.launch(stream, 8, device.to_device(x), device.to_device(weight), y, tiling)

wide = x.astype(np.float64)
expected = wide / np.sqrt((wide**2).mean(axis=1, keepdims=True) + 1e-6) * weight
np.testing.assert_allclose(y.numpy(), expected, rtol=1e-3, atol=1e-7)
print(f"rms_norm: {len(x)} rows match NumPy")
