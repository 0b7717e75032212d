import pytest
from support.replay import measure, read_trace

from ascendrt.testing import gate


@pytest.mark.parametrize("name", ["gpt2_train", "vit_infer"])
def test_a_real_workload_wastes_little(device, name):
    outcome = measure(device, read_trace(name))
    assert 1 < outcome.ratio <= 1.025
    assert outcome.late_remaps <= 10


def test_a_stream_that_never_catches_up_reuses_its_own_memory(device, stream):
    with gate(stream):
        outcome = measure(device, read_trace("vit_infer"), stream)
    assert outcome.stats.remaps == 0
    assert outcome.ratio < 1.1
