"""Copies with page-locked memory are asynchronous, whoever made it."""

import ctypes
import mmap
import threading
import weakref

import numpy as np
import pytest

from ascendrt import acl
from ascendrt.testing import gate

SIZE = mmap.PAGESIZE


def array_at(address):
    return np.ctypeslib.as_array((ctypes.c_uint8 * SIZE).from_address(address))


@pytest.fixture(params=["pinned", "memoryview", "address", "aclrtMallocHost", "aclrtHostRegister"])
def locked(request, device):
    pinned = device.pinned(SIZE, np.uint8)
    if request.param == "aclrtMallocHost":
        address = acl.aclrtMallocHost(SIZE)
        yield array_at(address)
        acl.aclrtFreeHost(address)
    elif request.param == "aclrtHostRegister":
        shared = np.frombuffer(mmap.mmap(-1, SIZE), np.uint8)
        acl.aclrtHostRegister(shared, SIZE, acl.ACL_HOST_REGISTER_MAPPED)
        yield shared
        acl.aclrtHostUnregister(shared)
    else:
        views = {"memoryview": memoryview(pinned), "address": array_at(pinned.ctypes.data)}
        yield views.get(request.param, pinned)


def test_copies_are_queued(device, locked, stream):
    values = np.asarray(locked)
    values[:] = 1
    sevens, seen = device.full(SIZE, 7, np.uint8), device.alloc(SIZE)
    with gate(stream) as held:
        seen.copy_from(locked, stream=stream)
        sevens.copy_to(locked, stream=stream)
        assert (values == 1).all()
        threading.Timer(0.05, held.open).start()
        assert (device.to_device(locked).numpy() == 7).all()
    assert (seen.numpy() == 1).all()


def test_the_array_lives_until_the_copy_has_run(device, stream):
    pinned = device.pinned(SIZE, np.uint8)
    array = array_at(pinned.ctypes.data)
    alive = weakref.ref(array)
    with gate(stream):
        device.to_device(array, stream=stream)
        del array
        assert alive() is not None
    stream.synchronize()
    assert alive() is None


def test_an_array_that_is_only_partly_registered_is_pageable(device, stream):
    shared = np.frombuffer(mmap.mmap(-1, 2 * SIZE), np.uint8)
    acl.aclrtHostRegister(shared, SIZE, acl.ACL_HOST_REGISTER_MAPPED)
    try:
        device.full(2 * SIZE, 9, np.uint8).copy_to(shared, stream=stream)
        assert (shared == 9).all()
    finally:
        acl.aclrtHostUnregister(shared)
