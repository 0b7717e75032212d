"""Four worker processes compute with one copy of a weight matrix.

The parent uploads the weights once and sends each worker a small handle. The workers also write
their results straight into a shared buffer, so no array passes through a pipe.
"""

import multiprocessing

import numpy as np

import ascendrt as art

WORKERS, ROWS, COLUMNS, REQUESTS = 4, 256, 1024, 16
SOURCE = r"""
#include "kernel_operator.h"
extern "C" __global__ __aicore__ void score(__gm__ float* weights, __gm__ float* x, __gm__ float* y,
                                            uint32_t rows, uint32_t columns) {
    for (uint32_t row = 0; row < rows; ++row) {
        float sum = 0;
        for (uint32_t i = 0; i < columns; ++i) sum += weights[row * columns + i] * x[i];
        y[row] = sum;
    }
}
"""


class Worker:
    """What each process of the pool sets up once."""

    current: "Worker"

    def __init__(
        self, weights: art.BufferHandle, scores: art.BufferHandle, ready: art.EventHandle
    ) -> None:
        self.weights, self.scores = weights.open(), scores.open()
        self.device = self.weights.device
        self.stream = self.device.create_stream()
        self.stream.wait(ready.open())  # The parent's upload may still be under way.
        self.kernel = self.device.compile(SOURCE).kernel("score")
        Worker.current = self


def request(number: int) -> np.ndarray:
    return np.random.default_rng(number).standard_normal(COLUMNS, np.float32)


def serve(number: int) -> None:
    worker = Worker.current
    x = worker.device.to_device(request(number), stream=worker.stream)
    worker.kernel.launch(worker.stream, 1, worker.weights, x, worker.scores[number], ROWS, COLUMNS)
    worker.stream.synchronize()


def main() -> None:
    device = art.Device(0)
    stream = device.create_stream()
    device.compile(SOURCE)  # The workers then find it in the cache.
    matrix = device.pinned((ROWS, COLUMNS), np.float32)
    matrix[:] = np.random.default_rng(99).standard_normal(matrix.shape)

    weights = device.empty(matrix.shape, np.float32, shareable=True)
    scores = device.empty((REQUESTS, ROWS), np.float32, shareable=True)
    weights.copy_from(matrix, stream=stream)
    ready = stream.record(device.create_event(shareable=True))

    handles = (weights.share(), scores.share(), ready.share())
    with multiprocessing.get_context("spawn").Pool(WORKERS, Worker, handles) as pool:
        pool.map(serve, range(REQUESTS), chunksize=1)

    expected = np.stack([matrix @ request(number) for number in range(REQUESTS)])
    np.testing.assert_allclose(scores.numpy(), expected, atol=1e-2)
    print(
        f"{WORKERS} workers served {REQUESTS} requests from one {weights.nbytes >> 20} MiB buffer"
    )


if __name__ == "__main__":
    main()
