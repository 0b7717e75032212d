"""Builds ascendrt's native parts. Used by setup.py and the Makefile; not installed."""
