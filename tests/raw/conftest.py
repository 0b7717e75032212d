import pytest

from ascendrt import acl


@pytest.fixture
def raw_stream(device):
    """A stream in a context of its own, which this thread is bound to for the test."""
    device.synchronize()
    before = acl.aclrtGetCurrentContext()
    context = acl.aclrtCreateContext(0)
    stream = acl.aclrtCreateStream()
    yield stream
    acl.aclrtDestroyStream(stream)
    acl.aclrtDestroyContext(context)
    acl.aclrtSetCurrentContext(before)


@pytest.fixture
def memory(raw_stream):
    """256 zero bytes on the device."""
    address = acl.aclrtMalloc(256, acl.ACL_MEM_MALLOC_HUGE_FIRST)
    acl.aclrtMemset(address, 256, 0, 256)
    yield address
    acl.aclrtSynchronizeStream(raw_stream)
    acl.aclrtFree(address)
