"""The interface table, for tests that compare against it."""

import json
from pathlib import Path

from ascendrt import acl, rt


def rows(table):
    folder = Path(__file__).parents[2] / "csrc/abi/table"
    paths = sorted([*folder.glob(f"{table}.json"), *folder.glob(f"{table}/*.json")])
    return [row for path in paths for row in json.loads(path.read_text())]


def bound(name):
    """What the raw layer has under a C name."""
    return getattr(rt if name.lower().startswith("rt") else acl, name)


def inputs(row):
    """The parameters that Python passes."""
    returned = ("out", "out_text", "out_array", "out_list")
    return [one for one in row["params"] if one.get("role") not in returned]


def plain_arguments(row):
    """A zero of the right type for each input."""
    structs = {one["name"] for one in rows("structs")}

    def zero(parameter):
        kind = parameter.get("handle", parameter["type"])
        if parameter.get("role") == "copied" or kind in structs:
            return bound(kind.replace("const", "").strip(" *"))()
        return "" if parameter.get("role") in ("text", "format") else 0

    return [zero(one) for one in inputs(row)]
