"""Sorting, quantisation, and the functions that only make or move elements."""

import numpy as np
import pytest
from support.library import assert_close, in_blocks, padded, part, run
from support.workbench import TYPES, seeded

import ascendrt as art

F, H = np.float32, np.float16
RECORD = np.dtype([("score", F), ("index", np.uint32)])
HEAD = "const uint32_t m = p[0], n = p[1], k = p[2]; auto Y = D<float>(), X = A<float>();"
CALLS = {
    **{
        (
            "sort",
            t,
        ): f"""LocalTensor<{t}> x, tmp = TMP.ReinterpretCast<{t}>();
        Concat(x, A<{t}>(), tmp, m * 2);
            Sort<{t}, true>(C<{t}>(), x, B<uint32_t>(), tmp, m); PipeBarrier<PIPE_V>();
            Extract(D<{t}>(), B<uint32_t>(), C<{t}>(), m)"""
        for t in ("float", "half")
    },
    "sort32": "Sort32(Y, X, B<uint32_t>(), m)",
    "merge": """const uint16_t lengths[] = {5, 40, 17, 9}; uint16_t taken[4];
        MrgSort(Y, {X, X[GetSortOffset<float>(64)], X[256], X[384]}, MrgSort4Info(lengths, m, n,
        1));
        GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
        for (int i = 0; i < 4; ++i) C<int32_t>().SetValue(i, taken[i])""",
    "topk": "TopK(Y, C<int32_t>(), X, {}, {}, TMP, k, {}, {3, 64, int(n)}, m)",
    "broadcast": """const uint32_t to[] = {5, 11}, from[] = {m, n};
        Broadcast<float, 2, 1>(Y, X, to, from)""",
    "arange": "ArithProgression<int32_t>(D<int32_t>(), 7, -3, m); Arange<float>(X, 0.5, 2, m)",
    "pad": """Pad(Y, X, {1, 2, 9}, {4, 5, 5}); PipeBarrier<PIPE_V>();
        UnPad(B<float>(), Y, {0, 3}, {4, 8})""",
    "pointers": """auto* local = (uint32_t*)Y.GetPhyAddr();
        auto* global = (uint32_t*)G(float).GetPhyAddr();
        DataCopyPadGm2UBImpl(local, global, DataCopyExtParams{2, 12, 4, 0, 0},
                             DataCopyPadExtParams<uint32_t>{true, 1, 0, 9});
        PipeBarrier<PIPE_ALL>();
        DataCopyPadUB2GMImpl(global + 16, local, DataCopyExtParams{2, 16, 0, 0, 0})""",
    "pointer lists": """half *to[16], *from[16];
        for (int i = 0; i < 16; ++i) to[i] = (half*)D<half>()[16 * i].GetPhyAddr();
        for (int i = 0; i < 16; ++i) from[i] = (half*)A<half>()[16 * i].GetPhyAddr();
        TransDataTo5HDImpl(to, from, {false, false, 1, 0, 0})""",
    "select": "Select(Y, X, -1, B<bool>(), TMP, {2, 16, 32})",
    "dropout": "DropOut(Y, X, B<uint8_t>(), 0.5F, {2, 16, m})",
    "quant": """AscendQuant(D<int8_t>(), X, 2.0F, 1.0F, 8);
        AscendQuant(C<int8_t>(), X, B<float>(), 1, 4, 8)""",
    "dequant": "AscendDequant(Y, A<int32_t>(), B<float>(), TMP, {3, 16, 11})",
    "antiquant": """auto x = A<int8_t>(); x.SetSize(4 * 32);
        AscendAntiQuant<int8_t, half, false>(D<half>(), x, B<half>(), C<half>(), 4, {2, 32, 2,
        32})""",
    "heads": "Transpose(D<half>(), A<half>(), TransposeType(m), {1, 2, 16, 32})",
    "volumes": """static constexpr TransDataConfig config{DataFormat::NCDHW, DataFormat::NDC1HWC0};
        auto from = MakeLayout(MakeShape(2, 32, 2, 4, 4), MakeStride());
        TransData<config>(D<half>(), A<half>(), TransDataParams<decltype(from), int>{from, 0})""",
    "slices": """SliceInfo from[] = {{8, 26, 3, 1, 30}, {1, 3, 1, 1, 4}}, to[] = {{0, 15, 0, 1,
        16}, {0, 1, 0, 1, 2}};
        DataCopy(Y, G(float), to, from, 2)""",
    "small gaps": """TPipe pipe; TQue<TPosition::VECIN, 1> queue; pipe.InitBuffer(queue, 1, 32);
        auto t = queue.AllocTensor<float>(); queue.EnQue(t); queue.DeQue(); queue.FreeTensor(t);
        LocalTensor<float> rest; PopStackBuffer<float, TPosition::LCM>(rest);
        static_assert(Std::is_same_v<Std::add_cv<Std::remove_cvref_t<int&>>::type,
        const volatile int>);
        A<int32_t>().SetValue(0, Std::get<1>(Std::make_tuple(1, rest.GetSize())))""",
}
STATEMENTS = {key: HEAD + text for key, text in CALLS.items()}


