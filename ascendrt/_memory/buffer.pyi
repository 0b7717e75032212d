import ctypes
from types import EllipsisType
from typing import Any, ClassVar, NoReturn, SupportsIndex, TypeAlias, final

import numpy as np
from typing_extensions import Buffer as HostBytes
from typing_extensions import CapsuleType

from ascendrt._device import Device
from ascendrt._memory.handles import BufferHandle
from ascendrt._runtime.base import Closable
from ascendrt._runtime.stream import Stream
from ascendrt._types import Array, DeviceTensor, DType, Scalar, Shape, Source

_Index: TypeAlias = SupportsIndex | slice | EllipsisType

@final
class Buffer(Closable):
    """Dense device memory with a shape and an element type.

    Buffers come from a Device's `empty`, `zeros`, `full`, `to_device` and `alloc`, or from
    `from_dlpack`. The memory is reused only once the last view is gone and queued work has no
    more use for it. A call with `stream=` is queued. One without waits for the streams that used
    the buffer, raises a fault of any of them, and is complete on return.

    Indexing takes integers and then at most one slice, and gives a view: `b[1]`, `b[1, 2]`,
    `b[1, 2:5]`. Assigning to such an index is a `fill` with a number, or else a `copy_from`.

    Attributes
    ----------
    device : Device
        The device whose memory this is.
    nbytes : int
        The size in bytes.
    """

    __dlpack_c_exchange_api__: ClassVar[CapsuleType]
    def __init__(self, *args: NoReturn, **kwargs: NoReturn) -> None: ...
    @property
    def ptr(self) -> int:
        """The device address. Uses of it are not tracked: see `record_stream`."""
    @property
    def nbytes(self) -> int:
        """The size in bytes."""
    @property
    def ndim(self) -> int:
        """The number of axes."""
    @property
    def itemsize(self) -> int:
        """The size of one element in bytes."""
    @property
    def size(self) -> int:
        """The number of elements."""
    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each axis, as a tuple."""
    @property
    def dtype(self) -> np.dtype[np.generic]:
        """The element type, as a NumPy dtype."""
    @property
    def device(self) -> Device:
        """The device that it belongs to."""
    @property
    def _as_parameter_(self) -> ctypes.c_void_p: ...
    def numpy(self) -> Array:
        """Copy the contents into a new NumPy array, after waiting for the work that uses them.

        Returns
        -------
        numpy.ndarray

        Raises
        ------
        KernelError
            If a stream that used the buffer has failed.
        """
    def item(self) -> Any:
        """The only element, as a Python number. It waits as `numpy` does.

        Raises
        ------
        ValueError
            If the buffer does not have exactly one element.
        """
    def copy_from(self, src: Source, *, stream: Stream | None = None) -> None:
        """Copy host or device data into this buffer. Nothing is converted.

        Parameters
        ----------
        src : array, tensor, Buffer or bytes-like
            It has the same element type and size. In host memory it may be strided. It may be
            on another device; peer access is then turned on, and `stream` may be of either.
        stream : Stream, optional
            The copy is queued there. It still blocks if `src` is pageable host memory.

        Raises
        ------
        TypeError
            If the element types differ.
        ValueError
            If the shapes differ, or the two overlap.
        """
    def copy_to(self, dst: HostBytes | DeviceTensor, *, stream: Stream | None = None) -> None:
        """Copy this buffer into host or device memory. Nothing is converted.

        Parameters
        ----------
        dst : array, tensor, Buffer or bytes-like
            It has the same element type and size. In host memory it may be strided. It may be
            on another device; peer access is then turned on, and `stream` may be of either.
        stream : Stream, optional
            The copy is queued there. It still blocks if `dst` is pageable host memory.

        Raises
        ------
        TypeError
            If the element types differ.
        ValueError
            If the shapes differ, the two overlap, or `dst` is read-only.
        """
    def fill(self, value: Scalar, *, stream: Stream | None = None) -> None:
        """Set every element to `value`.

        Parameters
        ----------
        value : number or NumPy scalar
            A real number is rounded to the nearest that the element type has.
        stream : Stream, optional
            The fill is queued there. Without it, the call blocks.

        Raises
        ------
        TypeError, OverflowError
            If the element type cannot hold `value`.
        """
    def share(self) -> BufferHandle:
        """A picklable handle, whose `open()` gives this buffer in another process, with no copy.

        Work is not ordered between processes: wait before you send the handle, or share an event.
        Keep the buffer until the others have opened theirs. The driver shares the whole
        allocation, also for a view.

        Returns
        -------
        BufferHandle

        Raises
        ------
        ValueError
            If the buffer was not made with `shareable=True`.
        """
    def record_stream(self, stream: Stream) -> None:
        """Count what `stream` has queued so far as a use of this buffer. It does not block.

        Call it after queuing work that was given the raw address.

        Parameters
        ----------
        stream : Stream
        """
    def view(self, dtype: DType) -> Buffer:
        """The same memory as another element type. The last axis takes up the difference.

        Parameters
        ----------
        dtype : NumPy or PyTorch dtype

        Raises
        ------
        ValueError
            If the last axis holds no whole number of the type, or is not aligned for it.
        """
    def reshape(self, shape: Shape, *more: SupportsIndex) -> Buffer:
        """The same memory in another shape, given as `reshape((2, 3))` or `reshape(2, 3)`.

        Parameters
        ----------
        shape : int or sequence of int
            One extent may be -1, which stands for whatever is left.
        *more : int
            The extents after the first, if `shape` is an int.

        Raises
        ------
        ValueError
            If the number of elements would change.
        """
    def __bool__(self) -> bool: ...
    def __len__(self) -> int: ...
    def __getitem__(self, key: _Index | tuple[_Index, ...], /) -> Buffer: ...
    def __setitem__(self, key: _Index | tuple[_Index, ...], value: Source, /) -> None: ...
    def __delitem__(self, key: NoReturn, /) -> NoReturn: ...
    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> NoReturn: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> CapsuleType: ...

def from_dlpack(obj: DeviceTensor) -> Buffer:
    """A Buffer over the memory of a tensor on an NPU. Nothing is copied, and it does not block.

    Parameters
    ----------
    obj : tensor, DLPack capsule or Buffer
        The memory stays valid until the Buffer, its views and queued work are done with it.

    Returns
    -------
    Buffer

    Raises
    ------
    TypeError
        If `obj` is no tensor, is in host memory, or has an element type that is not supported.
    ValueError
        If it is not dense, is on another kind of device, or is a consumed capsule.
    """

def copy_batch(device: Device, pairs: object, stream: Stream | None) -> None: ...
