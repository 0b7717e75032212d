"""Transfers, tensors, queues and pipes."""

import numpy as np
import pytest
from support.workbench import TYPES, Image, Workbench, assert_same, seeded

PADDED = ("uint8_t", "half", "float", "int64_t")
ATOMIC = ("half", "bfloat16_t", "float", "int8_t", "int16_t", "int32_t")
BURSTS = "DataCopyParams(p[0], p[1], p[2], p[3])"
QUEUE = "TPipe pipe; TQue<TPosition::VECIN, 2> queue; pipe.InitBuffer(queue, 3, 40); int n = 0;"
NOTE = "auto note = [&](int64_t value) { G(int64_t).SetValue(n++, value); };"

STATEMENTS = {
    "in": f"DataCopy(D<half>(), G(half), {BURSTS}); DataCopy(B<half>(), G(half)[3], 48)",
    "out": f"DataCopy(G(half), A<half>(), {BURSTS}); DataCopy(G(half)[4099], A<half>(), 48)",
    "within": f"DataCopy(D<half>(), A<half>(), {BURSTS}); DataCopy(B<half>(), A<half>()[16], 48)",
    **{
        ("pad", t): f"""DataCopyPad(D<{t}>(), G({t}), DataCopyExtParams(3, p[0], p[1], p[2], 0),
            DataCopyPadExtParams<{t}>(true, p[3], p[4], 7))"""
        for t in PADDED
    },
    "pad out": "DataCopyPad(G(half)[1], A<half>(), DataCopyExtParams(3, p[0], p[1], p[2], 0))",
    "pad register": """SetPadValue(half(2));
        DataCopyPad(D<half>(), G(half), {1, 6, 0, 0}, {false, 1, 1, 0});
        DataCopyPad(G(half)[16], D<half>(), {1, 10, 0, 0})""",
    **{
        ("atomic", t): f"""if (p[0] == 0) SetAtomicAdd<{t}>(); if (p[0] == 1) SetAtomicMax<{t}>();
            if (p[0] == 2) SetAtomicMin<{t}>(); DataCopy(G({t}), A<{t}>(), 64);
            DataCopyPad(G({t})[64], A<{t}>()[64], DataCopyParams(1, 3 * sizeof({t}), 0, 0))"""
        for t in ATOMIC
    },
    "contended": """SetAtomicAdd<int32_t>();
        for (int i = 0; i < 500; ++i) DataCopy(G(int32_t), A<int32_t>(), 8)""",
    "fresh": """LocalTensor<float> fresh(TPosition::VECCALC, 100000, 64);
        DataCopy(G(float), fresh, 64); Duplicate(fresh, 0.0f, 64)""",
    "rotation": f"""{QUEUE} {NOTE} const uint64_t base = D<float>().GetPhyAddr();
        for (int i = 0; i < 4; ++i) {{ auto t = queue.AllocTensor<float>();
        note(t.GetPhyAddr() - base); queue.FreeTensor(t);
        }} auto one = queue.AllocTensor<float>(), two = queue.AllocTensor<float>();
        one.SetUserTag(11); two.SetUserTag(22); queue.EnQue(two); queue.EnQue(one);
        note(queue.GetTensorCountInQue()); note(queue.VacantInQue());
        note(queue.HasIdleBuffer()); note(queue.DeQue<half>().GetUserTag());
        note(queue.DeQue<half>().GetSize()); note(queue.HasTensorInQue());
        note(GetTPipePtr() == &pipe)""",
    "places": f"""int n = 0; {NOTE} const uint64_t base = D<float>().GetPhyAddr(); TPipe pipe;
        TBuf<> one, two; TBufPool<TPosition::VECCALC> pool, over; pipe.InitBuffer(one, 100);
        pipe.InitBufPool(pool, 256); pipe.InitBufPool(over, 128, pool);
        over.InitBuffer(two, 64); note(two.Get<float>().GetPhyAddr() - base);
        note(one.Get<half>().GetSize()); auto part = one.GetWithOffset<float>(10, 64);
        note(part[2].GetPhyAddr() - base); note(part[2].ReinterpretCast<half>().GetSize());
        pipe.Reset(); pipe.InitBuffer(two, 192 * 1024);
        note(two.Get<float>().GetPhyAddr() - base); LocalMemAllocator<> allocator;
        allocator.Alloc<half, 3>();
        note(allocator.Alloc<TPosition::VECIN, float>(9).GetPhyAddr() - base);
        note(allocator.GetCurAddr()); note(GetUserWorkspace(memory) - memory)""",
    "pointer": """auto* raw = (__ubuf__ float*)D<float>().GetPhyAddr(); raw[30000] = 5;
        raw[0] = D<float>()(30000)""",
    "bound": """TPipe pipe; TQueBind<TPosition::VECIN, TPosition::VECOUT, 0> queue;
        LocalTensor<float> t; pipe.InitBuffer(queue, 1, 32); queue.AllocTensor(t);
        DataCopy(t, G(float), 8); queue.EnQue(t); queue.DeQue(t); DataCopy(G(float)[8], t, 8);
        queue.FreeTensor(t); InitOutput(G(float)[16], 3, 2.0f)""",
    "list": f"""int n = 100; {NOTE} ListTensorDesc list(G(uint8_t).GetPhyAddr(0));
        TensorDesc<float> second; uint64_t shape[2]; second.SetShapeAddr(shape);
        list.GetDesc(second, 1); note(list.GetSize()); note((int64_t)list.GetDataPtr<float>(0));
        note((int64_t)second.GetDataPtr()); note(second.GetDim()); note(second.GetShape(1));
        note(second.GetDataObj().GetSize())""",
}


