"""A sliced operator, y = (2x + 1) squared, whose intermediate lives in a window of 4 slots.

64 slices pass through, so the intermediate takes a sixteenth of the memory that it would whole.
"""

import numpy as np

import ascendrt as art

SOURCE = r"""
#include "kernel_operator.h"
extern "C" __global__ __aicore__ void affine(__gm__ float* x, __gm__ float* middle, uint32_t n) {
    for (uint32_t i = 0; i < n; ++i) middle[i] = 2 * x[i] + 1;
}
extern "C" __global__ __aicore__ void square(__gm__ float* middle, __gm__ float* y, uint32_t n) {
    for (uint32_t i = 0; i < n; ++i) y[i] = middle[i] * middle[i];
}
"""
SLICES, WINDOW, LENGTH = 64, 4, 16384


def main() -> None:
    device = art.Device(0)
    module = device.compile(SOURCE)
    affine, square = module.kernel("affine"), module.kernel("square")
    values = np.random.default_rng(0).random((SLICES, LENGTH), dtype=np.float32)
    x, y = device.to_device(values), device.empty(values.shape, np.float32)

    block = art.FftsAllocator(device.allocator, WINDOW).alloc(LENGTH * values.itemsize)
    producer, consumer = device.create_stream(), device.create_stream()
    consumed: list[art.Event] = []
    for i in range(SLICES):
        middle = block.slot(i).view(np.float32)
        if i >= WINDOW:
            producer.wait(consumed[i - WINDOW])  # the slot's previous slice has been read
        affine.launch(producer, 1, x[i], middle, LENGTH)
        consumer.wait(producer)
        square.launch(consumer, 1, middle, y[i], LENGTH)
        consumed.append(consumer.record())

    np.testing.assert_allclose(y.numpy(), (2 * values + 1) ** 2, rtol=1e-6)
    print(f"{SLICES} slices passed through {block}, and match NumPy")


if __name__ == "__main__":
    main()
