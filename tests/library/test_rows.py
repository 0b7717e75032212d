"""Reductions, softmax and the normalisations against NumPy in double."""

import numpy as np
import pytest
from support.library import assert_close, in_blocks, padded, part, run
from support.workbench import TYPES, seeded

F = np.float32
SHAPES = [(1, 1), (3, 8), (5, 37), (2, 700)]
FOLDS = {"Sum": np.sum, "Mean": np.mean, "Prod": np.prod, "Max": np.max, "Min": np.min}
# p holds the rows, the padded width and the width. Row statistics go to quarters of C.
HEAD = """const uint32_t m = p[0], k = p[1], n = p[2]; const uint32_t shape[] = {m, n};
    auto Y = D<T>(), X = A<T>(), G = B<T>(), H = B<T>()[2048];
    auto S0 = C<float>(), S1 = S0[1024], S2 = S0[2048], S3 = S0[3072];
    const SoftMaxShapeInfo info{m, k, m, n}; const SoftMaxTiling t;"""
CALLS = {
    **{
        (name, axes): f"Reduce{name}<T, Pattern::Reduce::{axes}>(Y, X, TMP, shape, true)"
        for name in FOLDS
        for axes in ("AR", "RA")
    },
    "sum": "Sum(Y, X, TMP, {m, k, n}); Mean(G, X, {m, k, n})",
    "cumsum": """static constexpr CumSumConfig down{false, false, true};
        CumSum(G, S0, X, {m, k}); CumSum<T, down>(Y, S0, X, TMP, {m, k})""",
    "softmax": "SoftMax<T>(Y, S0, S1, X, TMP, t, info); SimpleSoftMax(G, S0, S1, X, t, info)",
    "nz": "SoftMax<T, false, false, true>(Y, S0, S1, X, t, info)",
    "log": "LogSoftMax(Y, S0, S1, X, TMP, t, info)",
    "flash": """SoftmaxFlashV2<T, false>(Y, S0, S1, G, S2, S0, S1, t, info);
        SoftmaxFlashV2<T, true>(Y, S0, S1, X, S2, S0, S1, TMP, t, info)""",
    "first flash": """SoftmaxFlash(Y, S0, S1, G, S2, S0, S1, t, false, info);
        SoftmaxFlash(Y, S0, S1, X, S2, S0, S1, t, true, info)""",
    "gradient": "SoftmaxGrad(Y, G, X, t, false, info); SoftmaxGradFront(S0, G, X, t, info)",
    "adjust": "AdjustSoftMaxRes<T, T, false, 1>(X, G, 0x3F800000, 7, info)",
    "rms": "RmsNorm(Y, X, G, TMP, 0.5, {1, m, k, n})",
    "layer": "LayerNorm(Y, S0, S1, X, G, H, 0.5, LayerNormTiling{1, m, k, n})",
    "separate": "LayerNorm(Y, S0, S1, X, G, H, 0.5, TMP, {m, n, k}, {})",
    "normalize": """LayerNorm(Y, S0, S1, X, G, H, 9, LayerNormTiling{1, m, k, n});
        Normalize(Y, S2, S0, S1, X, G, H, 0.5, {m, n, k})""",
    "deep": "DeepNorm(Y, S0, S1, X, X, H, G, 2, 0.5, {1, m, k, n})",
    "group": "GroupNorm(Y, S0, S1, X, G, H, 0.5, {1, m, n, 1, m, k, m * k})",
    "batch": "BatchNorm(Y, S0, S1, X, G, H, 0.5, {m, k})",
    "layer gradient": """LayerNorm(Y, S0, S1, X, G, G, 0.5, LayerNormTiling{1, m, k, n});
        LayerNormGrad(Y, X, H, X, S1, S0, G, 0.5, {0, 1, m, k, n});
        LayerNormGradBeta(S2, S3, X, H, {0, 1, m, k, n})""",
    "welford": """for (uint32_t i = 0; i < m; ++i) {
          WelfordUpdate(S0, S1, S0, S1, X[i * k], {1, k, k, 1.0F / (i + 1)});
        PipeBarrier<PIPE_V>(); }
        WelfordFinalize(Y, Y[8], S0, S1, {m, k, m, k, 0, 0, 1.0F / k, 1.0F / (m * k)})""",
}
HALVES = [("Sum", "RA"), "sum", "softmax", "rms"]
CASES = [*((key, "float") for key in CALLS), *((key, "half") for key in HALVES)]
STATEMENTS = {
    (key, ctype): f"using T = {ctype}; {HEAD} "
    + CALLS[key]
    .replace("); ", "); PipeBarrier<PIPE_V>(); ")
    .replace(");\n", "); PipeBarrier<PIPE_V>();")
    for key, ctype in CASES
}
TRUTHS = [(name, axes, "uint8_t") for name in ("Any", "All") for axes in ("AR", "RA")]
TRUTHS += [("Any", "RA", "float"), ("All", "AR", "float")]
STATEMENTS |= {
    (name, axes, ctype): f"""using T = {ctype}; const uint32_t shape[] = {{p[0], p[1]}};
        Reduce{name}<T, Pattern::Reduce::{axes}>(D<T>(), A<T>(), TMP, shape, true)"""
    for name, axes, ctype in TRUTHS
} | {
    "xor sum": "ReduceXorSum(D<int16_t>(), A<int16_t>(), B<int16_t>(), TMP, p[0])",
    "shifted": """auto Y = D<half>(), X = A<half>(), factor = B<half>();
        auto mean = C<float>(), sum = mean[64], max = mean[128];
        SoftmaxFlashV3<half, float, false>(Y, mean, sum, max, X, factor, mean, sum, max, {},
                                           {8, 512, 8, 512, 1, 8, 0.9375});
        PipeBarrier<PIPE_V>();
        SoftmaxFlashV3<half, float, true>(Y[4096], mean, sum, max, X[4096], factor, mean, sum, max,
                                          TMP, {}, {8, 512, 8, 512, 2, 8, 0.9375})""",
}


