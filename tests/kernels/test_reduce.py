import numpy as np
import pytest
from support.workbench import FLOATS, LENGTHS, TYPES, Image, assert_same, mask_words, seeded, walk

KINDS = ("Sum", "Max", "Min")
CASES = [(kind, ctype) for kind in KINDS for ctype in FLOATS]
STATEMENTS = {
    **{
        (
            "count",
            kind,
            t,
        ): f"Reduce{kind}(D<{t}>(), A<{t}>(), B<{t}>(), p[0]{', true' * (kind != 'Sum')})"
        for kind, t in CASES
    },
    **{
        (
            "all",
            kind,
            t,
        ): f"Reduce{kind}(D<{t}>(), A<{t}>(), B<{t}>(), p, 5, 9{', true' * (kind != 'Sum')})"
        for kind, t in CASES
    },
    **{("block", k, t): f"BlockReduce{k}(D<{t}>(), A<{t}>(), 5, p, 2, p[2], 9)" for k, t in CASES},
    **{
        ("whole", k, t): f"WholeReduce{k}(D<{t}>(), A<{t}>(), p, 5, 2, p[2], 9, ReduceOrder(p[3]))"
        for k, t in CASES
    },
    **{("pair", "Sum", t): f"PairReduceSum(D<{t}>(), A<{t}>(), 5, p, 2, p[2], 9)" for t in FLOATS},
    "older names": """BlockReduceMax(D<float>(), A<float>(), 3, 50, 1, 1, 8);
        PairReduceSum(D<float>()[64], A<float>(), 3, 50, 1, 1, 8);
        RepeatReduceSum(D<float>()[256], A<float>(), 3, 50, 0, 1, 2, 8)""",
    "newer names": """ReduceDataBlock<ReduceType::MAX>(D<float>(), A<float>(), 50, 3, 1, 1, 8);
        ReducePairElem<ReduceType::SUM, float>(D<float>()[64], A<float>(), 50, 3, 1, 1, 8);
        ReduceRepeat<ReduceType::SUM, float, float>(D<float>()[256], A<float>(), 50, 3, 2, 1, 8)""",
    "counter": """SetMaskCount(); SetVectorMask<float>(0, 150);
        WholeReduceSum<float, false>(D<float>(), A<float>(), MASK_PLACEHOLDER, 1, 1, 1, 8)""",
    "accumulator": """ReduceSum(A<float>(), A<float>(), A<float>(), 150);
        D<float>()(0) = GetAccVal<float>(); D<int64_t>()(1) = GetAccVal()""",
}


def values(rng, dtype):
    """With ties, and no zero, whose sign a maximum does not fix."""
    image = Image.random(rng)
    a = image("a", dtype)
    a[:] = np.round(rng.normal(0, 3, a.size), 1) + 0.03
    return image, a


def fold(kind, rows, chosen=True):
    """Each row as a tree of neighbours, in the element type."""
    combine, identity = {
        "Sum": (np.add, 0),
        "Max": (np.maximum, -np.inf),
        "Min": (np.minimum, np.inf),
    }[kind]
    rows = np.where(chosen, rows, rows.dtype.type(identity))
    while rows.shape[-1] > 1:
        rows = combine(rows[..., ::2], rows[..., 1::2])
    return rows[..., 0]


def first_index(rows, chosen, best):
    return np.argmax(chosen & ((rows == best) | np.isnan(rows)), axis=-1)


@pytest.mark.parametrize("ctype", FLOATS)
def test_sum_is_within_its_bound_of_the_exact_one(bench, ctype):
    rng, dtype = seeded("sum", ctype), TYPES[ctype]
    for count in LENGTHS:
        image, a = values(rng, dtype)
        got = bench.run(("count", "Sum", ctype), image, count)
        if count:
            total, exact = got("d", dtype)[0], a[:count].astype(float)
            bound = 4 * float(np.finfo(dtype).eps) + count / 64 * 2**-24
            assert abs(float(total) - exact.sum()) <= bound * abs(exact).sum()
            image("d", dtype)[0] = total
        assert_same(got, image)


