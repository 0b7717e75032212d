"""Tracing: launches, allocations, frees, copies and waits as data, files and a report."""

from ascendrt._trace.events import TraceEvent
from ascendrt._trace.tracer import Trace, trace

__all__ = ["Trace", "TraceEvent", "trace"]
