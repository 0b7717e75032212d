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
    """Device memory that is cached, and reused in stream order.

    Each device has one as `Device.allocator`. Make another to give some work a limit or counters of
    its own.

    Parameters
    ----------
    device : Device or int
        The device, or its index.
    limit : int, optional
        The most bytes to take from the driver.
    slack : float, default 0.02
        The fraction by which reserved memory may pass the peak in use. Beyond it, free memory is
        moved to where it is needed.
    """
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
    def limit(self) -> int | None:
        """The most bytes to take from the driver, or None. Lowering it releases the cache."""
    @limit.setter
    def limit(self, limit: int | None) -> None: ...
    def alloc(self, nbytes: int, *, stream: Stream | None = None) -> Buffer:
        """Allocate an uninitialised uint8 buffer.

        It blocks only when memory is short, or for a moment to keep within the slack.

        Parameters
        ----------
        nbytes : int
            The size in bytes.
        stream : Stream, optional
            The stream that will use it. The memory may then be some that earlier work there still
            uses.

        Raises
        ------
        OutOfMemoryError
            If there is no room, even after waiting for pending blocks.
        """
    def stats(self) -> MemoryStats:
        """Return the counters, as a `MemoryStats`. It makes no runtime call."""
    def pinned_stats(self) -> MemoryStats:
        """Return the counters of the device's pool of pinned host memory."""
    def reset_peaks(self) -> None:
        """Start the peaks in `stats()` again from the present values."""
    def empty_cache(self) -> None:
        """Give idle memory back to the driver, pinned host memory too.

        It does not wait, so memory that queued work may still touch stays.
        """
    def snapshot(self) -> Snapshot:
        """List every block, in the schema of PyTorch's memory viewer.

        The viewer reads the result once it is pickled with protocol 4.
        """
    def close(self) -> None:
        """Release the cache now, and the rest when the last buffer is done.

        A device's own allocator only releases its cache, and stays open.
        """

def allocator_library_path() -> Path:
    """Return the library with `ascendrtAllocate` and `ascendrtFree`, for other frameworks."""

def default_allocator(device: Device | int) -> CachingAllocator: ...
