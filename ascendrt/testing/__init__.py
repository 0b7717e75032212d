"""Helpers for tests of code that uses ascendrt."""

from ascendrt.testing._gate import Gate, gate

__all__ = ["Gate", "gate"]
