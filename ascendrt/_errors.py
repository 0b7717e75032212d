"""The exceptions. All pickle, with their attributes."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ascendrt.rt import RtError


class AscendError(RuntimeError):
    """A failure of the runtime or of ascendrt.

    `code`, `name`, `call` and `rt_error` are None where no runtime call failed.
    """

    code: int | None = None
    name: str | None = None
    call: str | None = None

    @property
    def rt_error(self) -> RtError | None:
        """The legacy `rtError_t` value that corresponds to `code`, if one does."""
        from ascendrt._raw.legacy_errors import legacy_error  # noqa: PLC0415 (keeps the import quick)

        return None if self.code is None else legacy_error(self.code)


class OutOfMemoryError(AscendError, MemoryError):
    """Memory ran out. The byte counts are set where one of our allocators was asked."""

    requested: int | None = None
    live: int | None = None
    cached: int | None = None
    pending: int | None = None
    largest_free: int | None = None
    held_elsewhere: int | None = None
    limit: int | None = None


class DeviceTimeoutError(AscendError, TimeoutError):
    """A wait expired. The work goes on, and a later wait can succeed."""


class KernelError(AscendError):
    """Queued work faulted or ran past its execution timeout."""

    #: The kernels launched on the stream since its last good wait, oldest first.
    launches: tuple[str, ...] = ()


class NotSupportedError(AscendError):
    """The loaded runtime, or the chip, lacks the feature."""


class BackendError(AscendError):
    """No usable runtime library could be loaded, or a setting is wrong."""


class CompileError(AscendError):
    """A kernel source did not compile. The message ends with the first error."""

    #: The names that the source uses and the host device lacks. Empty for an ordinary mistake.
    unsupported: tuple[str, ...] = ()


class MachineError(CompileError):
    """A build failed because of the machine, as with no compiler or a full disk."""


class CheckError(AscendError):
    """The checker found a bug in the program."""

    #: race, use-after-free, out-of-bounds, uninitialized, bad-pointer, leak, pipe, flag,
    #: cache-line, state or overflow.
    kind: str = ""
