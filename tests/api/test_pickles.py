"""Pickles that the first release wrote still load, although their modules have moved."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import ascendrt as art
from ascendrt import acl, rt

PICKLES = json.loads(Path(__file__).with_name("released_pickles.json").read_text())


@pytest.mark.parametrize("expression", PICKLES)
def test_a_released_pickle_loads(expression):
    expected = eval(expression, {"art": art, "acl": acl, "rt": rt, "np": np})
    assert pickle.loads(PICKLES[expression].encode("latin1")) == expected
