"""What an operator's CMake files say of its build. They are read, and never run."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|#.*')
_COMMAND = re.compile(r'^\s*(\w+)\s*\(((?:"[^"]*"|\([^()]*\)|[^()"])*)\)', re.MULTILINE)
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_CHIP = re.compile(r"\b(?:ascend|kirin)\w*\d\w*", re.IGNORECASE)
_OUR_CHIP = re.compile(r"ascend910(b|_93)", re.IGNORECASE)
_OPTION_COMMANDS = ("add_ops_compile_options", "npu_op_kernel_options")


@dataclass
class BuildFacts:
    # The operators whose host code this one shares.
    dependencies: list[str] = field(default_factory=list)
    # The rest is for the kernel.
    defines: dict[str, str] = field(default_factory=dict)
    include_dirs: list[Path] = field(default_factory=list)
    auto_sync: bool = True


def _is_for_other_chips(text: str) -> bool:
    chips = _CHIP.findall(text)
    return bool(chips) and not any(map(_OUR_CHIP.match, chips))


def _commands(file: Path) -> Iterator[tuple[str, str]]:
    """Each command and its arguments, but for those under an `if` that asks for another chip."""
    text = _COMMENT.sub(lambda match: match[1] or "", file.read_text(errors="replace"))
    skipped: list[bool] = []
    for written, arguments in _COMMAND.findall(text):
        name = written.lower()
        if name in ("elseif", "else", "endif"):
            del skipped[-1:]
        if name in ("if", "elseif", "else"):
            is_negated = name == "else" or "NOT" in arguments.split()
            skipped.append(not is_negated and _is_for_other_chips(arguments))
        elif not any(skipped):
            yield name, arguments


def _expand(text: str, variables: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda match: variables.get(match[1], match[0]), text)


def _take_options(facts: BuildFacts, words: list[str]) -> None:
    for word in words:
        if "${" in word:
            continue
        if define := re.fullmatch(r"-D([A-Za-z_]\w*)(?:=(.*))?", word):
            facts.defines[define[1]] = "1" if define[2] is None else define[2]
        elif word.startswith("-I/"):
            facts.include_dirs.append(Path(word[2:].replace("\0", " ")))
        elif word.startswith("--cce-auto-sync"):
            facts.auto_sync = not word.endswith("=off")


def read(folder: Path, root: Path) -> BuildFacts:
    """The facts of the operator in `folder`, in the project whose top is `root`."""
    facts = BuildFacts()
    variables: dict[str, str] = {}
    for part in (folder, folder / "op_host", folder / "op_kernel"):
        if not (file := part / "CMakeLists.txt").exists():
            continue
        # A space in a folder's name must not end a word.
        here, top = (str(path).replace(" ", "\0") for path in (part, root))
        variables |= {"CMAKE_CURRENT_SOURCE_DIR": here, "CMAKE_CURRENT_LIST_DIR": here}
        variables |= {"CMAKE_SOURCE_DIR": top, "PROJECT_SOURCE_DIR": top}
        for name, arguments in _commands(file):
            text = _expand(arguments, variables)
            words = re.findall(r'[^\s";]+', text)
            for listed in re.findall(r"\bDEPENDENCIES\s+([a-z0-9_\s]+)", text):
                facts.dependencies += listed.split()
            if name == "set" and words:
                variables[words[0]] = " ".join(words[1:])
            elif name == "get_filename_component" and words[2:] in (["ABSOLUTE"], ["REALPATH"]):
                variables[words[0]] = words[1]
            elif name == "list" and words[:1] == ["APPEND"] and words[1:]:
                variables[words[1]] = " ".join([variables.get(words[1], ""), *words[2:]])
            elif name in _OPTION_COMMANDS:
                units = re.search(r"\bCOMPUTE_UNIT\b(.*?)(\bOPTIONS\b|$)", text, re.DOTALL)
                if not (units and _is_for_other_chips(units[1])):
                    _take_options(facts, words)
    return facts
