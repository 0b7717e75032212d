import sys
from typing import Protocol, final, type_check_only

from typing_extensions import disjoint_base

__all__ = ["Block", "Link"]

@type_check_only
class _Place(Protocol):
    name: str
    offset: int

@disjoint_base
class Block:
    _links: dict[str, Link] | None
    @property
    def _bytes(self) -> memoryview: ...
    def _bind(self, view: memoryview) -> None: ...
    if sys.version_info >= (3, 12):
        def __buffer__(self, flags: int, /) -> memoryview: ...
    else:
        @type_check_only
        def __buffer__(self, flags: int, /) -> memoryview: ...

@final
class Link:
    def __init__(
        self, target: object, pointer: _Place, count: _Place, item_size: int, patched: bool
    ) -> None: ...
    @property
    def target(self) -> object: ...
    @property
    def address(self) -> int: ...
    @property
    def capacity(self) -> int: ...
    @property
    def is_sized(self) -> bool: ...
