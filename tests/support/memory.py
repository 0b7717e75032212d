"""What must hold of an allocator at all times."""

import itertools

MIB = 1 << 20


def driver_bytes(device):
    info = device.memory_info()
    return info.total - info.free


def overlap(first, second):
    return first.ptr < second.ptr + second.nbytes and second.ptr < first.ptr + first.nbytes


def assert_consistent(allocator, buffers):
    """`buffers` are all that is live."""
    assert_holds(allocator, [(buffer.ptr, buffer.nbytes) for buffer in buffers])


def assert_holds(allocator, extents):
    extents = sorted(extent for extent in extents if extent[1])
    assert all(address % 512 == 0 for address, _ in extents)
    assert all(a + size + 32 <= b for (a, size), (b, _) in itertools.pairwise(extents))

    segments = allocator.snapshot()["segments"]
    stats = allocator.stats()
    assert stats.blocks == len(extents)
    assert stats.requested == sum(size for _, size in extents) <= stats.peak_requested
    assert stats.allocated == sum(-(-(size + 32) // 512) * 512 for _, size in extents)
    assert stats.allocated + stats.pending + stats.largest_free <= stats.reserved
    assert stats.reserved == sum(segment["total_size"] for segment in segments)

    by_state = {"active_allocated": [], "active_pending_free": [], "inactive": []}
    for segment in segments:
        address, previous = segment["address"], None
        for block in segment["blocks"]:
            assert block["address"] == address
            assert not previous == block["state"] == "inactive", "idle neighbours must merge"
            address, previous = address + block["size"], block["state"]
            by_state[block["state"]].append(block)
        assert address == segment["address"] + segment["total_size"]
    live = [(block["address"], block["requested_size"]) for block in by_state["active_allocated"]]
    assert live == extents
    assert stats.pending == sum(block["size"] for block in by_state["active_pending_free"])
    assert stats.largest_free == max((block["size"] for block in by_state["inactive"]), default=0)
