"""Gives a CPU operator its turn on a stream, and tells the checker which bytes it used."""

from __future__ import annotations

import ctypes
import inspect
import os
from collections.abc import Iterable
from enum import IntEnum

import numpy as np
import torch
from numpy.typing import NDArray

import ascendrt as art
from ascendrt import host
from ascendrt._runtime import base as _base

library = ctypes.CDLL(str(host.library_path()))
_STREAM_CAPTURED = 107027
_WAIT_EXPIRED = 507046
# A wait is cut into slices of this many milliseconds, so that it hears Ctrl-C.
_SLICE = 100
_LIBRARY_FOLDERS = tuple(os.path.join(*package.__path__, "") for package in (torch, art))


class Access(IntEnum):
    """As ForeignAccess::Kind in csrc/host/check/foreign_work.h."""

    READ = 0
    WRITE = 1
    SPARSE_READ = 2


def await_turn(stream: art.Stream) -> None:
    """Wait for the stream's work. To the checker this is no wait, as an NPU would make none."""
    while (code := library.ascendrtHostAwaitTurn(stream, _SLICE)) == _WAIT_EXPIRED:
        pass
    if code == _STREAM_CAPTURED:
        raise art.NotSupportedError("the npu test device's operators cannot be captured in a graph")
    if code != 0:
        stream.synchronize()  # This meets the same trouble, and raises it with its explanation.
        raise art.AscendError(f"waiting for {stream} failed with {code}")


def _runs(tensor: torch.Tensor, access: Access) -> NDArray[np.int64]:
    """A row of address, size and access for each unbroken run of the tensor's bytes."""
    item = width = tensor.element_size()
    starts = np.array([tensor.data_ptr()], np.int64)
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if stride * item <= width:
            width += (size - 1) * stride * item
        else:
            starts = np.add.outer(np.arange(size) * stride * item, starts).ravel()
    return np.stack(np.broadcast_arrays(starts, width, int(access)), axis=1)


def _users_line() -> str:
    frame = inspect.currentframe()
    while frame and frame.f_back and frame.f_code.co_filename.startswith(_LIBRARY_FOLDERS):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""


def report(stream: art.Stream, name: str, uses: Iterable[tuple[torch.Tensor, Access]]) -> None:
    """Tell the checker, if it is on, what the operator `name` has just done on `stream`."""
    if not _base.checking():
        return
    # Reads come first, so that an operator's own write does not excuse them.
    ordered = sorted(uses, key=lambda use: use[1] == Access.WRITE)
    if runs := [_runs(tensor, access) for tensor, access in ordered if tensor.numel()]:
        rows = np.concatenate(runs)
        what, where = f"torch's {name}".encode(), os.fsencode(_users_line())
        # This fails only on a stream that has stopped, which the program's next wait reports.
        library.ascendrtHostReportAccesses(
            stream, what, where, rows.ctypes, ctypes.c_size_t(len(rows))
        )
