import itertools

import pytest
from support.replay import measure, read_trace

from ascendrt.testing import gate


@pytest.mark.parametrize("name", ["gpt2_train", "vit_infer"])
def test_a_real_workload_wastes_little(device, name):
    outcome = measure(device, read_trace(name))
    assert 1 < outcome.ratio <= 1.025
    assert outcome.late_remaps <= 10


def training_steps(steps, layers=6, width=256, tokens=2048):
    """A small transformer with fixed shapes, whose gradients lie on both sides of 1 MiB."""
    events, sizes, names = [], {}, itertools.count()

    def alloc(size):
        sizes[name := next(names)] = size
        events.append(("alloc", name, size))
        return name

    def free(*blocks):
        events.extend(("free", name, sizes.pop(name)) for name in blocks)

    weights = [4 * width * width] * 4 + [16 * width * width] * 3 + [4 * width] * 2
    for size in ([32000 * width] + weights * layers) * 3:
        alloc(size)
    activations = [tokens * width * times for times in (4, 12, 4, 4, 16, 16, 4)] + [4 * tokens]
    for _ in range(steps):
        kept = [alloc(2 * tokens * width)]
        for saved in reversed([list(map(alloc, activations)) for _ in range(layers)]):
            for activation in reversed(saved):
                free(activation, alloc(sizes[activation]))
            kept += map(alloc, weights)
        free(*kept)
    free(*list(sizes))
    return events


def test_a_small_model_with_fixed_shapes_settles(device):
    outcome = measure(device, training_steps(60))
    assert 1 < outcome.ratio <= 1.025
    assert outcome.late_remaps == 0


def test_a_stream_that_never_catches_up_reuses_its_own_memory(device, stream):
    with gate(stream):
        outcome = measure(device, read_trace("vit_infer"), stream)
    assert outcome.stats.remaps == 0
    assert outcome.ratio < 1.1
