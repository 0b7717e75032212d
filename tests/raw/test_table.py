"""The generator refuses a table that it would misread."""

import re
from pathlib import Path

import pytest
from support.interface import rows

from tools.generate.interface import check

ROW = {"name": "aclrtQuery", "ret": "aclError", "params": [], "library": None, "doc": "Ask."}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"quik": True}, "aclrtQuery has unknown keys: quik"),
        ({"params": [{"name": "a", "type": "int", "rol": "out"}]}, "a has unknown keys: rol"),
        ({"params": [{"name": "a", "type": "int", "role": "output"}]}, "unknown role: output"),
        ({"name": "aclrtMemcpy3d"}, 'aclrtMemcpy3d needs a "trace" key'),
        ({"name": "aclrtMallocPitch"}, 'aclrtMallocPitch needs a "trace" key'),
    ],
)
def test_a_bad_row_is_refused(change, message):
    check(ROW, "functions", "new.json")
    with pytest.raises(ValueError, match=message):
        check(ROW | change, "functions", "new.json")


def test_optional_parameters_come_last():
    for row in rows("functions"):
        passed = [one for one in row["params"] if not one.get("role", "").startswith("out")]
        optional = ["optional" in one for one in passed]
        assert optional == sorted(optional), row["name"]


def test_the_reference_lists_what_the_host_device_does_not_implement():
    page = (Path(__file__).parents[2] / "docs/reference/runtime-api.md").read_text()
    headings = {"refused": "Refused", "placeholder": "Placeholders"}
    for kind, heading in headings.items():
        section = page.partition(f"## {heading}")[2].partition("\n## ")[0]
        listed = set(re.findall(r"`((?:acl|rt)\w+)`", section))
        assert listed == {row["name"] for row in rows("functions") if row.get("host") == kind}
