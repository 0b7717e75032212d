"""Blocks, barriers, flags and printing."""

from pathlib import Path

import numpy as np
import pytest

import ascendrt as art

STATEMENTS = {
    "queries": """TPipe pipe; int64_t kind = 0; if ASCEND_IS_AIV { kind += 1;
        } if ASCEND_IS_AIC { kind += 2;
        } const int64_t first = pipe.AllocEventID<HardEvent::V_S>();
        const int64_t next = pipe.FetchEventID(HardEvent::V_S);
        pipe.ReleaseEventID<HardEvent::V_S>(first);
        const int64_t facts[] = {block_idx, block_num, GetSubBlockIdx(), GetSubBlockNum(),
        GetTaskRation(), kind, first, next, pipe.FetchEventID(HardEvent::V_S), min(block_idx,
        1), (int64_t)sqrt(50.0f), AlignUp(33, 32), ScalarGetSFFValue<1>(40),
        GetSystemCycle() > 0};
        for (int i = 0; i < 14; ++i) G(int64_t).SetValue(14 * GetBlockIdx() + i, facts[i])""",
    "barrier": """auto g = G(int32_t); const int me = GetBlockIdx(), all = GetBlockNum();
        D<int32_t>()(0) = me; g.SetValue(me, me + 1); if (p[0] == 1 && me == 7) return;
        if (p[0] == 2 && me == 7) Trap(); SyncAll(); int sum = 0;
        for (int i = 0; i < all; ++i) sum += g.GetValue(i); SyncAll(g[2048], A<int32_t>());
        g.SetValue(me, sum + D<int32_t>()(0))""",
    "some cores": """auto g = G(int32_t); const int me = GetBlockIdx(); if (me >= 3) return;
        for (int round = 0; round < 3; ++round) { g.SetValue(3 * round + 3 + me,
        g.GetValue(3 * round + (me + 1) % 3) + me); SyncAll(g[2048], A<int32_t>(), 3); }""",
    "flags": """auto g = G(int32_t); const int me = GetBlockIdx(), all = GetBlockNum();
        for (int i = 0; i < 2; ++i) { g.SetValue((i + 1) * all + me,
        g.GetValue(i * all + (me + 1) % all) + me); CrossCoreSetFlag<0, PIPE_MTE3>(8);
        CrossCoreWaitFlag(8); }""",
    "chain": """auto g = G(int32_t); const int me = GetBlockIdx();
        if (me + 1 < GetBlockNum()) IBWait(g[2048], A<int32_t>(), me + 1, 0);
        g.SetValue(me, g.GetValue(me + 1) + 1); IBSet(g[2048], A<int32_t>(), me, 0)""",
    "turns": """auto g = G(int32_t); InitDetermineComputeWorkspace(g[2048], A<int32_t>());
        for (int i = 0; i < 2; ++i) { WaitPreBlock(g[2048], A<int32_t>());
        g.SetValue(i, 10 * g.GetValue(i) + GetBlockIdx()); NotifyNextBlock(g[2048], A<int32_t>()); }
        """,
    "poll": """auto g = G(int32_t); const int me = GetBlockIdx();
        while (me + 1 < GetBlockNum() && ReadGmByPassDCache(g.GetPhyAddr(me + 1)) == 0) {}
        WriteGmByPassDCache(g.GetPhyAddr(me), g.GetValue(me + 1) + 1)""",
    "copy poll": """auto g = G(int32_t); const int me = GetBlockIdx(); auto flag = A<int32_t>();
        if (me + 1 < GetBlockNum()) do DataCopy(flag, g[8 * me + 8], 8); while (flag(0) == 0);
        Adds(flag, flag, 1, 8); DataCopy(g[8 * me], flag, 8)""",
    "print": r"""printf("plain\n");
        PRINTF("%d %u %x|%5.2f|%-3s|%c 100%%\n", -(1ll << 40), -1, 255, half(1.5), "a", 'z');
        CreateVecIndex(D<half>(), half(0.5), 4); const uint32_t shape[] = {2, 2};
        DumpTensor(D<half>(), 7, 4, ShapeInfo(2, shape)); DumpTensor(G(int8_t), 8, 2);
        asc_dump((__ubuf__ half*)D<half>().GetPhyAddr(1), 9, 1)""",
}


def test_a_block_knows_its_place(bench):
    facts = bench.run("queries", blocks=3)("g", np.int64)[:42].reshape(3, 14)
    assert facts.tolist() == [[i, 3, 0, 1, 1, 1, 0, 1, 0, min(i, 1), 7, 64, 3, 1] for i in range(3)]


def test_all_cores_meet_at_a_barrier_and_keep_their_own_unified_buffers(bench):
    got = bench.run("barrier", blocks=48)("g", np.int32)[:48]
    np.testing.assert_array_equal(got, 48 * 49 // 2 + np.arange(48))


@pytest.mark.parametrize(
    ("mistake", "blocks", "message"), [(1, 48, "SyncAll"), (2, 48, "Trap"), (0, 200, "SyncAll")]
)
def test_a_barrier_that_cannot_complete_is_an_error_that_names_the_kernel(
    bench, mistake, blocks, message
):
    with pytest.raises(
        art.KernelError, match=f":{bench.line_of('barrier')}: .*{message}"
    ) as caught:
        bench.run("barrier", None, mistake, blocks=blocks)
    assert "workbench" in str(caught.value)


def test_a_barrier_among_the_first_cores(bench):
    assert bench.run("some cores", blocks=8)("g", np.int32)[9:12].tolist() == [3, 3, 3]


def test_blocks_take_turns_in_order(bench):
    assert bench.run("turns", blocks=9)("g", np.int32)[:2].tolist() == [12345678] * 2


@pytest.mark.parametrize("key", ["chain", "poll"])
def test_a_block_may_wait_for_one_that_has_not_started(bench, key):
    assert bench.run(key, blocks=12)("g", np.int32)[:12].tolist() == list(range(12, 0, -1))


def test_a_block_may_poll_by_copying(bench):
    got = bench.run("copy poll", blocks=12)("g", np.int32)
    assert got[:96:8].tolist() == list(range(12, 0, -1))


def test_printf_and_dump_tensor(bench, capfd):
    bench.run("print")
    assert capfd.readouterr().out.splitlines() == [
        "plain",
        "-1099511627776 4294967295 ff| 1.50|a  |z 100%",
        "DumpTensor: desc=7, block=0, data_type=half, position=UB, dump_size=4",
        "[0.5, 1.5,",
        " 2.5, 3.5]",
        "DumpTensor: desc=8, block=0, data_type=int8_t, position=GM, dump_size=2",
        "[0, 0]",
        "DumpTensor: desc=9, block=0, data_type=half, position=UB, dump_size=1",
        "[1.5]",
    ]


def test_the_headers_share_a_file_with_host_code(load_kernels):
    with load_kernels(Path(__file__).with_name("beside_host_code.cpp")) as module:
        assert list(module.kernels) == ["names"]


def test_cross_core_flags_in_mode_0_are_a_barrier(bench):
    blocks = np.arange(12)
    rounds = bench.run("flags", blocks=12)("g", np.int32)[12:36].reshape(2, 12)
    np.testing.assert_array_equal(rounds, [blocks, np.roll(blocks, -1) + blocks])
