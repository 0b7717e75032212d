"""Code that mypy must accept, although it cannot know every type in it. It is never run."""

from ascendrt import tune


def sweep_a_mixed_space(source: str) -> tune.Result[object]:
    results = tune.sweep(
        source,
        {"tile": [1, 2], "dtype": ["half", "float"]},
        lambda candidate: tune.Launch(candidate.tile, defines={"T": candidate.dtype}),
        expected=0,
    )
    return results.best
