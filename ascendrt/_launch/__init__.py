"""Modules, kernels and their arguments."""
