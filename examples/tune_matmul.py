"""Tunes a matmul's tile shape. Host times say nothing of an NPU, but the counts carry over."""

from pathlib import Path

import numpy as np

from ascendrt import tune

SIZE = 256
a, b = np.random.default_rng(0).integers(-4, 5, (2, SIZE, SIZE)).astype(np.float16)
expected = a.astype(np.float32) @ b.astype(np.float32)


def plan(tile: tune.Candidate[int]) -> tune.Launch:
    defines = {"TILE_M": 128, "TILE_N": tile.n, "TILE_K": 64}
    c = tune.output(expected.shape, np.float32)
    return tune.Launch(2, a, b, c, *[SIZE] * 3, defines=defines)


source = Path(__file__).parent / "kernels/matmul.cpp"
results = tune.sweep(source, {"n": [64, 256]}, plan, expected, repeats=3)
for result in results:
    print(result.candidate, result.status, dict(result.counts))
best = min((r for r in results if r.status == "ok"), key=lambda r: r.counts["GM to L1"])
print(f"least traffic: {best.candidate}")
