"""What a device says of itself."""

from __future__ import annotations

from typing import NamedTuple


class DeviceProperties(NamedTuple):
    """The facts of a chip. A number that the runtime does not give is 0."""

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