def softmax(x):
    e = np.exp(x - x.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


def standardised(x, axis=1):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 0.5)


class Case:
    """x, g and h are seeded matrices, whose padding would spoil any result that counted it."""

    def __init__(self, bench, key, shape, ctype="float", *, whole_rows=False):
        self.dtype, (self.m, n) = TYPES[ctype], shape
        self.k = in_blocks(n, self.dtype)
        self.n = self.k if whole_rows else n
        values = seeded(key, shape).uniform(0.7, 1.3, (3, self.m, self.n)).astype(self.dtype)
        self.x, self.g, self.h = values.astype(float)
        x, g, h = (padded(matrix, self.k).ravel() for matrix in values)
        b = np.concatenate([np.pad(g, (0, 2048 - g.size)), h])
        self.image = run(bench, (key, ctype), self.m, self.k, self.n, a=x, b=b)

    def matrix(self, name="d"):
        return part(self.image, name, self.dtype, (self.m, self.k))[:, : self.n]

    def vector(self, count, name="d"):
        return part(self.image, name, self.dtype, count)

    def statistic(self, quarter, count=None):
        return part(self.image, "c", F, count or self.m, quarter * 1024)

    def block_statistic(self, quarter):
        blocks = self.statistic(quarter, (self.m, 8))
        assert (blocks == blocks[:, :1]).all()
        return blocks[:, 0]


each_shape = pytest.mark.parametrize("shape", SHAPES)
each_type = pytest.mark.parametrize("ctype", ["float", "half"])


@each_shape
def test_pattern_reductions(bench, shape):
    for (name, axes), ctype in (case for case in CASES if isinstance(case[0], tuple)):
        case = Case(bench, (name, axes), shape, ctype)
        expected = FOLDS[name](case.x, axes.index("R"))
        assert_close(case.vector(expected.size), expected)


@pytest.mark.parametrize("shape", [(1, 1), (9, 5), (6, 37)])
def test_any_and_all(bench, shape):
    for name, axes, ctype in TRUTHS:
        dtype, axis, is_any = TYPES[ctype], axes.index("R"), name == "Any"
        # About half of the results are true, and the padding would change the others.
        rare = seeded(name, axes, shape).random(shape) < 0.6 / shape[axis]
        x = (rare == is_any).astype(dtype)
        rows = padded(x, in_blocks(shape[1], dtype), is_any)
        expected = x.any(axis) if is_any else x.all(axis)
        image = run(bench, (name, axes, ctype), *shape, a=rows)
        assert part(image, "d", dtype, expected.size).tolist() == expected.tolist()


@pytest.mark.parametrize("count", [1, 17, 200])
def test_sum_of_xors(bench, count):
    a, b = seeded("xor sum").integers(-100, 100, (2, 256), np.int16)
    image = run(bench, "xor sum", count, a=a, b=b)
    assert part(image, "d", np.int16, 2).tolist() == [(a ^ b)[:count].sum(), 0]


@each_shape
@each_type
def test_sum_and_mean(bench, shape, ctype):
    case = Case(bench, "sum", shape, ctype)
    assert_close(case.vector(case.m), case.x.sum(1))
    assert_close(case.vector(case.m, "b"), case.x.mean(1))


@each_shape
def test_running_sums(bench, shape):
    case = Case(bench, "cumsum", shape, whole_rows=True)
    assert_close(case.matrix("b"), case.x.cumsum(1))
    assert_close(case.matrix(), case.x.cumsum(0))
    assert_close(case.statistic(0, case.n), case.x.sum(0))


@each_shape
@each_type
def test_softmax(bench, shape, ctype):
    case = Case(bench, "softmax", shape, ctype)
    assert_close(case.matrix(), softmax(case.x))
    assert_close(case.matrix("b"), softmax(case.x))
    assert_close(case.block_statistic(1), case.x.max(1))


