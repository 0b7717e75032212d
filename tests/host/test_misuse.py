"""Every recorded answer of the real runtime."""

from pathlib import Path

import pytest

from ascendrt._selftest.runner import outcomes, rules
from ascendrt.host import library_path

MORE = Path(__file__).with_name("more_rules.tsv")


@pytest.mark.parametrize(
    ("table", "count"), [(rules(), 232), (rules(MORE), 98)], ids=["self_test", "more"]
)
def test_every_rule_gives_its_recorded_code(kernel_binary, table, count):
    got = {rule.id: outcome for rule, outcome in outcomes(library_path(), table, kernel_binary)}
    assert len(got) == count
    assert got == {rule.id: rule.expected_code for rule in table}
