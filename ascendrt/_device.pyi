from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from os import PathLike
from typing import Literal, SupportsIndex, TypeVar, final, overload

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Buffer as HostBytes

from ascendrt._launch.module import Module
from ascendrt._memory.allocator import CachingAllocator
from ascendrt._memory.buffer import Buffer
from ascendrt._runtime.base import DeviceBase
from ascendrt._runtime.event import Event
from ascendrt._runtime.properties import DeviceProperties, MemoryInfo
from ascendrt._runtime.stream import GraphPool, Stream
from ascendrt._types import Address, DType, Lender, Scalar, Shape, Source

_Element = TypeVar("_Element", bound=np.generic)

@final
class Device(DeviceBase):
    def __new__(cls, index: SupportsIndex | Device = 0) -> Device: ...
    @property
    def properties(self) -> DeviceProperties: ...
    @property
    def allocator(self) -> CachingAllocator: ...
    @property
    def ffts_address(self) -> int: ...
    def memory_info(self) -> MemoryInfo: ...
    def synchronize(self, timeout: float | None = None) -> None: ...
    def create_stream(self, *, priority: int = 0, name: str | None = None) -> Stream: ...
    def create_graph_pool(self) -> GraphPool: ...
    def create_event(self, *, shareable: bool = False) -> Event: ...
    def bind(self) -> AbstractContextManager[None]: ...
    def copy_batch(
        self, pairs: Iterable[tuple[Source, Source]], *, stream: Stream | None = None
    ) -> None: ...
    def borrow_stream(self, obj: Lender | Address | Stream) -> Stream: ...
    def borrow_buffer(
        self, ptr: Address, shape: Shape, dtype: DType, *, owner: object = None
    ) -> Buffer: ...
    @overload
    def pinned(
        self, shape: Shape, dtype: type[_Element] | np.dtype[_Element]
    ) -> NDArray[_Element]: ...
    @overload
    def pinned(self, shape: Shape, dtype: DType) -> NDArray[np.generic]: ...
    def alloc(
        self, nbytes: SupportsIndex, *, stream: Stream | None = None, shareable: bool = False
    ) -> Buffer: ...
    def empty(
        self, shape: Shape, dtype: DType, *, stream: Stream | None = None, shareable: bool = False
    ) -> Buffer: ...
    def zeros(self, shape: Shape, dtype: DType, *, stream: Stream | None = None) -> Buffer: ...
    def full(
        self, shape: Shape, value: Scalar, dtype: DType, *, stream: Stream | None = None
    ) -> Buffer: ...
    def to_device(self, array: Source, *, stream: Stream | None = None) -> Buffer: ...
    def compile(
        self,
        source: str | PathLike[str],
        *,
        core: Literal["vector", "cube", "aicpu"] = "vector",
        defines: Mapping[str, object] | None = None,
        include_dirs: Sequence[str | PathLike[str]] = (),
        tiling: str | PathLike[str] | Sequence[str | PathLike[str]] | None = None,
        auto_sync: bool = True,
        debug: bool = False,
        options: Sequence[str] = (),
    ) -> Module: ...
    def load(
        self,
        path_or_bytes: str | PathLike[str] | HostBytes,
        *,
        core: Literal["vector", "cube", "aicpu"] | None = None,
    ) -> Module: ...

def opened_devices() -> list[Device]: ...
