"""Typed, fast bindings for the Ascend ACL/RT runtime."""
