"""What the checker's tests share."""

import contextlib
import ctypes
from pathlib import Path

import numpy as np

import ascendrt as art
from ascendrt import acl


def ints(world, count=64):
    return world.device.empty(count, np.int32)


def zeros(world, count=64):
    return world.device.zeros(count, np.int32)


def line_of(mark):
    lines = Path(__file__).with_name("kernels.cpp").read_text().splitlines()
    return rf"kernels\.cpp:{1 + next(n for n, line in enumerate(lines) if line.endswith(mark))}\b"


def finish_unseen(stream):
    """Let the stream's work end, by a wait that the checker takes for the library's."""
    polling = ctypes.CDLL(str(art.host.library_path())).ascendrtCheckPolling
    polling(1)
    acl.aclrtSynchronizeStream(stream.handle)
    polling(0)


@contextlib.contextmanager
def peer_access(on):
    """From device 0 to 1. It is put back, since an earlier copy may have turned it on for good."""

    def switch(on):
        acl.aclrtSetDevice(0)
        if on:
            acl.aclrtDeviceEnablePeerAccess(1, 0)
        else:
            acl.aclrtDeviceDisablePeerAccess(1)

    was_on = acl.aclrtDevicePeerAccessStatus(0, 1)
    switch(on)
    try:
        yield
    finally:
        switch(was_on)


@contextlib.contextmanager
def raw(size):
    address = acl.aclrtMalloc(size, 0)
    try:
        yield address
    finally:
        acl.aclrtFree(address)