def spread(count, length, gap):
    return np.arange(count)[:, None] * (length + gap) + np.arange(length)


@pytest.mark.parametrize(
    ("key", "to", "source", "plain_to", "plain_from"),
    [
        ("in", "d", "g", ("b", 0), 6),
        ("out", "g", "a", ("g", 8198), 0),
        ("within", "d", "a", ("b", 0), 32),
    ],
)
def test_data_copy_moves_bursts_of_blocks(bench, key, to, source, plain_to, plain_from):
    rng = seeded(key)
    for _ in range(10):
        image, (count, length, src_gap, dst_gap) = Image.random(rng), rng.integers(0, 7, 4)
        got = bench.run(key, image, count, length, src_gap, dst_gap)
        image(to)[spread(count, 32 * length, 32 * dst_gap)] = image(source)[
            spread(count, 32 * length, 32 * src_gap)
        ]
        image(plain_to[0])[plain_to[1] :][:96] = image(source)[plain_from:][:96]
        assert_same(got, image)


@pytest.mark.parametrize("ctype", PADDED)
def test_data_copy_pad_pads_each_burst_to_whole_blocks(bench, ctype):
    rng, dtype = seeded("pad", ctype), TYPES[ctype]
    in_block = 32 // dtype.itemsize
    for attempt in range(12):
        image, length = Image.random(rng), rng.integers(1, 70)
        src_gap, dst_gap = rng.integers(0, 4, 2)
        left, right = rng.integers(0, in_block + 1, 2) * (attempt % 3 != 0)
        got = bench.run(
            ("pad", ctype),
            image,
            length * dtype.itemsize,
            src_gap * dtype.itemsize,
            dst_gap,
            left,
            right,
        )
        rows = image("g", dtype)[spread(3, length, src_gap)]
        taken = -((left + length + right) // -in_block) * in_block
        padded = np.full((3, taken), 7 if left + right else rows[:, :1], dtype)
        padded[:, left : left + length] = rows
        image("d", dtype)[spread(3, taken, dst_gap * in_block)] = padded
        assert_same(got, image)


@pytest.mark.parametrize("length", [0, 2, 30, 32, 34, 250])
def test_data_copy_pad_writes_only_the_bytes_asked_for(bench, length):
    image = Image.random(seeded(length))
    got = bench.run("pad out", image, length, 1, 6)
    image("g")[2 + spread(3, length, 6)] = image("a")[spread(3, length, 32 + -length % 32)]
    assert_same(got, image)


def test_the_pad_value_register(bench):
    assert bench.run("pad register")("g", np.float16)[16:22].tolist() == [2, 0, 0, 0, 2, 0]


@pytest.mark.parametrize("operation", range(3))
@pytest.mark.parametrize("ctype", ATOMIC)
def test_atomic_transfers_agree_with_numpy(bench, ctype, operation):
    dtype = TYPES[ctype]
    image = Image.random(seeded(ctype, operation), a=dtype, g=dtype)
    got, expected = bench.run(("atomic", ctype), image, operation), image("g", dtype)
    expected[:67] = [np.add, np.maximum, np.minimum][operation](
        expected[:67], image("a", dtype)[:67]
    )
    np.testing.assert_array_equal(got("g", dtype).astype(float), expected.astype(float))


def test_atomic_adds_of_many_blocks_are_all_counted(bench):
    image = Image.random(seeded("contended"))
    image("g", np.int32)[:8], image("a", np.int32)[:8] = 0, np.arange(8)
    got = bench.run("contended", image, blocks=48)
    np.testing.assert_array_equal(got("g", np.int32)[:8], np.arange(8) * 48 * 500)


def test_fresh_unified_buffer_is_not_zero_even_after_a_kernel_zeroed_it(bench):
    for _ in range(3):
        assert np.isnan(bench.run("fresh")("g", np.float32)[:64]).all()


def test_buffers_take_turns_and_leave_a_queue_in_order(bench):
    assert bench.run("rotation")("g", np.int64)[:11].tolist() == [
        0,
        64,
        128,
        0,
        2,
        0,
        1,
        22,
        32,
        0,
        1,
    ]


def test_buffers_are_placed_at_whole_blocks(bench):
    assert bench.run("places")("g", np.int64)[:8].tolist() == [128, 64, 72, 16, 0, 32, 96, 16 << 20]


def test_a_physical_address_is_a_pointer(bench):
    assert bench.run("pointer")("d", np.float32)[0] == 5


def test_a_bound_queue_passes_a_tensor_in_place(bench):
    image = Image.random(seeded("bound"))
    got, g = bench.run("bound", image), image("g", np.float32)
    g[8:16], g[16:19] = g[:8], 2
    np.testing.assert_array_equal(got("g"), image("g"))


def test_a_list_of_tensors_is_decoded(bench):
    image = Image.random(seeded("list"))
    image("g", np.int64)[:9] = [56, 2, 8, 9, 2 | 1 << 32, 3, 5, 4096, 8192]
    assert bench.run("list", image)("g", np.int64)[100:106].tolist() == [2, 4096, 8192, 2, 5, 15]


def test_a_kernel_may_ask_for_the_chips_rounding_down(device, load_kernels):
    statements = {"ragged": "DataCopy(D<float>(), G(float), 13)"}
    bench = Workbench(device, load_kernels, statements, defines={"ASCENDRT_ROUND_DOWN": "1"})
    image = Image.random(seeded("ragged"))
    with bench.module:
        got = bench.run("ragged", image)
    image("d")[:32] = image("g")[:32]
    assert_same(got, image)
