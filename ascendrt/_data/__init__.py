"""Kernel sources and other files that the package ships."""
