"""Each of the chip's rules is an error that names the kernel's own line."""

import re

import pytest

import ascendrt as art

QUEUE = """TPipe pipe; TQue<TPosition::VECIN, 1> q; pipe.InitBuffer(q, 2, 64);
    auto t = q.AllocTensor<float>();"""
END = "D<float>()[48 * 1024 - 8]"

# what the error says: a statement that breaks the rule
BROKEN = [
    (
        "only 196480 are left of the 192 KiB unified buffer",
        f"{QUEUE} TBuf<> b; pipe.InitBuffer(b, 196481)",
    ),
    (
        "asks for 196672 bytes",
        "TPipe pipe; TQue<TPosition::VECIN, 2> q; pipe.InitBuffer(q, 2, 96 * 1024 + 1)",
    ),
    (
        "of its pool's",
        """TPipe pipe; TBufPool<TPosition::VECCALC> o; TBuf<> b; pipe.InitBufPool(o, 1024);
            o.InitBuffer(b, 1025)""",
    ),
    ("only 64", "TPipe pipe; TQue<TPosition::VECIN, 2> q; pipe.InitBuffer(q, 65, 32)"),
    (
        "192 KiB unified buffer",
        "LocalMemAllocator<> a; a.Alloc<float, 48 * 1024>(); a.Alloc<float>(1)",
    ),
    ("Add reaches past the 192 KiB", f"Add({END}, A<float>(), B<float>(), 9)"),
    (
        "Add reaches past the 192 KiB",
        f"Add(D<float>(), A<float>(), {END}, 8, 2, {{1, 2, 1, 8, 8, 1}})",
    ),
    ("DataCopy reaches past", f"DataCopy({END}, G(float), 16)"),
    ("GetValue reaches past", f"{END}.GetValue(8)"),
    ("SetValue reaches past", "D<float>().SetValue(-1, 0)"),
    (
        "Gather reaches past",
        "Duplicate(B<uint32_t>(), 1 << 20, 8); Gather(D<float>(), A<float>(), B<uint32_t>(), 0, 8)",
    ),
    ("Add needs its destination 32-byte aligned", "Add(D<float>()[1], A<float>(), B<float>(), 8)"),
    (
        "Add needs its second source 32-byte aligned",
        "Add(D<float>(), A<float>(), B<float>()[4], 8)",
    ),
    (
        "Add needs its source 32-byte aligned",
        "Add(D<float>(), A<float>()[4], B<float>(), 8, 1, {2, 2, 2, 8, 8, 8})",
    ),
    ("Add needs its source 32-byte aligned", "auto d = D<float>(); d = A<float>()[1] + B<float>()"),
    ("DataCopy needs its destination 32-byte aligned", "DataCopy(D<half>()[8], G(half), 16)"),
    (
        "DataCopyPad needs its source 32-byte aligned",
        "DataCopyPad(G(half), D<half>()[1], {1, 2, 0, 0})",
    ),
    (
        "ReduceSum needs its source 32-byte aligned",
        "ReduceSum(D<float>()[1], A<float>()[1], B<float>(), 8)",
    ),
    (
        "WholeReduceSum takes 0 to 255 repeats",
        "WholeReduceSum(D<float>(), A<float>(), 64, 256, 1, 1, 0)",
    ),
    (
        "DataCopy takes whole 32-byte blocks only.*use DataCopyPad",
        "DataCopy(D<float>(), G(float), 10)",
    ),
    ("DataCopy takes whole 32-byte blocks only", "DataCopy(G(half), D<half>(), 1)"),
    ("blockCount of at most 4095", "DataCopy(D<half>(), G(half), {4096, 1, 0, 0})"),
    ("pads at most 32 bytes", "DataCopyPad(D<float>(), G(float), {1, 4, 0, 0}, {true, 9, 0, 0})"),
    (
        "Compare takes whole 256-byte",
        "Compare(D<uint8_t>(), A<int32_t>(), B<int32_t>(), CMPMODE::EQ, 32)",
    ),
    (
        "int32_t only with CMPMODE::EQ",
        "Compare(D<uint8_t>(), A<int32_t>(), B<int32_t>(), CMPMODE::LT, 64)",
    ),
    (
        "Cast does not take float to int8_t",
        "Cast(D<int8_t>(), A<float>(), RoundMode::CAST_RINT, 8)",
    ),
    ("CAST_ODD only from float to half", "Cast(D<float>(), A<half>(), RoundMode::CAST_ODD, 8)"),
    ("negative count", "Add(D<float>(), A<float>(), B<float>(), -8)"),
    ("DeQue from an empty queue", f"{QUEUE} q.DeQue<float>()"),
    ("no free buffer", f"{QUEUE} q.AllocTensor<float>(); q.AllocTensor<float>()"),
    ("full queue: its depth is 1", f"{QUEUE} q.EnQue(t); q.EnQue(q.AllocTensor<float>())"),
    ("already free", f"{QUEUE} q.FreeTensor(t); q.FreeTensor(t)"),
    ("has been freed", f"{QUEUE} q.FreeTensor(t); q.EnQue(t)"),
    ("no queue allocated", f"{QUEUE} q.EnQue(D<float>())"),
    ("no InitBuffer", "TQue<TPosition::VECIN, 1> q; q.AllocTensor<float>()"),
    ("no InitBuffer", "TBuf<> b; b.Get<float>()"),
    (r"WaitFlag<MTE2_V>\(0\) has no SetFlag", "WaitFlag<HardEvent::MTE2_V>(EVENT_ID0)"),
    (
        r"WaitFlag<V_S>\(1\) has no",
        "SetFlag<HardEvent::V_S>(0); SetFlag<HardEvent::S_V>(1); WaitFlag<HardEvent::V_S>(1)",
    ),
    (
        r"WaitFlag<V_S>\(2\) has no",
        "SetFlag<HardEvent::V_S>(2); wait_flag(PIPE_V, PIPE_S, 2); wait_flag(PIPE_V, PIPE_S, 2)",
    ),
    (
        r"CrossCoreWaitFlag\(3\) has no CrossCoreSetFlag",
        "CrossCoreSetFlag<0, PIPE_V>(2); CrossCoreWaitFlag(3)",
    ),
    ("overflows its counter", "for (int i = 0; i < 16; ++i) CrossCoreSetFlag<0, PIPE_V>(15)"),
    ("event ids are 0 to 7", "SetFlag<HardEvent::V_S>(8)"),
    (
        "all 8 event ids",
        "TPipe pipe; for (int i = 0; i < 9; ++i) pipe.AllocEventID<HardEvent::V_S>()",
    ),
    (
        "assertion failed: p.0. == 1: got 0 and 1.5",
        'ascendc_assert(p[0] == 1, "got %d and %.1f", p[0], half(1.5))',
    ),
    ("assertion failed: p.0. > 0", "ASSERT(p[0] > 0)"),
    ("assertion failed: p.0. > 1", "assert(p[0] > 1)"),
    ("Trap", "Trap()"),
]
STATEMENTS = {i: statement for i, (_, statement) in enumerate(BROKEN)}