def descending(scores):
    return np.argsort(-scores.astype(float), axis=-1, kind="stable")


@pytest.mark.parametrize("ctype", ["float", "half"])
@pytest.mark.parametrize("repeats", [1, 2, 37])
def test_a_full_sort_is_stable(bench, ctype, repeats):
    count = 32 * repeats
    x = seeded(ctype, repeats).integers(-40, 40, count).astype(TYPES[ctype])
    x[:4] = -0.0, 0.0, -np.inf, np.inf
    image = run(bench, ("sort", ctype), repeats, 0, 0, a=x, b=np.arange(count, dtype=np.uint32))
    assert (part(image, "b", np.uint32, count) == descending(x)).all()
    assert (part(image, "d", x.dtype, count) == x[descending(x)]).all()


def test_sort32_sorts_each_run_alone(bench):
    x = seeded("sort32").normal(size=(3, 32)).astype(F)
    image = run(bench, "sort32", 3, 0, 0, a=x, b=np.arange(96, dtype=np.uint32) % 32)
    assert (part(image, "d", RECORD, (3, 32))["index"] == descending(x)).all()


@pytest.mark.parametrize("lists", [2, 3, 4])
@pytest.mark.parametrize("stops", [False, True])
def test_merge(bench, lists, stops):
    records = np.zeros((4, 64), RECORD)
    records["score"] = -np.sort(seeded(lists).integers(0, 99, (4, 64)))
    records["index"] = np.arange(4)[:, None]
    valid = np.concatenate([records[i, :n] for i, n in enumerate([5, 40, 17, 9][:lists])])
    expected = valid[descending(valid["score"])]
    if stops:
        expected = expected[
            : 1 + min(np.flatnonzero(expected["index"] == i)[-1] for i in range(lists))
        ]
    image = run(bench, "merge", stops, 2**lists - 1, 0, a=records)
    assert part(image, "d", RECORD, len(expected) + 1).tolist() == [*expected.tolist(), (0, 0)]
    assert (part(image, "c", np.int32, 4) == np.bincount(expected["index"], minlength=4)).all()


@pytest.mark.parametrize(("largest", "k"), [(True, 1), (True, 50), (False, 9)])
def test_top_k(bench, largest, k):
    x = seeded(k).integers(0, 30, (3, 50)).astype(F)
    image = run(bench, "topk", largest, 50, k, a=padded(x, 64, 99 if largest else -99))
    order = descending(x if largest else -x)[:, :k]
    assert (part(image, "c", np.int32, (3, in_blocks(k, F)))[:, :k] == order).all()
    assert (
        part(image, "d", F, (3, in_blocks(k, F)))[:, :k] == np.take_along_axis(x, order, 1)
    ).all()


def test_bad_parameters_are_named(bench):
    with pytest.raises(art.KernelError, match="TopK: 1 <= k <= n"):
        run(bench, "topk", 1, 5, 6)
    with pytest.raises(art.KernelError, match="Broadcast: each axis of the source must be 1 or"):
        run(bench, "broadcast", 2, 11, 0)


@pytest.mark.parametrize("shape", [(1, 11), (5, 1), (1, 1), (5, 11)])
def test_broadcast(bench, shape):
    x = seeded(shape).normal(size=shape).astype(F)
    assert (part(run(bench, "broadcast", *shape, 0, a=x), "d", F, (5, 11)) == x).all()


