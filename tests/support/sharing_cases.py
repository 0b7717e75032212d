"""The raw calls that share things between processes."""

import mmap
import os

import pytest

from ascendrt import AscendError, acl, rt
from support.peer import MIB, Peer, mapped, physical, write_word
from support.raw_cases import case, code_of, held, is_busy, zeroed
from support.raw_launches import read_word

INVALID, UNSUPPORTED = 107000, 207000
LOCAL = acl.ACL_MEM_SHARE_HANDLE_TYPE_DEFAULT
PAGE = mmap.PAGESIZE


def refused(message, function, *arguments, **keywords):
    with pytest.raises(AscendError, match=message):
        function(*arguments, **keywords)


def descriptors():
    return sorted(os.listdir("/proc/self/fd"))


def exporting_memory(peer):
    before, block, after = zeroed(), zeroed(), zeroed()
    for address, value in ((before, 1), (block, 2), (after, 3)):
        write_word(address, value)
    key = acl.aclrtIpcMemGetExportKey(block, 64, 65, 0)
    refused("not on the exporter's list", peer, "aclrtIpcMemImportByKey(key, 0)", key=key)
    refused("cannot import what it has exported", acl.aclrtIpcMemImportByKey, key, 0)
    assert code_of(acl.aclrtIpcMemSetImportPid, key, [], 0) == INVALID
    acl.aclrtIpcMemSetImportPid(key, [peer("aclrtDeviceGetBareTgid()")], 1)
    assert peer("read_word(there := aclrtIpcMemImportByKey(key, 0))") == 2
    peer("write_word(there + 8, 20)")
    assert [read_word(at) for at in (before, block, block + 8, after)] == [1, 2, 20, 3]
    assert not any(peer(f"__import__('ctypes').string_at(there + 128, {PAGE - 128})"))

    # Freeing ends the export, and the importer never sees what lies there next.
    acl.aclrtFree(block)
    assert zeroed() == block
    write_word(block, 99)
    assert peer("read_word(there)") == 2
    refused("unknown", peer, "aclrtIpcMemImportByKey(key, 0)")
    peer("aclrtIpcMemClose(key)")
    refused("closed already", peer, "aclrtIpcMemClose(key)")
    refused("no live allocation", peer, "read_word(there)")


def exporting_part(peer):
    block = zeroed(4 * PAGE)
    write_word(block + PAGE, 7)
    assert code_of(acl.aclrtIpcMemGetExportKey, block + 8, PAGE, 65, 1) == 107008
    assert code_of(acl.aclrtIpcMemGetExportKey, block, 8, 65, 1) == 107008
    assert code_of(acl.aclrtIpcMemGetExportKey, block, 5 * PAGE, 65, 1) == INVALID
    name = rt.rtIpcSetMemoryName(block + PAGE, PAGE)
    refused("exported already", acl.aclrtIpcMemGetExportKey, block, 2 * PAGE, 65, 1)
    rt.rtSetIpcMemPid(name, [peer("rtDeviceGetBareTgid()")], 1)
    assert peer("read_word(there := rtIpcOpenMemory(name))", name=name) == 7
    refused("no live allocation", peer, f"read_word(there + {PAGE})")
    acl.aclrtIpcMemClose(name)
    assert code_of(acl.aclrtIpcMemClose, name) == INVALID