WRONG_TYPES = [
    ("Add does not take this type", "Add(Of<bfloat16_t>(), Of<bfloat16_t>(), Of<bfloat16_t>(), 8)"),
    ("Div does not take this type", "Div(Of<int32_t>(), Of<int32_t>(), Of<int32_t>(), 8, 1, {})"),
    ("Muls does not take this type", "Muls(Of<int8_t>(), Of<int8_t>(), 1, 8)"),
    ("Duplicate does not take this type", "Duplicate(Of<uint8_t>(), 1, 8)"),
    (
        "reduction does not take this type",
        "ReduceSum(Of<bfloat16_t>(), Of<bfloat16_t>(), Of<bfloat16_t>(), 8)",
    ),
    (
        "Select does not take this type",
        "Select(Of<int32_t>(), Of<uint8_t>(), Of<int32_t>(), 1, SELMODE(1), 8)",
    ),
    ("atomic transfer does not take this type", "SetAtomicAdd<int64_t>()"),
    ("takes modes 0 to 2", "CrossCoreSetFlag<3, PIPE_V>(0)"),
]


@pytest.mark.parametrize("key", STATEMENTS, ids=[message for message, _ in BROKEN])
def test_a_broken_rule_is_a_fault_at_its_line(bench, key):
    with pytest.raises(
        art.KernelError, match=f":{bench.line_of(key)}: .*{BROKEN[key][0]}"
    ) as caught:
        bench.run(key)
    assert "include/ascendrt/" not in str(caught.value)


@pytest.mark.host_only
def test_a_type_that_the_chip_does_not_take_is_a_compile_error_at_its_line(device, tmp_path):
    head = [
        '#include "kernel_operator.h"',
        "using namespace AscendC;",
        "template <class T> LocalTensor<T> Of() { return {}; }",
        'extern "C" __global__ __aicore__ void wrong() {',
    ]
    source = tmp_path / "wrong.cpp"
    source.write_text("\n".join([*head, *(f"{statement};" for _, statement in WRONG_TYPES), "}"]))
    with pytest.raises(art.CompileError) as caught:
        device.compile(source)
    for line, (message, _) in enumerate(WRONG_TYPES, len(head) + 1):
        assert message in str(caught.value)
        assert re.search(rf"wrong\.cpp:{line}\b", str(caught.value))
