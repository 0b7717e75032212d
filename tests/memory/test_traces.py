import itertools
import math

import pytest
from support.replay import baseline, measure, read_trace
from support.workloads import SEVERAL_STREAMS, growing_cache, over_live_and_pending

from ascendrt.testing import gate


@pytest.mark.parametrize("name", ["gpt2_train", "vit_infer"])
def test_a_real_workload_wastes_little(device, name):
    events = read_trace(name)
    outcome = measure(device, events)
    assert 1 < outcome.ratio <= 1.025
    assert outcome.late_remaps <= 10
    _, _, pages = baseline["replay"](events, baseline["ExpandablePool"])
    assert outcome.stats.driver_calls <= 3 * 2 * pages


def test_remapping_does_a_growing_kv_cache_no_harm(device):
    usual, never = growing_cache(device), growing_cache(device, slack=math.inf)
    assert usual.peak_reserved <= min(never.peak_reserved, 1.025 * usual.peak_requested)
    assert usual.driver_calls <= never.driver_calls


@pytest.mark.parametrize("step", SEVERAL_STREAMS)
def test_several_streams_reserve_little_more_than_is_live_or_pending(device, step):
    assert 1 <= over_live_and_pending(device, step, 3, steps=4) <= 1.1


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
