"""A scope for trying one kernel."""

from __future__ import annotations

import contextlib
import math
import operator
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import numpy as np

from ascendrt._device import Device
from ascendrt._errors import AscendError, CheckError
from ascendrt._memory.buffer import Buffer, from_dlpack
from ascendrt._memory.sources import as_host_array
from ascendrt._ops.operation import layout_of, limit_stream
from ascendrt._runtime.base import checking

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from typing_extensions import Self

    from ascendrt._runtime.stream import Stream
    from ascendrt._types import DType, Scalar, Shape, Source, Tensor

WORKSPACE_BYTE = 0xAA
GUARD_BYTE = 0xC5
GUARD_BYTES = 512
ALIGNMENT = 64
LONGEST_TIMEOUT = 2**32


class _Tracked(NamedTuple):
    buffer: Buffer
    whole: Buffer  # with the guards
    address: int
    guard_bytes: int = 0
    filling: bytes | None = None  # one element


def _failure(kind: str, message: str) -> CheckError:
    error = CheckError(message)
    error.kind = kind
    return error


def _count(value: int, name: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a number of bytes, not {type(value).__name__}")
    if value < 0:
        raise ValueError(f"{name} must not be negative: {value}")
    return operator.index(value)


def _as_buffer(buffer: Tensor) -> Buffer:
    if isinstance(buffer, np.ndarray) or not hasattr(buffer, "__dlpack__"):
        raise TypeError(f"expected a Buffer or a device tensor, not {type(buffer).__name__}")
    return buffer if isinstance(buffer, Buffer) else from_dlpack(buffer)


class DevContext:
    """A stream with time limits, a workspace, and buffers that are checked and freed on closing.

    Parameters
    ----------
    device : Device or int
    workspace : int
        The size of `workspace`, whose bytes are 0xAA.
    timeout : float or None
        Seconds for each wait for the stream and each kernel on it.
    guard_bytes : int, optional
        How many marked bytes surround each buffer, rounded up to 64. By default 512, or none under
        the checker, which finds the stray access itself.
    """

    def __init__(
        self,
        device: Device | int = 0,
        *,
        workspace: int = 64 << 20,
        timeout: float | None = 1.0,
        guard_bytes: int | None = None,
    ) -> None:
        self._device = Device(device)
        if guard_bytes is None:
            guard_bytes = 0 if checking() else GUARD_BYTES
        self._guard_bytes = math.ceil(_count(guard_bytes, "guard_bytes") / ALIGNMENT) * ALIGNMENT
        self._tracked: list[_Tracked] = []
        self._closed = False
        self._process = os.getpid()
        self._stream = self._device.create_stream()
        try:
            self.timeout = timeout
            self._workspace = self.full(_count(workspace, "workspace"), WORKSPACE_BYTE, np.uint8)
        except BaseException:
            self.close()
            raise

    @property
    def device(self) -> Device:
        """The device under test."""
        return self._device

    @property
    def stream(self) -> Stream:
        """The stream that the context's work is queued on."""
        self._ensure_open()
        return self._stream

    @property
    def workspace(self) -> Buffer:
        """The context's workspace buffer."""
        self._ensure_open()
        return self._workspace

    @property
    def buffers(self) -> tuple[Buffer, ...]:
        """The tracked buffers, oldest first. The workspace is the first."""
        self._ensure_open()
        return tuple(tracked.buffer for tracked in self._tracked)

    @property
    def timeout(self) -> float | None:
        """The limit, in seconds, of the stream's waits and kernels that name none of their own."""
        return self._timeout

    @timeout.setter
    def timeout(self, timeout: float | None) -> None:
        if timeout is not None and not hasattr(timeout, "__float__"):
            raise TypeError(f"timeout must be seconds or None, not {type(timeout).__name__}")
        if timeout is not None and not 0 < timeout <= LONGEST_TIMEOUT:
            raise ValueError(f"timeout must be a positive number of seconds or None, not {timeout}")
        limit_stream(self.stream, timeout)
        self._timeout = timeout

    def full(self, shape: Shape, value: Scalar, dtype: DType) -> Buffer:
        """A tracked buffer with `value` in every element.

        It blocks until the buffer is filled.

        Parameters
        ----------
        shape : int or sequence of int
        value : number
            `check_written` later looks for elements that still have it.
        dtype : dtype
        """
        tracked = self._allocate(shape, dtype)
        buffer = tracked.buffer
        buffer.fill(value)
        self._tracked.append(tracked._replace(filling=buffer.reshape(-1)[:1].numpy().tobytes()))
        return buffer

    def to_device(self, array: Source) -> Buffer:
        """A tracked buffer with the shape, type and values of a host array.

        It blocks until the copy is done.

        Parameters
        ----------
        array : array, CPU tensor or bytes-like
        """
        values = as_host_array(array, "array")
        tracked = self._allocate(values.shape, values.dtype)
        tracked.buffer.copy_from(values)
        self._tracked.append(tracked)
        return tracked.buffer

    def track(self, buffer: Tensor) -> Buffer:
        """Have a buffer from elsewhere closed with the context, and return it.

        Parameters
        ----------
        buffer : Buffer or tensor

        Returns
        -------
        Buffer
            `buffer` itself, or one over the tensor's memory.

        Raises
        ------
        ValueError
            If it is on another device.
        """
        buffer = _as_buffer(buffer)
        self._require_own_device(buffer)
        if not any(known is buffer for known in self.buffers):
            self._tracked.append(_Tracked(buffer, buffer, buffer.ptr))
        return buffer

    def tensor_list(self, buffers: Iterable[Tensor]) -> Buffer:
        """The descriptor through which a kernel takes a list of tensors, which become tracked.

        Its 64-bit words are the byte offset of the pointer table; each tensor's rank and extents;
        then the pointers. A launch does not see the tensors behind it, so use `read` for them.

        Parameters
        ----------
        buffers : iterable of Buffer or tensor
        """
        tensors = [self.track(buffer) for buffer in buffers]
        shapes = [word for tensor in tensors for word in (len(tensor.shape), *tensor.shape)]
        words = [8 * (1 + len(shapes)), *shapes, *(tensor.ptr for tensor in tensors)]
        return self.to_device(np.array(words, np.uint64))

    def synchronize(self) -> None:
        """Wait for the stream, and raise what failed or wrote to a guard.

        Raises
        ------
        KernelError, DeviceTimeoutError
            If a kernel failed, or the stream was not done within `timeout`.
        CheckError
            If a guard was overwritten, or the checker has found something.
        """
        self.stream.synchronize()
        self._check_guards()

    def read(self, buffer: Tensor, dtype: DType | None = None) -> NDArray[np.number]:
        """Synchronize, then copy a buffer back, as its own element type or viewed as `dtype`.

        Parameters
        ----------
        buffer : Buffer or tensor
        dtype : dtype, optional

        Raises
        ------
        KernelError, DeviceTimeoutError
            If a kernel failed, or the stream was not done within `timeout`.
        CheckError
            If a guard was overwritten, or the checker has found something.
        """
        buffer = _as_buffer(buffer)
        self.synchronize()
        return (buffer if dtype is None else buffer.view(dtype)).numpy()

    def dump(self, buffer: Tensor | None = None, nbytes: int = 64) -> str:
        """The first bytes of a buffer, by default the newest, as 16-bit words in hexadecimal.

        It waits and raises as `read` does.

        Parameters
        ----------
        buffer : Buffer or tensor, optional
        nbytes : int
            How many bytes to show.
        """
        buffer = self.buffers[-1] if buffer is None else _as_buffer(buffer)
        data = self.read(buffer.reshape(-1).view(np.uint8)[: _count(nbytes, "nbytes")]).tobytes()
        return " ".join(data[at : at + 2][::-1].hex() for at in range(0, len(data), 2))

    def check_written(self, buffer: Buffer) -> None:
        """Raise CheckError if an element still has the value that `full` gave it.

        It first waits and raises as `read` does.

        Parameters
        ----------
        buffer : Buffer
            One that this context's `full` returned.
        """
        self._ensure_open()
        filling = next((one.filling for one in self._tracked if one.buffer is buffer), None)
        if filling is None:
            raise ValueError("check_written takes a buffer that this context's full() returned")
        data = self.read(buffer.reshape(-1), np.uint8).reshape(-1, buffer.dtype.itemsize)
        if buffer.size == 0:
            return
        same = np.flatnonzero((data == np.frombuffer(filling, np.uint8)).all(axis=1))
        if same.size:
            first = [int(index) for index in np.unravel_index(same[0], buffer.shape)]
            raise _failure(
                "uninitialized",
                f"{same.size} of the {buffer.size} elements of {buffer!r} were not written, "
                f"first at {first}",
            )

    def close(self) -> None:
        """Wait for the stream, free the buffers, and raise what failed or timed out.

        After a timeout, the memory goes back only once the work has ended.
        """
        if self._closed:
            return
        self._closed = True
        try:
            # A kernel may have had the address in a tensor list, or through ctypes.
            for tracked in self._tracked:
                # The user may have closed it, or the stream. The wait reports all else.
                with contextlib.suppress(ValueError, AscendError):
                    tracked.whole.record_stream(self._stream)
        finally:
            self._finish()

    def __enter__(self) -> Self:
        self._ensure_open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a DevContext cannot be pickled or copied")

    def __repr__(self) -> str:
        if self._closed:
            return "<DevContext closed>"
        return f"<DevContext on device {self._device.index}: {len(self._tracked)} buffer(s)>"

    def _ensure_open(self) -> None:
        if self._closed:
            raise ValueError("the DevContext is closed")

    def _require_own_device(self, buffer: Buffer) -> None:
        if buffer.device is not self._device:
            raise ValueError(f"{buffer!r} is not on the context's device, {self._device.index}")

    def _finish(self) -> None:
        try:
            self._stream.close()
            if os.getpid() == self._process:  # a forked child has no device memory to look at
                self._check_guards()
        finally:
            while self._tracked:
                tracked = self._tracked.pop()
                tracked.buffer.close()
                tracked.whole.close()

    def _allocate(self, shape: Shape, dtype: DType) -> _Tracked:
        self._ensure_open()
        extents, element, nbytes = layout_of(shape, dtype)
        guard = self._guard_bytes
        whole = self._device.alloc(nbytes + 2 * guard)
        whole[:guard].fill(GUARD_BYTE)
        whole[guard + nbytes :].fill(GUARD_BYTE)
        buffer = whole[guard : guard + nbytes].view(element).reshape(extents)
        return _Tracked(buffer, whole, buffer.ptr, guard)

    def _check_guards(self) -> None:
        """Report each stray write once."""
        for tracked in self._tracked:
            size, buffer = tracked.guard_bytes, tracked.buffer
            for start in (-size, buffer.nbytes) if size else ():
                # By its address, so as not to wait for other streams that use the buffer.
                guard = self._device.borrow_buffer(tracked.address + start, size, np.uint8)
                changed = np.flatnonzero(guard.numpy() != GUARD_BYTE)
                if changed.size:
                    guard.fill(GUARD_BYTE)
                    raise _failure(
                        "out-of-bounds",
                        f"{changed.size} guard byte(s) {'before' if start < 0 else 'after'} the "
                        f"{buffer.dtype} {buffer.shape} buffer at {tracked.address:#x} were "
                        f"overwritten, first at offset {start + changed[0]} of its "
                        f"{buffer.nbytes} bytes",
                    )
