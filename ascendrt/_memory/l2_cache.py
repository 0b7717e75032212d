"""Evicting the L2 cache, so that one timed launch does not profit from the one before."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ascendrt._errors import NotSupportedError
from ascendrt._memory.arena import prefetch_into_l2

if TYPE_CHECKING:
    from ascendrt._device import Device
    from ascendrt._launch.module import Module
    from ascendrt._runtime.stream import Stream

READER_SOURCE = Path(__file__).parents[1] / "_data/l2_read.cpp"
PIECE_BYTES = 512


def build_reader(device: Device) -> Module:
    return device.compile(READER_SOURCE)


class CacheClearer:
    """Three buffers the size of the cache: one is read, one written, and one prefetched."""

    def __init__(self, device: Device) -> None:
        chip = device.properties
        if not chip.cube_cores or not chip.l2_bytes:
            raise NotSupportedError("the runtime does not give the core count and the L2 size")
        self._cores = chip.cube_cores
        nbytes = chip.l2_bytes // self._cores * self._cores
        self._module = build_reader(device)
        self._reader = self._module.kernel("l2_read")
        self._read = device.zeros(nbytes, np.uint8)
        self._written = device.alloc(nbytes)
        self._prefetched = device.alloc(nbytes)

    def clear(self, stream: Stream, blocks: int | None) -> None:
        pieces = self._read.nbytes // PIECE_BYTES
        self._reader.launch(stream, self._cores if blocks is None else blocks, self._read, pieces)
        self._written.copy_from(self._read, stream=stream)
        stream.synchronize()
        prefetch_into_l2(self._prefetched, stream)
        stream.synchronize()