def test_progressions(bench):
    image = run(bench, "arange", 70, 0, 0)
    assert (part(image, "d", np.int32, 70) == 7 - 3 * np.arange(70)).all()
    assert (part(image, "a", F, 70) == 0.5 + 2 * np.arange(70)).all()


def test_pad_and_unpad(bench):
    x = np.arange(20, dtype=F).reshape(4, 5)
    image, expected = (
        run(bench, "pad", 0, 0, 0, a=x),
        np.pad(x, [(0, 0), (1, 2)], constant_values=9),
    )
    assert (part(image, "d", F, (4, 8)) == expected).all()
    assert (part(image, "b", F, (4, 5)) == expected[:, :5]).all()


def test_masks(bench):
    x, mask = np.arange(1, 33, dtype=F).reshape(2, 16), seeded("mask").random((2, 32)) < 0.5
    kept = mask[:, :16]
    assert (
        part(run(bench, "select", 0, 0, 0, a=x, b=mask), "d", F, (2, 16)) == np.where(kept, -1, x)
    ).all()
    for given in mask, np.packbits(kept, 1, "little"):
        image = run(bench, "dropout", given.shape[1], 0, 0, a=x, b=given)
        assert (part(image, "d", F, (2, 16)) == 2 * x * kept).all()


def test_quantisation(bench):
    x = F([0.25, 0.75, -3.1, 500, -500, 1, 2, 3])
    image = run(bench, "quant", 0, 0, 0, a=x, b=F([1, 2, 3, 4]))
    for name, scale in ("d", 2), ("c", np.tile([1, 2, 3, 4], 2)):
        assert (part(image, name, np.int8, 8) == np.clip(np.rint(x * scale + 1), -128, 127)).all()
    rng = seeded("dequant")
    q, scale = rng.integers(-99999, 99999, (3, 16), np.int32), rng.random(11, F)
    image = run(bench, "dequant", 0, 0, 0, a=q, b=scale)
    assert_close(part(image, "d", F, (3, 16))[:, :11], q[:, :11] * scale)
    q, (offset, scale) = (
        rng.integers(-128, 128, (2, 2, 32), np.int8),
        rng.random((2, 2, 1, 32)).astype(H),
    )
    image = run(bench, "antiquant", 0, 0, 0, a=q, b=offset, c=scale)
    assert_close(part(image, "d", H, q.shape), (q + offset) * scale.astype(float))


def nz(matrices):
    count, rows, columns = matrices.shape
    tall = np.pad(matrices, [(0, 0), (0, -rows % 16), (0, 0)])
    return tall.reshape(count, -1, columns // 16, 16).transpose(0, 2, 1, 3)


def test_formats(bench):
    x = np.arange(1024).astype(H).reshape(2, 16, 32)
    swapped = x.transpose(1, 0, 2)
    joined = swapped.reshape(1, 16, 64)
    pairs = [
        (x, swapped),
        (x, nz(swapped)),
        (joined, nz(x)),
        (joined, x),
        (x, joined),
        (x, nz(joined)),
    ]
    for number, (source, expected) in enumerate(pairs, 1):
        image = run(bench, "heads", number, 0, 0, a=nz(source))
        assert (part(image, "d", H, expected.shape) == expected).all()
    x = np.arange(2048).astype(H).reshape(2, 2, 16, 2, 16)
    expected = x.transpose(0, 3, 1, 4, 2)
    assert (part(run(bench, "volumes", 0, 0, 0, a=x), "d", H, expected.shape) == expected).all()


def test_slices(bench):
    x = np.arange(120, dtype=F).reshape(4, 30)
    image = run(bench, "slices", 0, 0, 0, g=x)
    assert (part(image, "d", F, (2, 16)) == x[1::2, np.r_[8:16, 19:27]]).all()


def test_untyped_deque_tuples_and_the_stack_buffer(bench):
    assert run(bench, "small gaps", 0, 0, 0)("a", np.int32)[0] == (192 * 1024 - 32) // 4


def test_padded_copies_between_pointers(bench):
    image = run(bench, "pointers", g=np.arange(8, dtype=np.uint32))
    assert part(image, "g", np.uint32, 9, 16).tolist() == [9, 0, 1, 2, 9, 4, 5, 6, 0]


def test_transposing_between_pointers(bench):
    x = np.arange(256, dtype=H).reshape(16, 16)
    assert (part(run(bench, "pointer lists", a=x), "d", H, (16, 16)) == x.T).all()
