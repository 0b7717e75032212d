"""Every recorded answer of the real runtime."""

from ascendrt._cli.self_test import outcomes, rules
from ascendrt.host import library_path


def test_every_rule_gives_its_recorded_code(kernel_binary):
    table = rules()
    got = {rule.id: outcome for rule, outcome in outcomes(library_path(), table, kernel_binary)}
    assert len(got) == 181
    assert got == {rule.id: rule.expected_code for rule in table}
