"""A double-buffered tiled add, in float32 and float16. It is the kernel of `ascendrt demo`."""

from pathlib import Path

import numpy as np

import ascendrt as art

device = art.Device(0)
stream = device.create_stream()
module = device.compile(Path(art.__file__).parent / "_data/tiled_add.cpp")

for dtype in ("float32", "float16"):
    x, y = np.random.default_rng(0).standard_normal((2, 100_003)).astype(dtype)
    z = device.empty(x.shape, dtype)
    add = module.kernel(f"add_{dtype}")
    add.launch(stream, 8, device.to_device(x), device.to_device(y), z, x.size)
    np.testing.assert_array_equal(z.numpy(), x + y)
    print(f"{add.name}: {x.size} sums match NumPy")
