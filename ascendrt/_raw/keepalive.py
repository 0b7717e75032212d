"""Holds the Python objects that the runtime still needs after a raw call has returned."""

from __future__ import annotations

import itertools
import threading
import weakref
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

from ascendrt._runtime import driver as _driver

_T = TypeVar("_T")

# A stream queues at most 2,048 tasks, and a task keeps at most two objects. Whatever is older
# than that has run, even on a stream that nobody waits for.
_MOST_PER_STREAM = 2 * 2048 + 2


class _Busy(NamedTuple):
    context: int
    held: deque[tuple[int, object]]  # with the ticket drawn after its task was queued


# A wait draws a ticket before it starts; when it succeeds, all with earlier tickets has run.
tickets = itertools.count(1)
busy_streams: dict[int, _Busy] = {}
_lock = threading.RLock()  # guards busy_streams; dropping an object may come back here
_by_handle: dict[int, list[object]] = {}
_queued_callbacks: dict[int, Callable[[], object]] = {}
# These run at each replay, and live as long as their graph keeps them.
_captured_callbacks: weakref.WeakValueDictionary[int, partial[object]]
_captured_callbacks = weakref.WeakValueDictionary()


def keep(handle: int, target: object) -> None:
    _by_handle.setdefault(handle, []).append(target)


def kept_by(handle: int) -> list[object] | None:
    return _by_handle.get(handle)


def take(handle: int) -> list[object]:
    """Call it before destroying the handle, which another thread may be given at once."""
    return _by_handle.pop(handle, [])


def put_back(handle: int, taken: list[object]) -> None:
    for target in taken:
        keep(handle, target)


def keep_for_stream(stream: int, target: object) -> None:
    """Hold `target` for the task that this thread has just queued."""
    if graph := _driver.capturing_graph(stream):
        keep(graph, target)
        return
    stream = stream or _driver.default_stream()
    ticket = next(tickets)
    if _driver.is_idle(stream):  # as after any copy with pageable memory
        _drop(stream, ticket)
        return
    fresh = _Busy(_driver.current_context(), deque())
    with _lock:
        held = busy_streams.setdefault(stream, fresh).held
        held.append((ticket, target))
        oldest = held.popleft() if len(held) > _MOST_PER_STREAM else None
    del oldest  # outside the lock: a destructor may wait


def _drop(stream: int, ticket: int) -> None:
    passed = []
    with _lock:
        busy = busy_streams.get(stream)
        if busy is None:
            return
        while busy.held and busy.held[0][0] < ticket:
            passed.append(busy.held.popleft())
        if not busy.held:
            busy_streams.pop(stream, None)


def stream_drained(stream: int, ticket: int) -> None:
    _drop(stream or _driver.default_stream(), ticket)


def context_drained(context: int, ticket: int) -> None:
    for stream, busy in busy_streams.copy().items():
        if busy.context == context:
            _drop(stream, ticket)


def device_drained(ticket: int) -> None:
    context_drained(_driver.current_context(), ticket)


def add_callback(stream: int, function: Callable[[_T], object], payload: _T) -> int:
    """Give the token under which `run_callback` calls `function(payload)`."""
    token, call = next(tickets), partial(function, payload)
    if graph := _driver.capturing_graph(stream):
        _captured_callbacks[token] = call
        keep(graph, call)
    else:
        _queued_callbacks[token] = call
    return token


def forget_callback(token: int | None) -> None:
    if token is not None:
        _queued_callbacks.pop(token, None)


def run_callback(token: int) -> None:
    call = _queued_callbacks.pop(token, None) or _captured_callbacks.get(token)
    if call is not None:
        call()