def importing_memory(peer):
    assert acl.aclrtDeviceGetBareTgid() == rt.rtDeviceGetBareTgid() == os.getpid()
    peer("aclrtSetDevice(1), write_word(block := aclrtMalloc(8, 0), 5), aclrtSetDevice(0)")
    key = peer("aclrtIpcMemGetExportKey(block, 8, 65, 1)")
    refused("needs peer access", rt.rtIpcOpenMemory, key)
    first, second = acl.aclrtIpcMemImportByKey(key, 1), rt.rtIpcOpenMemory(key)
    assert acl.aclrtPointerGetAttributes(first).location.id == 1
    assert code_of(acl.aclrtFree, first) == INVALID
    acl.aclrtIpcMemClose(key)
    assert (code_of(read_word, first), read_word(second)) == (INVALID, 5)
    rt.rtIpcCloseMemory(second)
    assert code_of(rt.rtIpcCloseMemory, second) == INVALID
    refused("another kind", acl.aclrtNotifyImportByKey, key, 0)
    # These lead to the peer's standard input, to a closed descriptor and to no process.
    token = int(key[-16:], 16)
    for wrong in (token >> 42 << 42, token ^ 1, token | 0x3FFFF << 22, 2**64 - 1):
        refused("unknown", acl.aclrtIpcMemImportByKey, f"{key[:-16]}{wrong:016x}", 0)
    refused("unknown", acl.aclrtIpcMemImportByKey, "x" * 500, 0)


def physical_memory(peer):
    address = mapped(handle := physical())
    write_word(address + MIB, 42)
    token = acl.aclrtMemExportToShareableHandle(handle, 0, 0)
    assert code_of(acl.aclrtMemExportToShareableHandle, handle, 0, 0) == INVALID
    refused("not on the", peer, "aclrtMemImportFromShareableHandle(token, 0)", token=token)
    assert code_of(acl.aclrtMemSetPidToShareableHandle, token, [1], 0) == 100000
    acl.aclrtMemSetPidToShareableHandle(token, [peer.pid], 1)
    peer("write_word(there := mapped(aclrtMemImportFromShareableHandle(token, 0)), 43)")
    assert (read_word(address), read_word(address + MIB)) == (43, 42)
    acl.aclrtUnmapMem(address)
    acl.aclrtFreePhysical(handle)
    assert peer("read_word(there + MIB)") == 42
    refused("unknown", peer, "aclrtMemImportFromShareableHandle(token, 0)")

    handle, fabric = physical(), acl.ACL_MEM_SHARE_HANDLE_TYPE_FABRIC
    assert code_of(acl.aclrtMemExportToShareableHandleV2, handle, 0, fabric) == 207000
    shared = acl.aclrtMemExportToShareableHandleV2(handle, 0, LOCAL)
    acl.aclrtMemSetPidToShareableHandleV2(shared, LOCAL, [peer.pid], 1)
    peer("write_word(mapped(aclrtMemImportFromShareableHandleV2(shared, 1, 0)), 6)", shared=shared)
    address = mapped(handle)
    assert read_word(address) == 6
    acl.aclrtUnmapMem(address)
    acl.aclrtFreePhysical(handle)


@case
def shared_memory(stream):
    with Peer() as peer:
        acl.aclrtFreePhysical(physical())  # The first one opens a file that stays.
        before = descriptors()
        for part in (exporting_memory, exporting_part, importing_memory, physical_memory):
            part(peer)
        assert descriptors() == before
        peer("write_word(mapped(handle := physical()), 8)")
        token = peer("aclrtMemExportToShareableHandle(handle, 0, 1)")
        address = mapped(acl.aclrtMemImportFromShareableHandle(token, 0))
        other = peer("aclrtMemExportToShareableHandleV2(physical(), 1, 1)")
        acl.aclrtFreePhysical(acl.aclrtMemImportFromShareableHandleV2(other, LOCAL, 0))
        peer.kill()
        assert read_word(address) == 8
        refused("has ended", acl.aclrtMemImportFromShareableHandle, token, 0)


