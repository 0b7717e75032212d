from typing import Literal, NoReturn

from typing_extensions import Self, disjoint_base

@disjoint_base
class Closable:
    """Something that holds a resource. It is a context manager, and closes when it is dropped."""
    def close(self) -> None:
        """Release what this holds. Closing again does nothing."""
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    def __reduce__(self) -> NoReturn: ...

@disjoint_base
class DeviceBase:
    """What the modules below `Device` need of it."""

    @property
    def index(self) -> int:
        """The device's number, from 0."""

def backend() -> Literal["cann", "host"]:
    """Which runtime is in use: "cann" or "host". Starts nothing."""

def device_count() -> int:
    """How many devices there are. Starts nothing."""

def checking() -> bool: ...
def debugged() -> bool: ...
def check_setting() -> bool | None: ...
def launch_blocking() -> bool: ...
def set_checking(on: bool) -> None: ...
def ignore_findings(kinds: int) -> None: ...
def census() -> dict[str, int]: ...
