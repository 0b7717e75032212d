"""The interface table, for tests that compare against it."""

import json
from pathlib import Path

from ascendrt import acl, rt


def rows(table):
    return json.loads((Path(__file__).parents[2] / f"csrc/abi/table/{table}.json").read_text())


def bound(name):
    """What the raw layer has under a C name."""
    return getattr(rt if name.lower().startswith("rt") else acl, name)
