"""What `share()` gives: plain values that pickle, and that own nothing."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

    from ascendrt import Buffer, Device, Event


@dataclass(frozen=True)
class BufferHandle:
    """Names a shared buffer for other processes of the same user. `Buffer.share` makes it.

    Attributes
    ----------
    shape : tuple of int
    dtype : numpy.dtype
    """

    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]
    _physical_device: int = field(repr=False)
    _place: tuple[int, int, int] = field(repr=False)

    def open(self, device: Device | int | None = None) -> Buffer:
        """A Buffer over the same memory. Nothing is copied, and nothing is waited for.

        The memory then stays valid here, even if the process that made it closes it or ends.

        Parameters
        ----------
        device : Device or int, optional
            The device whose streams will use it. By default it is the one that holds the memory.

        Raises
        ------
        AscendError
            If the process that made the buffer no longer holds it.
        ValueError
            If no device is given, and this process does not see the one that holds the memory.
        """
        from ascendrt._memory import sharing  # noqa: PLC0415 (that module imports this one)

        return sharing.open_buffer(self, device)


@dataclass(frozen=True)
class EventHandle:
    """Names a shared event for other processes of the same user. `Event.share` makes it."""

    _physical_device: int = field(repr=False)
    _key: bytes = field(repr=False)

    def open(self, device: Device | int | None = None) -> Event:
        """The Event, for this process to record or wait for. This does not block.

        Parameters
        ----------
        device : Device or int, optional
            The device whose streams will use it. By default it is the one that made the event.

        Raises
        ------
        AscendError
            If the process that made the event no longer holds it.
        ValueError
            If no device is given, and this process does not see the one that made the event.
        """
        from ascendrt._memory import sharing  # noqa: PLC0415 (that module imports this one)

        return sharing.open_event(self, device)
