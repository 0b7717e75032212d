"""What a tiling function gives, and what an OpContext reports of its pools."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from typing_extensions import Buffer as HostBytes


class Tiling(NamedTuple):
    """How an Operation runs for one set of shapes."""

    #: How many blocks the kernel runs as.
    blocks: int
    #: The kernel's last argument: a NumPy array or scalar, a ctypes structure, or bytes.
    data: NDArray[np.generic] | np.generic | HostBytes | None = None
    #: Bytes of scratch space, at the start of the workspace.
    workspace: int = 0
    #: Bytes for intermediate tensors, which start at the next multiple of 512.
    intermediates: int = 0


class PoolStats(NamedTuple):
    """Counts of an OpContext's tiling blocks and runners."""

    host_allocated: int
    host_leased: int
    device_allocated: int
    device_leased: int
    pooled_runners: int
    #: The pooled runners that belong to an operation now.
    busy_runners: int
    private_runners: int