@case
def shared_events(stream):
    event, plain = acl.aclrtCreateEventExWithFlag(acl.ACL_EVENT_IPC), acl.aclrtCreateEvent()
    assert code_of(acl.aclrtIpcGetEventHandle, plain) == INVALID
    assert code_of(acl.aclrtGetEventId, event) == UNSUPPORTED
    assert code_of(acl.aclrtEventElapsedTime, event, event) == UNSUPPORTED
    with Peer(device=1) as peer:
        peer("event := aclrtIpcOpenEventHandle(handle)", handle=acl.aclrtIpcGetEventHandle(event))
        assert peer("aclrtQueryEventStatus(event)") is acl.ACL_EVENT_RECORDED_STATUS_COMPLETE
        with held(stream):
            acl.aclrtRecordEvent(event, stream)
            peer("aclrtStreamWaitEvent(stream, event)")
            refused("still pending", peer, "aclrtSynchronizeEventWithTimeout(event, 5)")
            refused("still busy", peer, "aclrtSynchronizeStreamWithTimeout(stream, 5)")
        peer("aclrtSynchronizeStream(stream), aclrtSynchronizeEvent(event)")

        handle = peer("aclrtIpcGetEventHandle(own := aclrtCreateEventExWithFlag(ACL_EVENT_IPC))")
        theirs = acl.aclrtIpcOpenEventHandle(handle)
        peer("aclrtMemset(word := aclrtMalloc(8, 0), 8, 0, 8), aclrtValueWait(word, 1, 0, stream)")
        peer("aclrtRecordEvent(own, stream)")
        acl.aclrtStreamWaitEvent(stream, theirs)
        assert is_busy(stream)
        peer.kill()
        refused("other process has ended", acl.aclrtSynchronizeStream, stream)
        refused("ended before", acl.aclrtSynchronizeEvent, theirs)
        refused("has ended", acl.aclrtIpcOpenEventHandle, handle)
    refused("unknown", acl.aclrtIpcOpenEventHandle, acl.aclrtIpcEventHandle([255] * 64))


@case
def shared_notifies(stream):
    notify = acl.aclrtCreateNotify(0)
    acl.aclrtWaitAndResetNotify(notify, stream, 0)  # It is older than the export.
    assert code_of(acl.aclrtNotifyGetExportKey, notify, 65, 1) == INVALID
    assert code_of(acl.aclrtNotifyGetExportKey, notify, 64, 0) == INVALID
    key = acl.aclrtNotifyGetExportKey(notify, 65, 0)
    assert code_of(acl.aclrtNotifyGetExportKey, notify, 65, 0) == 507000
    with Peer() as peer:
        refused("not on the", peer, "aclrtNotifyImportByKey(key, 0)", key=key)
        acl.aclrtNotifySetImportPid(notify, [peer.pid], 1)
        assert is_busy(stream)
        peer("aclrtRecordNotify(aclrtNotifyImportByKey(key, 0), stream)")
        acl.aclrtSynchronizeStream(stream)

        key = peer("aclrtNotifyGetExportKey(own := aclrtCreateNotify(0), 65, 2)")
        peer("aclrtWaitAndResetNotify(own, stream, 0)")
        acl.aclrtRecordNotify(theirs := acl.aclrtNotifyImportByKey(key, 0), stream)
        peer("aclrtSynchronizeStream(stream)")
        assert acl.aclrtGetNotifyId(theirs) != acl.aclrtGetNotifyId(notify)

        acl.aclrtRecordNotify(notify, stream)
        acl.aclrtSynchronizeStream(stream)
        acl.aclrtNotifyBatchReset([notify, theirs], 2)
        acl.aclrtWaitAndResetNotify(notify, stream, 0)
        refused("still busy", acl.aclrtSynchronizeStreamWithTimeout, stream, 5)
        peer.kill()
        refused("other process has ended", acl.aclrtSynchronizeStream, stream)


@case
def an_export_loses_no_running_write(stream):
    size = 16 * MIB
    address = mapped(handle := physical(size), size)
    exports = {
        (block := zeroed(size)): lambda: acl.aclrtIpcMemGetExportKey(block, size, 65, 1),
        address: lambda: acl.aclrtMemExportToShareableHandle(handle, 0, 1),
    }
    for start, export in exports.items():
        for page in range(256):
            acl.aclrtMemsetAsync(start + page * 65536, 65536, 1, 65536, stream)
        export()
        acl.aclrtSynchronizeStream(stream)
        acl.aclrtMemcpy(seen := bytearray(size), size, start, size, acl.ACL_MEMCPY_DEVICE_TO_HOST)
        assert seen == b"\1" * size
