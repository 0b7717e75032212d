"""What the test device offers as `torch.npu`. The names and their meanings are torch_npu's."""

from __future__ import annotations

import contextlib
import functools
import itertools
import threading
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NoReturn

import torch

import ascendrt as art
from ascendrt.torch._ordering import library

DeviceLike = torch.device | str | int | None
# As in torch_npu, `Stream()` hands out a device's streams in turn, and none is ever destroyed.
_POOLED_STREAMS = 32
_DEVICE_TYPE = torch._C._autograd.DeviceType.PrivateUse1.value
_turns = itertools.count()
_pools: dict[int, list[art.Stream]] = {}


class _Current(threading.local):
    def __init__(self) -> None:
        self.device = 0
        self.stream_ids: dict[int, int] = {}
        self.entered: list[contextlib.AbstractContextManager[None]] = []


_current = _Current()


def _index(device: DeviceLike) -> int:
    if isinstance(device, int):
        return device
    named = torch.device("npu" if device is None else device)
    if named.type != "npu":
        raise ValueError(f"Expected a npu device, but got: {device}")
    return _current.device if named.index is None else named.index


def _pool(index: int) -> list[art.Stream]:
    """A device's streams, by their ids. The first is its default stream."""
    if index not in _pools:
        opened = art.Device(index)
        _pools.setdefault(index, [opened.create_stream() for _ in range(1 + _POOLED_STREAMS)])
    return _pools[index]


def _queue(device: DeviceLike) -> art.Stream:
    """The stream that this thread's operators on `device` go to."""
    index = _index(device)
    return _pool(index)[_current.stream_ids.get(index, 0)]


def _underlying(stream: torch.Stream) -> art.Stream:
    return _pool(stream.device_index)[stream.stream_id]


class Stream(torch.Stream):
    """A queue of work on one device. `priority` has no effect."""

    def __new__(cls, device: DeviceLike = None, priority: int = 0) -> Stream:
        return cls._numbered(_index(device), 1 + next(_turns) % _POOLED_STREAMS)

    @classmethod
    def _numbered(cls, index: int, number: int) -> Stream:
        _pool(index)
        made: Any = torch.Stream.__new__
        stream: Stream = made(cls, stream_id=number, device_index=index, device_type=_DEVICE_TYPE)
        return stream

    @property
    def npu_stream(self) -> int:
        """The `aclrtStream`."""
        return int(_underlying(self).handle)

    @property
    def _as_parameter_(self) -> object:
        return _underlying(self)._as_parameter_

    def query(self) -> bool:
        return _underlying(self).is_done

    def synchronize(self) -> None:
        _underlying(self).synchronize()

    def wait_stream(self, stream: torch.Stream) -> None:
        _underlying(self).wait(_underlying(stream))

    def wait_event(self, event: Any) -> None:
        event.wait(self)

    def record_event(self, event: Any = None) -> Any:
        event = event or Event()
        event.record(self)
        return event

    def __enter__(self) -> Stream:
        _current.entered.append(stream(self))
        _current.entered[-1].__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        _current.entered.pop().__exit__(*exception)


class Event:
    """A point in a stream. One that has not been recorded counts as complete."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False) -> None:
        self._is_timed = enable_timing
        self._event: art.Event | None = None

    def record(self, stream: torch.Stream | None = None) -> None:
        self._event = _underlying(stream or current_stream()).record(self._event)

    def wait(self, stream: torch.Stream | None = None) -> None:
        if self._event is not None:
            _underlying(stream or current_stream()).wait(self._event)

    def query(self) -> bool:
        return self._event is None or self._event.is_done

    def synchronize(self) -> None:
        if self._event is not None:
            self._event.synchronize()

    def elapsed_time(self, end_event: Event) -> float:
        """In milliseconds of this CPU, which say nothing about an NPU."""
        if not (self._is_timed and end_event._is_timed and self._event and end_event._event):
            raise RuntimeError("both events must be made with enable_timing=True, and recorded")
        return self._event.elapsed_ms(end_event._event)


def is_available() -> bool:
    return device_count() > 0


def is_initialized() -> bool:
    return bool(_pools)


def init() -> None:
    _pool(_current.device)


def is_bf16_supported() -> bool:
    return True


def device_count() -> int:
    return art.device_count()


def current_device() -> int:
    return _current.device


def set_device(device: DeviceLike) -> None:
    index = _index(device)
    _pool(index)
    # A launcher that is called through ctypes needs the thread to be bound to that device.
    library.aclrtSetDevice(index)
    _current.device = index


@contextlib.contextmanager
def device(device: DeviceLike) -> Iterator[None]:
    before = current_device()
    set_device(device)
    try:
        yield
    finally:
        set_device(before)


def get_device_name(device: DeviceLike = None) -> str:
    return art.Device(_index(device)).properties.name


def get_device_properties(device: DeviceLike = None) -> SimpleNamespace:
    found = art.Device(_index(device)).properties
    return SimpleNamespace(
        name=found.name,
        total_memory=found.total_memory,
        cube_core_num=found.cube_cores,
        vector_core_num=found.vector_cores,
    )


def synchronize(device: DeviceLike = None) -> None:
    art.Device(_index(device)).synchronize()


def default_stream(device: DeviceLike = None) -> Stream:
    return Stream._numbered(_index(device), 0)


def current_stream(device: DeviceLike = None) -> Stream:
    index = _index(device)
    return Stream._numbered(index, _current.stream_ids.get(index, 0))


def set_stream(stream: torch.Stream) -> None:
    set_device(stream.device_index)
    _current.stream_ids[stream.device_index] = stream.stream_id


@contextlib.contextmanager
def stream(stream: torch.Stream | None) -> Iterator[None]:
    chosen = stream or current_stream()
    before = current_stream(chosen.device_index)
    with device(chosen.device_index):
        set_stream(chosen)
        try:
            yield
        finally:
            set_stream(before)


def _counter(name: str, device: DeviceLike = None) -> int:
    return art.Device(_index(device)).allocator.stats()[name]


memory_allocated = functools.partial(_counter, "allocated")
memory_reserved = functools.partial(_counter, "reserved")
max_memory_allocated = functools.partial(_counter, "peak_allocated")
max_memory_reserved = functools.partial(_counter, "peak_reserved")


def reset_peak_memory_stats(device: DeviceLike = None) -> None:
    art.Device(_index(device)).allocator.reset_peaks()


def mem_get_info(device: DeviceLike = None) -> tuple[int, int]:
    info = art.Device(_index(device)).memory_info()
    return info.free, info.total


def empty_cache() -> None:
    for index in list(_pools):
        art.Device(index).allocator.empty_cache()


# Operators run on the CPU, so its generator gives their random numbers.
def manual_seed(seed: int) -> None:
    torch.default_generator.manual_seed(int(seed))


def get_rng_state(device: DeviceLike = None) -> torch.Tensor:
    return torch.get_rng_state()


def set_rng_state(new_state: torch.Tensor, device: DeviceLike = None) -> None:
    torch.set_rng_state(new_state)


manual_seed_all = manual_seed


def _is_in_bad_fork() -> bool:
    return False


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"ascendrt's npu test device has no {name!r}; it is not torch_npu")
