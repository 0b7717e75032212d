"""A tiled matmul on the cube cores, and one that hands its tiles to an activation."""

from pathlib import Path

import numpy as np

import ascendrt as art

KERNELS = Path(__file__).parent / "kernels"
M, N, K, TILE, BLOCKS, SLOPE = 384, 512, 256, 128, 3, 0.01

device = art.Device(0)
stream = device.create_stream()
rng = np.random.default_rng(0)
a, b = (rng.standard_normal(shape).astype(np.float16) for shape in ((M, K), (K, N)))
expected = a.astype(np.float32) @ b.astype(np.float32)
c = device.empty((M, N), np.float32)
operands = (device.to_device(a), device.to_device(b), c, M, N, K)

device.compile(KERNELS / "matmul.cpp").kernel("matmul").launch(stream, BLOCKS, *operands)
np.testing.assert_allclose(c.numpy(), expected, atol=1e-3)
print("matmul matches NumPy")

# Each block has two slots of one tile, however large the product is. They follow slot 0.
window = art.FftsAllocator(device.allocator, 2 * BLOCKS).alloc(TILE * TILE * 4)
fused = device.compile(KERNELS / "matmul_relu.cpp").kernel("matmul_relu")
fused.launch(stream, BLOCKS, *operands, SLOPE, window.slot(0))
np.testing.assert_allclose(c.numpy(), np.where(expected > 0, expected, SLOPE * expected), atol=1e-3)
print(f"matmul_relu matches NumPy, through {window}")
