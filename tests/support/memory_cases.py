"""The raw calls for the less common kinds of memory."""

from ascendrt import acl
from support.peer import MIB, physical, write_word
from support.raw_cases import case, code_of
from support.raw_launches import read_word

INVALID, ACL_INVALID, UNSUPPORTED = 107000, 100000, 207000
DEVICE_0 = acl.aclrtMemLocation(0, acl.ACL_MEM_LOCATION_TYPE_DEVICE)


@case
def access_to_mapped_memory(stream):
    handle, address = physical(), acl.aclrtReserveMemAddress(2 * MIB, 0, None, 0)
    assert acl.aclrtMemGetAllocationPropertiesFromHandle(handle).memAttr is acl.ACL_HBM_MEM_HUGE
    acl.aclrtMemMapNoAccess(address, 2 * MIB, 0, handle, 0)
    assert (acl.aclrtMemGetAccess(address, DEVICE_0), code_of(read_word, address)) == (0, INVALID)
    both = acl.aclrtMemAccessDesc(acl.ACL_RT_MEM_ACCESS_FLAGS_READWRITE, DEVICE_0)
    acl.aclrtMemSetAccess(address, 2 * MIB, [both], 1)
    write_word(address, 3)
    assert (acl.aclrtMemGetAccess(address, DEVICE_0), read_word(address)) == (3, 3)
    assert acl.aclrtMemRetainAllocationHandle(address) == handle
    assert [code_of(acl.aclrtFreePhysical, handle) for _ in range(3)] == [0, 0, 107017]
    assert code_of(acl.aclrtMemRetainAllocationHandle, address + 8) == INVALID
    acl.aclrtUnmapMem(address)
