"""Headers that are compiled only into the sources that use one of their names.

Such a header says so itself, in lines of the form `// Included on demand for: Sort Mrg\\w+`.
"""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

from ascendrt._compile import tools
from ascendrt._compile.source.unit import Unit

_MARK = re.compile(rb"^// Included on demand for: (.*)$", re.MULTILINE)
_OWN_TYPE = re.compile(
    r"\b(?:struct|class|union|enum) (\w+) (?:final|[{:] )|\busing (\w+) = (?![^;]*\b\2\b)"
)


@cache
def _headers() -> dict[Path, re.Pattern[str]]:
    found = {}
    for path in sorted((tools.INCLUDE_DIR / "ascendrt").rglob("*.h")):
        if patterns := b" ".join(_MARK.findall(path.read_bytes())).decode().split():
            found[path] = re.compile(f"^(?:{'|'.join(patterns)})$", re.MULTILINE)
    return found


def _stand_ins(unit: Unit) -> set[str]:
    """The source's own types and functions of tensors, with which the library's would clash."""
    text = " ".join(token.text for token in unit.text.tokens)
    own = {"".join(names) for names in _OWN_TYPE.findall(text)}
    for part in unit.declarations:
        if part.body is not None and part.parameter_list:
            words = [token.text for token in part.head]
            name, is_member = words[part.parameter_list - 1], "::" in words[: part.parameter_list]
            wraps = sum(token.text == name for token in part.tokens) > 1
            if "LocalTensor" in words and not (is_member or wraps):
                own.add(name)
    return own - set(re.findall(r"\bAscendC :: (?:tiling :: )?(\w+)", text))


def missing_from(unit: Unit) -> list[Path]:
    """The headers whose names the user's code has, and which it does not include yet."""
    names = "\n".join({token.text for token in unit.text.tokens} - _stand_ins(unit))
    return [
        path
        for path, pattern in _headers().items()
        if str(path) not in unit.text.includes and pattern.search(names)
    ]
