from pathlib import Path
from typing import Literal, TypedDict, final, type_check_only

from ascendrt._device import Device
from ascendrt._memory.buffer import Buffer
from ascendrt._memory.stats import MemoryStats
from ascendrt._runtime.base import Closable
from ascendrt._runtime.stream import Stream

@type_check_only
class SnapshotFrame(TypedDict):
    filename: str
    line: int
    name: str

@type_check_only
class SnapshotBlock(TypedDict):
    address: int
    size: int
    requested_size: int
    state: Literal["active_allocated", "active_pending_free", "inactive"]
    frames: list[SnapshotFrame]

@type_check_only
class SnapshotSegment(TypedDict):
    device: int
    address: int
    total_size: int
    allocated_size: int
    active_size: int
    requested_size: int
    stream: int
    segment_type: Literal["small", "large"]
    segment_pool_id: tuple[int, int]
    is_expandable: bool
    frames: list[SnapshotFrame]
    blocks: list[SnapshotBlock]

@type_check_only
class Snapshot(TypedDict):
    segments: list[SnapshotSegment]
    device_traces: list[list[dict[str, object]]]

@final
class CachingAllocator(Closable):
    def __init__(
        self, device: Device | int, *, limit: int | None = None, slack: float = 0.02
    ) -> None: ...
    @property
    def device(self) -> Device:
        """The device whose memory it allocates."""
    @property
    def slack(self) -> float:
        """The fraction by which reserved memory may pass the peak in use."""
    @property
    def limit(self) -> int | None: ...
    @limit.setter
    def limit(self, limit: int | None) -> None: ...
    def alloc(self, nbytes: int, *, stream: Stream | None = None) -> Buffer: ...
    def stats(self) -> MemoryStats: ...
    def pinned_stats(self) -> MemoryStats: ...
    def reset_peaks(self) -> None: ...
    def empty_cache(self) -> None: ...
    def snapshot(self) -> Snapshot: ...
    def close(self) -> None: ...

def allocator_library_path() -> Path: ...
def default_allocator(device: Device | int) -> CachingAllocator: ...
