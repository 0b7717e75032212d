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
    """One NPU. There is one shared object for each index, and it is never closed.

    Parameters
    ----------
    index : int
        From 0 to `device_count() - 1`.

    Raises
    ------
    AscendError
        If there is no such device, or this process is a forked child.
    """
    def __new__(cls, index: SupportsIndex | Device = 0) -> Device: ...
    @property
    def properties(self) -> DeviceProperties:
        """The chip's name, core counts and memory sizes."""
    @property
    def allocator(self) -> CachingAllocator:
        """The CachingAllocator that this device's buffers come from."""
    @property
    def ffts_address(self) -> int:
        """The address that kernels synchronise through across cores."""
    def memory_info(self) -> MemoryInfo:
        """Free and total bytes, as the driver sees them: cached memory is not free."""
    def synchronize(self, timeout: float | None = None) -> None:
        """Block until all streams are idle.

        Parameters
        ----------
        timeout : float, optional
            The most seconds to wait. 0 only polls.

        Raises
        ------
        KernelError
            The first failure of any stream.
        DeviceTimeoutError
            If the time runs out. The work goes on.
        """
    def create_stream(self, *, priority: int = 0, name: str | None = None) -> Stream:
        """A new stream. It has no ordering with any other.

        Parameters
        ----------
        priority : int
            From 0, the highest, to 7. The host device keeps it, and schedules all streams alike.
        name : str, optional
            A label for `Stream.name` and `repr`.

        Raises
        ------
        ValueError
            If the priority is out of range.
        """
    def create_graph_pool(self) -> GraphPool:
        """Make a pool in which graphs share their temporaries: see `Stream.capture`."""
    def create_event(self, *, shareable: bool = False) -> Event:
        """A new event, for `Stream.record`.

        Parameters
        ----------
        shareable : bool
            Whether `Event.share` can give it to other processes. Such an event keeps no time, and
            cannot be used in a capture.
        """
    def bind(self) -> AbstractContextManager[None]:
        """Make this device's context current on this thread, for code that calls CANN itself.

        Used in a `with` statement, it puts the thread's earlier context back at the end. The
        runtime cannot unbind a thread, so one that had no context keeps this one.
        """
    def copy_batch(
        self, pairs: Iterable[tuple[Source, Source]], *, stream: Stream | None = None
    ) -> None:
        """Make many copies in one call. All are checked first, and they run in no set order.

        Parameters
        ----------
        pairs : iterable of (dst, src)
            One of each pair is a Buffer of this device. The other is whatever `Buffer.copy_from`
            or `Buffer.copy_to` takes.
        stream : Stream, optional
            The copies are queued there. The call still blocks if any has pageable host memory.

        Raises
        ------
        TypeError, ValueError
            If a pair does not match. The message gives its index, and nothing is copied.
        """
    def borrow_stream(self, obj: Lender | Address | Stream) -> Stream:
        """A Stream over another library's, which is never destroyed by ascendrt.

        Parameters
        ----------
        obj : object with `npu_stream`, or an `aclrtStream` handle
            It is kept alive, and `npu_stream` is read before each submission. Close the Stream
            before the owner destroys the handle.
        """
    def borrow_buffer(
        self, ptr: Address, shape: Shape, dtype: DType, *, owner: object = None
    ) -> Buffer:
        """A Buffer over device memory of any origin. Nothing is copied.

        Parameters
        ----------
        ptr : int or ctypes.c_void_p
            The device address.
        shape : int or sequence of int
        dtype : NumPy or PyTorch dtype
        owner : object, optional
            It is kept alive until the Buffer, its views and queued work are done.

        Raises
        ------
        ValueError
            If `ptr` is null and the shape is not empty.
        """
    @overload
    def pinned(self, shape: Shape, dtype: type[_Element] | np.dtype[_Element]) -> NDArray[_Element]:
        """An uninitialised NumPy array in page-locked memory, with which copies are asynchronous.

        Parameters
        ----------
        shape : int or sequence of int
        dtype : NumPy or PyTorch dtype

        Raises
        ------
        OutOfMemoryError
            If there is no room, even after the cache has been released.
        """
    @overload
    def pinned(self, shape: Shape, dtype: DType) -> NDArray[np.generic]:
        """An uninitialised NumPy array in page-locked memory, with which copies are asynchronous.

        Parameters
        ----------
        shape : int or sequence of int
        dtype : NumPy or PyTorch dtype

        Raises
        ------
        OutOfMemoryError
            If there is no room, even after the cache has been released.
        """
    def alloc(
        self, nbytes: SupportsIndex, *, stream: Stream | None = None, shareable: bool = False
    ) -> Buffer:
        """A buffer of uninitialised bytes. It blocks only if the allocator's cache has no room.

        Parameters
        ----------
        nbytes : int
        stream : Stream, optional
            The stream that will use it first. It may then be memory that earlier work there uses.
        shareable : bool
            Whether `Buffer.share` can give it to other processes. It then comes straight from the
            driver, in whole pages of 2 MiB.

        Raises
        ------
        OutOfMemoryError
            If there is no room, even after the cache has been released.
        """
    def empty(
        self, shape: Shape, dtype: DType, *, stream: Stream | None = None, shareable: bool = False
    ) -> Buffer:
        """An uninitialised buffer. It blocks only if the allocator's cache has no room.

        Parameters
        ----------
        shape : int or sequence of int
        dtype : NumPy or PyTorch dtype
        stream : Stream, optional
            The stream that will use it first. It may then be memory that earlier work there uses.
        shareable : bool
            Whether `Buffer.share` can give it to other processes. It then comes straight from the
            driver, in whole pages of 2 MiB.

        Raises
        ------
        OutOfMemoryError
            If there is no room, even after the cache has been released.
        """
    def zeros(self, shape: Shape, dtype: DType, *, stream: Stream | None = None) -> Buffer:
        """A buffer of zeros.

        Parameters
        ----------
        shape : int or sequence of int
        dtype : NumPy or PyTorch dtype
        stream : Stream, optional
            The fill is queued there. Without it, the call blocks.

        Raises
        ------
        OutOfMemoryError
            If there is no room, even after the cache has been released.
        """
    def full(
        self, shape: Shape, value: Scalar, dtype: DType, *, stream: Stream | None = None
    ) -> Buffer:
        """A buffer with `value` in every element.

        Parameters
        ----------
        shape : int or sequence of int
        value : number or NumPy scalar
        dtype : NumPy or PyTorch dtype
        stream : Stream, optional
            The fill is queued there. Without it, the call blocks.

        Raises
        ------
        OutOfMemoryError
            If there is no room, even after the cache has been released.
        TypeError, OverflowError
            If the element type cannot hold `value`.
        """
    def to_device(self, array: Source, *, stream: Stream | None = None) -> Buffer:
        """A new buffer with the shape, type and values of `array`.

        Parameters
        ----------
        array : array, tensor, Buffer or bytes-like
        stream : Stream, optional
            The copy is queued there. It still blocks if `array` is pageable host memory.

        Raises
        ------
        OutOfMemoryError
            If there is no room, even after the cache has been released.
        TypeError
            If device memory cannot hold the element type.
        """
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
    ) -> Module:
        """Build Ascend C source and load it. This blocks; an unchanged source comes from a cache.

        Parameters
        ----------
        source : str or Path
            The source text, or a file.
        core : {"vector", "cube", "aicpu"}
            The core type of kernels that do not show their own.
        defines : mapping, optional
            Macros, by name.
        include_dirs : sequence of paths
            Where to look for headers.
        tiling : str or Path, or a list of them, optional
            The headers that hold the operator's tiling structs, as text or as files.
        auto_sync : bool
            Whether the NPU's compiler synchronises vector and scalar operations by itself. The
            checker assumes the same. `--cce-auto-sync=off` in `options` also turns it off.
        debug : bool
            Build for a debugger: with debug information and, on the host device, unoptimised.
        options : sequence of str
            Further compiler flags. The host device ignores those that start with `--cce-`.

        Returns
        -------
        Module

        Raises
        ------
        CompileError
            The source does not compile, or there is no compiler.
        NotSupportedError
            Kernels of this kind cannot be built for this chip.
        """
    def load(
        self,
        path_or_bytes: str | PathLike[str] | HostBytes,
        *,
        core: Literal["vector", "cube", "aicpu"] | None = None,
    ) -> Module:
        """Load a kernel binary. This blocks until it is on the device.

        Parameters
        ----------
        path_or_bytes : path or bytes-like
            The binary's file, or its content.
        core : {"vector", "cube", "aicpu"}, optional
            The core type, for an NPU object that has no record of it.

        Returns
        -------
        Module

        Raises
        ------
        ValueError
            It is no kernel binary, or `core` contradicts its records.
        NotSupportedError
            It is an NPU object, and this is the host device.
        """

def opened_devices() -> list[Device]: ...
