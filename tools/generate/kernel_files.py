"""The installed kernel headers, and the kernel ABI's constants for Python."""

from __future__ import annotations

import re
from pathlib import Path

from tools.generate.interface import SOURCE

KERNEL_ABI = SOURCE / "abi/kernel_abi.h"
CORE_CHECK = SOURCE / "abi/core_check.h"
FORWARDED = SOURCE / "ascendc/forwarded_headers.txt"
# Where the files of each source folder are installed, under the package.
INSTALLED = {
    "include": "include",
    "ascendc/include": "include/ascendrt",
    "ascendc/vendor_names": "include",
}


def links() -> dict[str, Path]:
    """The hand-written files, by their installed names."""
    found = {f"package/include/ascendrt/{path.name}": path for path in (KERNEL_ABI, CORE_CHECK)}
    for folder, target in INSTALLED.items():
        for path in filter(Path.is_file, (SOURCE / folder).rglob("*")):
            found[f"package/{target}/{path.relative_to(SOURCE / folder)}"] = path
    return found


def _forwarding_headers() -> dict[str, str]:
    lines = [line.partition("#")[0].split() for line in FORWARDED.read_text().splitlines()]
    return {
        f"package/include/{name}": f'#pragma once\n\n#include "{target}"\n'
        for name, target in filter(None, lines)
    }


def _abi_constants() -> str:
    found = re.findall(r"ASCENDRT_(\w+)(?: =)? (\d+)U?[,\n]", KERNEL_ABI.read_text())
    lines = [f"{name} = {value}" for name, value in found]
    return "\n".join(['"""Generated from kernel_abi.h: its constants."""', "", *lines, ""])


def files() -> dict[str, str]:
    return {**_forwarding_headers(), "package/_compile/host/generated_abi.py": _abi_constants()}
