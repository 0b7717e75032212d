from collections.abc import Sequence
from typing import final

from ascendrt._device import Device
from ascendrt._launch.kernel import Kernel
from ascendrt._launch.signature import Parameter

@final
class Binary:
    """One image, loaded on one device. It is unloaded once closed and no longer in use."""

    def __new__(cls, device: Device, image: bytes, core: str, label: str) -> Binary: ...
    def kernel(
        self,
        name: str,
        symbol: str,
        parameters: Sequence[Parameter] | None,
        *,
        mixed: bool = False,
        slots: Sequence[tuple[int, int]] | None = None,
    ) -> Kernel: ...
    def close(self) -> None: ...
