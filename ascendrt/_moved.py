"""Keeps the module names that stored pickles use for classes that have since moved."""

from __future__ import annotations

import importlib
import sys
from types import ModuleType

# The package itself has the public names of those that map to "".
_NEW_HOMES = {
    **dict.fromkeys(["_allocator", "_base", "_buffer", "_dev_context", "_kernel"], ""),
    **dict.fromkeys(["_memory_stats", "_module", "_operation", "_stream"], ""),
    "_generated_acl": "._raw.generated_acl",
    "_generated_errors": "._raw.generated_errors",
    "_generated_rt": "._raw.generated_rt",
    "_properties": "._runtime.properties",
    "_signature": "._launch.signature",
    "_structs": "._raw.structs",
    "_tiling": "._ops.tiling",
}


class _Moved(ModuleType):
    def __getattr__(self, name: str) -> object:
        # Tools probe every loaded module for __file__ and the like, which must import nothing.
        if name.startswith("__"):
            raise AttributeError(name)
        home = _NEW_HOMES[self.__name__.removeprefix("ascendrt.")]
        return getattr(importlib.import_module(f"ascendrt{home}"), name)


def register() -> None:
    """Make the old names importable. The new modules still load on first use."""
    for old in _NEW_HOMES:
        sys.modules[f"ascendrt.{old}"] = _Moved(f"ascendrt.{old}")