def test_softmax_in_the_nz_format(bench):
    x = seeded("nz").normal(size=(16, 48)).astype(F)
    image = run(bench, ("nz", "float"), 16, 48, 41, a=x.reshape(16, 3, 16).transpose(1, 0, 2))
    got = part(image, "d", F, (3, 16, 16)).transpose(1, 0, 2).reshape(16, 48)
    assert_close(got[:, :41], softmax(x[:, :41]))


@each_shape
def test_flash_forms_go_on_from_earlier_columns(bench, shape):
    case = Case(bench, "flash", shape)
    top = np.maximum(case.g, case.x).max(1, keepdims=True)
    assert_close(case.matrix(), np.exp(case.x - top))
    assert_close(case.block_statistic(0), np.exp(np.hstack([case.g, case.x]) - top).sum(1))
    assert_close(case.block_statistic(2), np.exp(case.g.max(1) - top[:, 0]))
    case = Case(bench, "first flash", shape)
    earlier, later = np.hsplit(softmax(np.hstack([case.g, case.x])), 2)
    assert_close(case.matrix(), later)
    assert_close(case.block_statistic(2), earlier.sum(1))


def test_the_shifted_flash_form_gives_the_softmax_of_the_scores(bench):
    # Its input is the scores, less 15/16 of the mean of each eighth of a row.
    x = seeded("shifted").normal([[[[0.1]]], [[[0.15]]]], 0.5, (2, 8, 8, 64)).astype(np.float16)
    scores = (x + 15 * x.mean(3, float, keepdims=True)).reshape(2, 8, 512)
    image = run(bench, "shifted", a=x)
    earlier, later = part(image, "d", np.float16, (2, 8, 512)).astype(float)
    factor = part(image, "b", np.float16, (8, 16))[:, :1]
    means, sums = part(image, "c", F, (2, 8, 8))[..., :1]
    got = np.hstack([earlier * factor, later]) / sums
    np.testing.assert_allclose(got, softmax(np.hstack(scores)), rtol=2.0**-9, atol=1e-8)
    assert_close(means[:, 0], x.mean((0, 2, 3), float))


@each_shape
def test_log_softmax_and_gradient(bench, shape):
    case = Case(bench, "log", shape)
    assert_close(case.matrix(), np.log10(softmax(case.x)))
    case = Case(bench, "gradient", shape)
    sums = (case.g * case.x).sum(1)
    assert_close(case.matrix(), (case.g - sums[:, None]) * case.x)
    assert_close(case.block_statistic(0), sums)


def test_rows_with_a_marked_maximum_are_replaced(bench):
    image = run(bench, ("adjust", "float"), 3, 8, 8, b=F([2, 1, 3]))
    assert part(image, "a", F, (3, 8)).tolist() == [[0] * 8, [7] * 8, [0] * 8]


@each_shape
@each_type
def test_rms_norm(bench, shape, ctype):
    case = Case(bench, "rms", shape, ctype)
    assert_close(
        case.matrix(), case.x / np.sqrt((case.x**2).mean(1, keepdims=True) + 0.5) * case.g[0]
    )


@each_shape
@pytest.mark.parametrize("key", ["layer", "separate", "normalize", "deep"])
def test_layer_norms(bench, shape, key):
    case = Case(bench, key, shape)
    x = case.x * (3 if key == "deep" else 1)
    assert_close(case.matrix(), standardised(x) * case.g[0] + case.h[0])
    assert_close(case.statistic(0), x.mean(1))
    assert_close(case.statistic(1), (x.var(1) + 0.5) ** -0.5 if key == "separate" else x.var(1))


def test_group_and_batch_norm(bench):
    for key, axis in ("group", None), ("batch", 0):
        case = Case(bench, key, (5, 37), whole_rows=key == "batch")
        assert_close(
            case.matrix(), standardised(case.x, axis) * case.g[:1, :5].T + case.h[:1, :5].T
        )


@each_shape
def test_layer_norm_gradients(bench, shape):
    case = Case(bench, "layer gradient", shape)
    step = 1e-30j * np.eye(case.n)

    def loss(x, dy):
        centred = x - x.mean(1, keepdims=True)
        return (centred / np.sqrt((centred**2).mean(1, keepdims=True) + 0.5)) @ (case.g[0] * dy)

    # The derivative by a complex step, which has no cancellation.
    assert_close(
        case.matrix(),
        [loss(x + step, dy).imag * 1e30 for x, dy in zip(case.x, case.h, strict=True)],
    )
    assert_close(case.statistic(2, case.n), (case.h * standardised(case.x)).sum(0))
    assert_close(case.statistic(3, case.n), case.h.sum(0))


@each_shape
def test_welford(bench, shape):
    case = Case(bench, "welford", shape, whole_rows=True)
    assert_close(case.vector(9)[::8], [case.x.mean(), case.x.var()])
