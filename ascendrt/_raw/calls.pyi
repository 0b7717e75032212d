from collections.abc import Callable
from typing import Any

__all__ = ["bind"]

def bind(module: str, row: dict[str, Any]) -> Callable[..., Any]: ...
