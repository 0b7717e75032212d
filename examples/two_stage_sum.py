"""A reduction across cores: partial sums, a barrier, and then their sum."""

from pathlib import Path

import numpy as np

import ascendrt as art

device = art.Device(0)
stream = device.create_stream()
module = device.compile(Path(__file__).parent / "kernels/two_stage_sum.cpp")

x = np.random.default_rng(0).random(1_000_003, dtype=np.float32)
blocks = device.properties.vector_cores  # SyncAll needs a core for every block
workspace, total = device.empty(blocks, np.float32), device.empty(1, np.float32)
module.kernel("two_stage_sum").launch(stream, blocks, device.to_device(x), workspace, total, x.size)

np.testing.assert_allclose(total.numpy()[0], x.sum(dtype=np.float64), rtol=1e-5)
print(f"two_stage_sum: {total.numpy()[0]:.1f} on {blocks} cores matches NumPy")