@pytest.mark.parametrize("special", [None, np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(("kind", "ctype"), CASES[2:])
def test_extreme_and_its_first_index_agree_with_numpy(bench, kind, ctype, special):
    rng, dtype = seeded(kind, ctype), TYPES[ctype]
    for count in LENGTHS[1:]:
        image, a = values(rng, dtype)
        if special is not None:
            a[rng.integers(0, count, 2)] = special
        got = bench.run(("count", kind, ctype), image, count)
        index = (np.argmax if kind == "Max" else np.argmin)(a[:count])
        image("d", dtype)[0], image("d", f"u{dtype.itemsize}")[1] = a[index], index
        assert_same(got, image, dtype)


@pytest.mark.parametrize(("kind", "ctype"), CASES)
def test_a_masked_reduction_of_everything(bench, kind, ctype):
    rng, dtype = seeded("all", kind, ctype), TYPES[ctype]
    width = 256 // dtype.itemsize
    (image, a), chosen = values(rng, dtype), rng.random(width) < 0.7
    got = bench.run(("all", kind, ctype), image, *mask_words(chosen))
    places = walk(dtype, width, 5, 1, 9)
    result = fold(kind, np.resize(fold(kind, a[places], chosen), 8), np.arange(8) < 5)
    image("d", dtype)[0] = result
    if kind != "Sum":
        image("d", f"u{dtype.itemsize}")[1] = places[chosen & (a[places] == result)][0]
    assert_same(got, image)


@pytest.mark.parametrize(
    "key", [key for key in STATEMENTS if key[0] in {"block", "pair"}], ids=" ".join
)
def test_groups_outside_the_mask_are_not_written(bench, key):
    rng, dtype = seeded(key), TYPES[key[2]]
    width = 256 // dtype.itemsize
    group = 2 if key[0] == "pair" else width // 8
    for share, block_stride in ((1, 1), (0.5, 2), (0.08, 1)):
        (image, a), chosen = values(rng, dtype), rng.random(width) < share
        got = bench.run(key, image, *mask_words(chosen), block_stride)
        rows, chosen = a[walk(dtype, width, 5, block_stride, 9)], chosen.reshape(-1, group)
        results, written = fold(key[1], rows.reshape(5, -1, group), chosen), chosen.any(axis=1)
        places = np.arange(5)[:, None] * 2 * len(chosen) + np.flatnonzero(written)
        image("d", dtype)[places] = results[:, written]
        assert_same(got, image)


@pytest.mark.parametrize(("kind", "ctype"), CASES)
def test_each_repeat_gives_a_value_and_an_index_in_the_order_asked_for(bench, kind, ctype):
    rng, dtype = seeded("whole", kind, ctype), TYPES[ctype]
    width = 256 // dtype.itemsize
    for order in [2] if kind == "Sum" else range(4):
        (image, a), chosen = values(rng, dtype), rng.random(width) < 0.7
        got = bench.run(("whole", kind, ctype), image, *mask_words(chosen), 2, order)
        rows = a[walk(dtype, width, 5, 2, 9)]
        best = fold(kind, rows, chosen)
        index = first_index(rows, chosen, best[:, None])
        if order == 2:
            image("d", dtype)[:10:2] = best
        elif order == 3:
            image("d", np.uint32)[:10:2] = index
        else:
            image("d", dtype)[order:20:4] = best
            image("d", f"u{dtype.itemsize}")[1 - order : 20 : 4] = index
        assert_same(got, image)


def test_the_newer_names_do_the_same(bench):
    image, _ = values(seeded("names"), TYPES["float"])
    assert_same(bench.run("newer names", image), bench.run("older names", image))


def test_counter_mode_and_the_accumulator(bench):
    image, a = values(seeded("counter"), TYPES["float"])
    sums = fold("Sum", a[:192].reshape(3, 64), np.arange(192).reshape(3, 64) < 150)
    typed, _, bits, high_bits = bench.run("accumulator", image)("d", np.float32)[:4]
    assert (typed, bits, high_bits) == (sums[0] + sums[1] + sums[2], typed, 0)
    got = bench.run("counter", image)
    image("d", np.float32)[:3] = sums
    assert_same(got, image)
