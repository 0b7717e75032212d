"""The C++ sources include each other in one direction only."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "csrc"
LAYERS = ["driver", "trace", "runtime", "memory", "launch", "ops", "capi"]


def included(folder):
    """The first folder of every project header that a file under `folder` includes."""
    texts = [path.read_text() for path in folder.rglob("*") if path.suffix in (".h", ".cpp")]
    assert texts
    return {name for text in texts for name in re.findall(r'#include "(\w+)/', text)}


def test_every_core_folder_is_a_layer():
    assert {path.name for path in (SOURCE / "core").iterdir() if path.is_dir()} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_includes_only_those_below_it(layer):
    above = LAYERS[LAYERS.index(layer) + 1 :]
    assert not included(SOURCE / "core" / layer) & {*above, "host"}


@pytest.mark.parametrize("folder", ["host", "ascendc"])
def test_the_host_device_includes_nothing_from_the_core(folder):
    assert not included(SOURCE / folder) & {*LAYERS, "core"}


def test_the_entry_points_of_the_host_device_are_together():
    definition = re.compile(r"^\w[\w *]* (?:acl|rt)[A-Za-z]\w*\([^;]*\{", re.MULTILINE)
    found = [p for p in (SOURCE / "host").rglob("*.cpp") if definition.search(p.read_text())]
    assert {path.parent.name for path in found} == {"api"}
