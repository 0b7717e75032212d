import pytest
from support import standin

MAPPING_CALLS = ["aclrtReserveMemAddress", "aclrtMallocPhysical", "aclrtMapMem"]

PLAIN_SEGMENTS = """
    import sys
    from support.memory import MIB, assert_consistent, driver_bytes
    from support.standin import Control
    import ascendrt as art

    control, device = Control(), art.Device(0)
    before = driver_bytes(device)
    for refused in sys.argv[1:] or [[]]:
        control.repair()
        control.fail(refused, 207000)
        with art.CachingAllocator(device, limit=64 * MIB) as allocator:
            blocks = [allocator.alloc(size) for size in (100, 100, 3 * MIB, 3 * MIB, 30 * MIB)]
            segments = allocator.snapshot()["segments"]
            assert [segment["is_expandable"] for segment in segments] == [False] * 3
            assert_consistent(allocator, blocks)
            del blocks
            allocator.alloc(60 * MIB)[-64:].fill(1)  # fits only once the cache has gone
        assert driver_bytes(device) == before
    """


def test_plain_segments_where_mapping_is_refused(run_python, cann):
    run_python(PLAIN_SEGMENTS, *MAPPING_CALLS, env=cann.env)


def test_plain_segments_where_a_mapping_call_is_missing(run_python, tmp_path):
    run_python(PLAIN_SEGMENTS, env=standin.install(tmp_path, without=["aclrtUnmapMem"]).env)


def test_each_driver_call_may_fail(run_python, cann):
    run_python(
        """
        import contextlib, itertools
        from support.memory import MIB, assert_consistent, driver_bytes
        from support.standin import Control
        import ascendrt as art

        def grow_remap_and_release(allocator, blocks):
            blocks += [allocator.alloc(100)]
            for _ in range(4):
                blocks += [allocator.alloc(6 * MIB)]
            del blocks[1::2]
            blocks += [allocator.alloc(24 * MIB)]
            del blocks[1]
            allocator.empty_cache()

        control, device = Control(), art.Device(0)
        before = driver_bytes(device)
        for code in (207001, 207000, 507899):
            for nth in itertools.count(1):
                with art.CachingAllocator(device) as allocator:
                    blocks = []
                    control.forget()
                    control.fail(None, code, nth=nth, spare=["aclGetRecentErrMsg"])
                    with contextlib.suppress(art.AscendError):
                        grow_remap_and_release(allocator, blocks)
                    control.repair()
                    remaps = allocator.stats().remaps
                    blocks.append(allocator.alloc(10 * MIB))
                    assert_consistent(allocator, blocks)
                    for block in blocks:
                        for start in range(0, block.nbytes, MIB):
                            block[start : start + 1].fill(1)
                    del blocks, block
                assert driver_bytes(device) == before, (code, nth)
                if not control.failures():
                    break
            assert nth > 50 and remaps == 1
        """,
        env=cann.env,
    )


@pytest.mark.parametrize("mapping", [True, False], ids=["pages", "segments"])
def test_random_use_keeps_the_invariants(run_python, cann, mapping):
    run_python(
        f"""
        from support import memory_model
        memory_model.run(examples={40 if mapping else 15}, mapping={mapping})
        """,
        env=cann.env,
    )
