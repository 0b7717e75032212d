"""Streams, events and graphs, and what every extension module shares."""
