"""C++ that the NPU's compiler, a clang, accepts and that g++ does not without help."""

from __future__ import annotations

import os
import re
import shutil

from ascendrt._compile import diagnostics, tools

# The line marker between our headers and the user's code.
_USER_CODE = re.compile(r'^(?=# 1 "<defines>"$)', re.MULTILINE)
_EXPORTED = re.compile(r"using ascendrt::device::(\w+);|^ASCENDRT_[A-Z]+\((\w+),", re.MULTILINE)


def needs_permission(messages: str) -> bool:
    """Whether all that is wrong is members that take the name of their type."""
    errors = [line for line in messages.splitlines() if " error: " in line]
    return bool(errors) and all("changes meaning of" in line for line in errors)


def can_turn_to_clang(messages: str) -> bool:
    """Whether g++ failed at what only clang accepts, and the user has left the choice to us."""
    is_dialect = bool(diagnostics.ONLY_FOR_CLANG.search(messages))
    return is_dialect and not os.environ.get("CXX") and shutil.which("clang++") is not None


def with_templates_declared(preprocessed: str, messages: str) -> str:
    """Let `Add<half>(dst, ...)` find its function through the arguments' namespace.

    Before C++20, g++ reads the `<` as a comparison unless some template of that name is in sight.
    """
    declarations = []
    for name in diagnostics.undeclared_names(messages):
        declaration = f"template <class> void {name}(::ascendrt::device::Site::Here);\n"
        is_used = re.search(rf"(?<![\w:.]){name}\s*<", preprocessed)
        if is_used and declaration not in preprocessed and _is_operation(name):
            declarations.append(declaration)
    return _USER_CODE.sub("".join(declarations), preprocessed, count=1)


def _is_operation(name: str) -> bool:
    headers = (tools.INCLUDE_DIR / "ascendrt").rglob("*.h")
    return any(name in found for path in headers for found in _EXPORTED.findall(path.read_text()))
