"""Typed, fast bindings for the Ascend ACL/RT runtime, with a CPU device to test on."""
