from typing import Literal, final

@final
class LaunchConfig:
    """The attributes of a launch. One left at None is not sent, and keeps the runtime's default.

    Parameters
    ----------
    timeout : float
        Seconds of execution. The chip rounds it up to ticks of about 4.3 s.
    schedule : {"normal", "batch"}
        With "batch" the launch starts only once all the cores that it needs are free.
    dynamic_ub_bytes : int
        The size of the dynamic unified buffer, on the Ascend 950.
    engine : {"cube", "vector"}
        The kind of core, on the 310P.
    block_offset : int
        The index of the first block, on the 310P.
    block_prefetch, dump, profiling : bool
        Switches of the runtime.

    Raises
    ------
    ValueError, OverflowError
        If a value is not one that its attribute takes.
    """
    def __new__(
        cls,
        *,
        timeout: float | None = None,
        schedule: Literal["normal", "batch"] | None = None,
        dynamic_ub_bytes: int | None = None,
        engine: Literal["cube", "vector"] | None = None,
        block_offset: int | None = None,
        block_prefetch: bool | None = None,
        dump: bool | None = None,
        profiling: bool | None = None,
    ) -> LaunchConfig: ...
    @property
    def timeout(self) -> float | None:
        """The execution timeout in seconds, or None."""
    @property
    def schedule(self) -> Literal["normal", "batch"] | None:
        """When the launch may start, or None for the runtime's default."""
    @property
    def dynamic_ub_bytes(self) -> int | None:
        """The dynamic unified buffer's size on an Ascend 950, or None."""
    @property
    def engine(self) -> Literal["cube", "vector"] | None:
        """The engine on a 310P, or None."""
    @property
    def block_offset(self) -> int | None:
        """The first block's number on a 310P, or None."""
    @property
    def block_prefetch(self) -> bool | None:
        """Whether block tasks are prefetched, or None."""
    @property
    def dump(self) -> bool | None:
        """Whether the launch's data is dumped, or None."""
    @property
    def profiling(self) -> bool | None:
        """Whether the launch is profiled, or None."""
