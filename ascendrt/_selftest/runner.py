"""Holds a runtime library to the table of misuses and the codes that they must give."""

from __future__ import annotations

import csv
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

_FOLDER = Path(__file__).parent
_PROCESSES = 4  # most of a rule's time is spent waiting
_HANG_SECONDS = 60


class Rule(NamedTuple):
    """misuse.py explains the notation."""

    id: str
    state_before: str
    call: str
    expected_code: str
    code_name: str
    evidence: str  # "observed" from CANN's host code over a simulated driver, or read in "source"

    @property
    def needs_kernels(self) -> bool:
        return "KERNEL" in self.state_before


def rules(path: Path = _FOLDER / "misuse.tsv") -> list[Rule]:
    with path.open(encoding="utf-8", newline="") as table:
        return [
            Rule(**row) for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)
        ]


def outcomes(
    library: str | Path, chosen: Sequence[Rule], kernels: str | Path | None = None
) -> Iterator[tuple[Rule, str]]:
    """Try each rule in a fresh process, and give its code as text, or what went wrong instead.

    `kernels` is a binary for the cube core with k_nop, k_fail (faults) and k_tout (never ends).
    """
    command = [sys.executable, "-I", "-S", _FOLDER / "misuse.py", library, kernels or ""]

    def outcome(rule: Rule) -> tuple[Rule, str]:
        try:
            done = subprocess.run(
                [*map(str, command), rule.state_before, rule.call],
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_HANG_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return rule, "hang"
        if done.returncode != 0:
            last_words = done.stderr.strip().rpartition("\n")[2]
            return rule, f"exit status {done.returncode} {last_words}".strip()
        return rule, done.stdout.strip().rpartition("\n")[2]

    with ThreadPoolExecutor(_PROCESSES) as pool:
        yield from pool.map(outcome, chosen)
