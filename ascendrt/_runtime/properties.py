"""What a device says of itself."""

from __future__ import annotations

from typing import NamedTuple


class DeviceProperties(NamedTuple):
    """The facts of a chip.

    A number is 0 if the runtime does not give it and ascendrt does not know the chip.

    Attributes
    ----------
    name : str
        The chip's name, such as "Ascend910B1".
    vector_cores, cube_cores : int
        How many cores of each type it has.
    ub_bytes : int
        The size of one vector core's unified buffer.
    l2_bytes, total_memory : int
        The sizes of the L2 cache and of device memory, in bytes.
    """

    name: str
    vector_cores: int
    cube_cores: int
    ub_bytes: int
    l2_bytes: int
    total_memory: int


class MemoryInfo(NamedTuple):
    """Device memory in bytes."""

    free: int
    total: int
