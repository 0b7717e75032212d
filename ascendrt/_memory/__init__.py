"""Buffers, and the allocators that they come from."""
