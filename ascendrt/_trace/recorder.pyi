from collections.abc import Callable

from typing_extensions import Self, disjoint_base

from ascendrt._trace.events import Frame, Kind, TraceEvent

MOST_EVENTS: int
KINDS: tuple[Kind, ...]

@disjoint_base
class Log:
    def __init__(
        self,
        make_event: type[TraceEvent],
        make_stack: Callable[[str], tuple[Frame, ...]],
        capacity: int,
        stack_depth: int,
        device_times: bool,
        descriptor: int = -1,
    ) -> None: ...
    @property
    def dropped(self) -> int: ...
    @property
    def dropped_texts(self) -> int: ...
    def elapsed_ns(self) -> int: ...
    def read(self) -> tuple[list[TraceEvent], list[int]]: ...

@disjoint_base
class Range:
    def end(self) -> None: ...

def begin_compile(name: bytes) -> Range: ...

@disjoint_base
class Session:
    def __new__(
        cls,
        log: Log,
        before: Callable[[TraceEvent], object] | None,
        after: Callable[[TraceEvent], object] | None,
        on_error: Callable[[BaseException], None],
    ) -> Self: ...
    def stop(self) -> None: ...
    def annotate(self, kind: Kind, name: bytes) -> Range: ...
