"""Generates what follows from the interface table and the kernel headers."""
