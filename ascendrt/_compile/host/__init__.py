"""Builds binaries and programs for the host device."""
