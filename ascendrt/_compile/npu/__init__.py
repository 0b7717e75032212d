"""Builds binaries for an NPU, with CANN's compiler."""
