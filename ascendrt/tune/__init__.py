"""An autotuner: `sweep` compiles, checks and times every candidate of a parameter space."""

from ascendrt.tune._launch import Launch, inout, output, workspace
from ascendrt.tune._results import Result, Results
from ascendrt.tune._space import Candidate
from ascendrt.tune._store import load
from ascendrt.tune._sweep import sweep

__all__ = [
    "Candidate",
    "Launch",
    "Result",
    "Results",
    "inout",
    "load",
    "output",
    "sweep",
    "workspace",
]
