from typing import Literal, final

@final
class LaunchConfig:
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
    def timeout(self) -> float | None: ...
    @property
    def schedule(self) -> Literal["normal", "batch"] | None: ...
    @property
    def dynamic_ub_bytes(self) -> int | None: ...
    @property
    def engine(self) -> Literal["cube", "vector"] | None: ...
    @property
    def block_offset(self) -> int | None: ...
    @property
    def block_prefetch(self) -> bool | None: ...
    @property
    def dump(self) -> bool | None: ...
    @property
    def profiling(self) -> bool | None: ...
