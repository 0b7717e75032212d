"""Memory that is neither a plain device allocation nor the host's."""

import ctypes

import pytest
from support.peer import Peer

import ascendrt as art
from ascendrt import acl


def test_a_kernel_may_use_managed_memory(world):
    address = acl.aclrtMemAllocManaged(256, acl.ACL_RT_MEM_ATTACH_GLOBAL)
    words = (ctypes.c_int32 * 64).from_address(address)
    words[:] = range(64)
    world.bump.launch(world.a, 1, address, 64)
    world.a.synchronize()
    assert list(words) == list(range(1, 65))
    world.bump.launch(world.a, 1, address, 65)
    with pytest.raises(art.CheckError) as caught:
        world.a.synchronize()
    assert caught.value.kind == "out-of-bounds"
    acl.aclrtFree(address)


def test_freeing_a_closed_import_is_an_error_and_no_finding(world):
    with Peer() as peer:
        key = peer("aclrtIpcMemGetExportKey(aclrtMalloc(64, 0), 64, 65, 1)")
        address = acl.aclrtIpcMemImportByKey(key, 0)
        acl.aclrtIpcMemClose(key)
    with pytest.raises(art.AscendError, match="aclrtFree"):
        acl.aclrtFree(address)
    world.device.synchronize()
