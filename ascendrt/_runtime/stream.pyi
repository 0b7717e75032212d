import ctypes
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NoReturn, final

from ascendrt._device import Device
from ascendrt._runtime.base import Closable
from ascendrt._runtime.event import Event
from ascendrt.acl import aclrtStream

@final
class Stream(Closable):
    """A queue of device work that runs in order.

    Streams come from `Device.create_stream` and `Device.borrow_stream`. `close` waits for the
    queued work and raises what failed; dropping a stream does not wait.

    Attributes
    ----------
    device : Device
        The device that runs the work.
    """
    def __init__(self, *args: NoReturn, **kwargs: NoReturn) -> None: ...
    @property
    def device(self) -> Device:
        """The device that it belongs to."""
    @property
    def handle(self) -> aclrtStream:
        """The `aclrtStream`. Work queued through it is not tracked: see `Buffer.record_stream`."""
    @property
    def _as_parameter_(self) -> ctypes.c_void_p: ...
    @property
    def is_done(self) -> bool:
        """Whether all queued work has ended. A fault is left for the next wait."""
    @property
    def name(self) -> str | None:
        """The label that was given to `Device.create_stream`, or None. `repr` shows it."""
    @property
    def priority(self) -> int:
        """The stream's priority, from 0, the highest, to 7."""
    @property
    def is_capturing(self) -> bool:
        """Whether work on it is being captured instead of run, by us or by its lender."""
    def task_group(self) -> AbstractContextManager[TaskGroup]:
        """`with stream.task_group() as group:` marks captured launches that can be replaced.

        The block lies inside a capture of this stream, and has only launches on it.
        `TaskGroup.replace` later gives them other arguments.

        Raises
        ------
        ValueError
            On entering, if the stream is not capturing.
        """
    def synchronize(self, timeout: float | None = None) -> None:
        """Block until all queued work has ended. Ctrl-C interrupts it.

        Parameters
        ----------
        timeout : float, optional
            The most seconds to wait; 0 only polls. By default there is no limit.

        Raises
        ------
        DeviceTimeoutError
            If the time passes first. The work goes on.
        KernelError
            If a kernel faulted. A callback's exception and a `CheckError` are raised here too.
        """
    def record(self, event: Event | None = None) -> Event:
        """Record an event after the work queued so far. This does not wait.

        Parameters
        ----------
        event : Event, optional
            The event to record again. By default a new one is made.

        Returns
        -------
        Event
            The event that was recorded.
        """
    def wait(self, event_or_stream: Event | Stream) -> None:
        """Make later work on this stream wait. The host does not wait.

        Parameters
        ----------
        event_or_stream : Event or Stream
            An event, whose latest record is awaited, or a stream, for all that it has queued.
        """
    def call(self, function: Callable[[], object]) -> None:
        """Queue a call of `function()`, on a runtime thread and in stream order.

        Parameters
        ----------
        function : callable
            It may not allocate, submit or wait. What it raises is raised by the stream's next
            wait.
        """
    def capture(self, pool: GraphPool | None = None) -> AbstractContextManager[Graph, None]:
        """Record a block's work instead of running it: `with stream.capture() as graph`.

        Buffers that are allocated with `stream=` inside the block are the graph's temporaries:
        once one is dropped, later ones reuse its memory. Allocate inputs before the block.

        Parameters
        ----------
        pool : GraphPool, optional
            Where the temporaries come from, to share them with other graphs.

        Raises
        ------
        AscendError
            If the stream, or another graph of the pool, is being captured already.
        """

@final
class Graph(Closable):
    """Captured work. It keeps its buffers and modules alive, and replays on their addresses."""
    def __init__(self, *args: NoReturn, **kwargs: NoReturn) -> None: ...
    @property
    def device(self) -> Device:
        """The device that it belongs to."""
    def launch(self, stream: Stream) -> None:
        """Queue the captured work. This does not wait for it.

        Parameters
        ----------
        stream : Stream
            Any stream of the graph's device. Its next wait raises what fails in this replay.
        """

@final
class GraphPool(Closable):
    """Memory that several graphs share for their temporaries. Made by `Device.create_graph_pool`.

    Replays of its graphs run one after another, on whichever streams they are launched. The
    memory goes back to the allocator with the last of those graphs; closing the pool only ends
    further captures into it.
    """
    def __init__(self, *args: NoReturn, **kwargs: NoReturn) -> None: ...
    @property
    def device(self) -> Device:
        """The device that it belongs to."""

def create_graph_pool(device: Device) -> GraphPool: ...
def abort_stream(stream: Stream) -> None: ...
def abort_device(device: Device) -> list[str]: ...

@final
class TaskGroup(Closable):
    """Captured launches that can be replaced. It keeps its graph alive.

    It is made by `with stream.task_group() as group`, inside a capture.
    """
    def __init__(self, *args: NoReturn, **kwargs: NoReturn) -> None: ...
    @property
    def device(self) -> Device:
        """The device that it belongs to."""
    def replace(self, stream: Stream) -> AbstractContextManager[TaskGroup]:
        """`with group.replace(stream):` makes the block's launches replace those of the group.

        They do not run. There must be as many as the group has, and each may have other arguments
        and another block count. Entering blocks until the graph's queued replays have ended, and
        leaving until `stream` has made the change.

        Parameters
        ----------
        stream : Stream
            It is not capturing, and the block launches on it.

        Raises
        ------
        AscendError
            If the block has too many or too few launches, or other work.
        """
