"""Checks that every public name has a docstring where an editor looks: python -m tools.docstrings.

For a compiled module that is its stub. With --write, the module's docstrings are first copied
there. Only what Cython cannot document, such as a plain attribute, is written in the stub itself.
"""

from __future__ import annotations

import ast
import importlib
import inspect
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

PUBLIC = ("ascendrt", "ascendrt.host", "ascendrt.testing", "ascendrt.torch", "ascendrt.tune")


class Entry(NamedTuple):
    name: str
    node: ast.ClassDef | ast.FunctionDef
    written: str | None  # in the module itself


def public_names() -> dict[ModuleType, set[str]]:
    """The public classes, their bases and the public functions, by the module that defines them."""
    found: dict[ModuleType, set[str]] = {}
    for package in map(importlib.import_module, PUBLIC):
        for thing in (getattr(package, name) for name in package.__all__):
            for part in thing.__mro__ if inspect.isclass(thing) else [thing]:
                is_definition = inspect.isclass(part) or inspect.isroutine(part)
                if is_definition and part.__module__.startswith("ascendrt"):
                    found.setdefault(sys.modules[part.__module__], set()).add(part.__name__)
    return found


def source_of(module: ModuleType) -> Path:
    path = Path(inspect.getfile(module))
    return path if path.suffix == ".py" else path.with_name(f"{path.name.partition('.')[0]}.pyi")


def entry(owner: object, node: ast.ClassDef | ast.FunctionDef, prefix: str = "") -> Entry:
    text = getattr(vars(owner).get(node.name), "__doc__", None)
    return Entry(prefix + node.name, node, inspect.cleandoc(text).strip() if text else None)


def entries(module: ModuleType, names: set[str]) -> Iterator[Entry]:
    for node in ast.parse(source_of(module).read_text()).body:
        if not isinstance(node, ast.ClassDef | ast.FunctionDef) or node.name not in names:
            continue
        yield entry(module, node)
        for member in node.body if isinstance(node, ast.ClassDef) else ():
            if isinstance(member, ast.FunctionDef) and not member.name.startswith("_"):
                decorators = [ast.unparse(one) for one in member.decorator_list]
                if f"{member.name}.setter" not in decorators:
                    yield entry(getattr(module, node.name), member, f"{node.name}.")


def is_outdated(one: Entry) -> bool:
    return one.written is not None and one.written != ast.get_docstring(one.node)


def copy_into_stub(module: ModuleType, names: set[str]) -> None:
    lines = source_of(module).read_text().splitlines()
    for one in reversed([*filter(is_outdated, entries(module, names))]):
        first, text = one.node.body[0], one.written or ""
        ending = "\n" if "\n" in text else ""
        quoted = '"""' + text.replace("\\", "\\\\") + ending + '"""'
        docstring = textwrap.indent(quoted, " " * (one.node.col_offset + 4))
        if isinstance(first, ast.Expr):  # It is an older docstring, or an ellipsis.
            head = lines[first.lineno - 1][: first.col_offset].rstrip()
            lines[first.lineno - 1 : first.end_lineno] = filter(None, [head, docstring])
        else:
            decorators = getattr(first, "decorator_list", [])
            lines.insert(min(node.lineno for node in [first, *decorators]) - 1, docstring)
    source_of(module).write_text("\n".join([*lines, ""]))


def problems(module: ModuleType, names: set[str]) -> Iterator[str]:
    path = source_of(module)
    for one in entries(module, names):
        # An overload in a source file shows the docstring of its implementation.
        if not (ast.get_docstring(one.node) or (path.suffix == ".py" and one.written)):
            yield f"{path}:{one.node.lineno}: {one.name} has no docstring"
        elif path.suffix == ".pyi" and is_outdated(one):
            yield f"{path}:{one.node.lineno}: {one.name} differs from its module; run `make format`"


def main() -> int:
    public = public_names()
    if sys.argv[1:] == ["--write"]:
        for module, names in public.items():
            if source_of(module).suffix == ".pyi":
                copy_into_stub(module, names)
        return 0
    found = [line for module, names in public.items() for line in problems(module, names)]
    print(*found, sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
