"""`ascendrt demo`: compile a kernel, launch it, and check the result against NumPy."""

from __future__ import annotations

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

import ascendrt as art

SOURCE = Path(__file__).parents[1] / "_data/tiled_add.cpp"
LENGTH = 1_000_003  # not a whole number of tiles, or of 32-byte blocks


def add_arguments(parser: ArgumentParser) -> None:
    """It has none."""


def run(arguments: Namespace) -> int:
    device = art.Device(0)
    chip = device.properties
    where = "on the CPU, as" if art.backend() == "host" else "on"
    print(f"backend: {art.backend()} ({where} an {chip.name}, {chip.vector_cores} vector cores)")

    x, y = np.random.default_rng(0).standard_normal((2, LENGTH), dtype=np.float32)
    start = time.perf_counter()
    with device.compile(SOURCE) as module, device.create_stream() as stream:
        add = module.kernel("add_float32")
        print(f"compiled: {SOURCE} in {time.perf_counter() - start:.2f} s")
        with (
            device.to_device(x) as x_device,
            device.to_device(y) as y_device,
            device.empty(LENGTH, np.float32) as z_device,
        ):
            add.launch(stream, chip.vector_cores, x_device, y_device, z_device, LENGTH)
            z = z_device.numpy()
        print(f"launched: {add.name} on {chip.vector_cores} blocks, {LENGTH:,} elements")

    wrong = np.count_nonzero(z != x + y)
    print(
        f"FAILED: {wrong:,} elements differ from NumPy" if wrong else "ok: the result matches NumPy"
    )
    return 1 if wrong else 0
