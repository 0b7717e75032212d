"""Row softmax: two reductions, with the scalar unit carrying their results."""

from pathlib import Path

import numpy as np

import ascendrt as art

device = art.Device(0)
stream = device.create_stream()
softmax = device.compile(Path(__file__).parent / "kernels/softmax.cpp").kernel("softmax")

x = 10 * np.random.default_rng(0).standard_normal((100, 1003), dtype=np.float32)
y = device.empty(x.shape, np.float32)
softmax.launch(stream, 8, device.to_device(x), y, *x.shape)

powers = np.exp(x - x.max(axis=1, keepdims=True))
np.testing.assert_allclose(y.numpy(), powers / powers.sum(axis=1, keepdims=True), 1e-5, 1e-30)
print(f"softmax: {len(x)} rows match NumPy")
