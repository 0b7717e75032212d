"""ascendrt info: what runtime is in use and why, what an error code means, and the self-test."""

from __future__ import annotations

import inspect
import json
import os
import platform
import re
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypedDict, TypeVar

import ascendrt
from ascendrt import acl, rt
from ascendrt._compile.tools import system_compiler
from ascendrt._errors import AscendError
from ascendrt._raw.generated_acl import UNEXPORTED
from ascendrt._raw.legacy_errors import legacy_error
from ascendrt._runtime import driver as _driver
from ascendrt._selftest import runner as self_test

_T = TypeVar("_T")

_SETTINGS = ("ASCENDRT_", "ASCEND_HOME_", "ASCEND_TOOLKIT_", "ASCEND_INSTALL_", "ASCEND_RT_")


class _Device(TypedDict):
    index: int
    name: str | None
    cube_cores: int | None
    vector_cores: int | None
    total_memory: int | None


class _Report(TypedDict):
    version: str
    python: str
    backend: str | None
    error: str | None
    library: str | None
    tried: list[dict[str, str | None]]
    interface_version: str | None
    cann_version: str | None
    devices: list[_Device]
    missing_symbols: list[str]
    settings: dict[str, str]
    compiler: str


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
    task = parser.add_mutually_exclusive_group()
    task.add_argument("code", nargs="?", help="an error code or its name, to explain")
    task.add_argument(
        "--self-test",
        action="store_true",
        help="try the runtime's answers to misuse, each in a fresh process on device 0",
    )


def _or_none(function: Callable[[], _T]) -> _T | None:
    try:
        return function()
    except AscendError:
        return None


def _cann_version(library: str) -> str | None:
    if version := _or_none(lambda: acl.aclsysGetVersionStr("runtime")):
        return version
    if parts := _or_none(lambda: acl.aclsysGetCANNVersion(acl.ACL_PKG_NAME_RUNTIME)):
        return parts.version
    for root in Path(library).parents[1:3]:
        file = root / "share/info/runtime/version.info"
        if file.is_file() and (line := re.search(rb"(?m)^Version=(\S+)", file.read_bytes())):
            return line[1].decode(errors="replace")
    return None


def _device(index: int) -> _Device:
    """Asks without opening the device, which may be busy or broken."""

    def attribute(which: acl.aclrtDevAttr) -> int | None:
        return _or_none(lambda: acl.aclrtGetDeviceInfo(index, which))

    return {
        "index": index,
        "name": _or_none(acl.aclrtGetSocName),
        "cube_cores": attribute(acl.ACL_DEV_ATTR_AICORE_CORE_NUM),
        "vector_cores": attribute(acl.ACL_DEV_ATTR_VECTOR_CORE_NUM),
        "total_memory": attribute(acl.ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE),
    }


def _function_names() -> Iterator[str]:
    """Those that a current CANN exports."""
    for module in (acl, rt):
        names = (name for name in module.__all__ if name not in UNEXPORTED)
        yield from (name for name in names if inspect.isbuiltin(getattr(module, name)))


def _compiler() -> str:
    try:
        return shlex.join(system_compiler())
    except AscendError as error:
        return str(error)


def _report() -> _Report:
    report: _Report = {
        "version": ascendrt.__version__,
        "python": f"{platform.python_version()} on {platform.machine()}",
        "backend": None,
        "error": None,
        "library": None,
        "tried": [],
        "interface_version": None,
        "cann_version": None,
        "devices": [],
        "missing_symbols": [],
        "settings": {k: v for k, v in sorted(os.environ.items()) if k.startswith(_SETTINGS)},
        "compiler": _compiler(),
    }
    try:
        report["backend"] = ascendrt.backend()
        report["library"] = library = _driver.library_path()
        report["missing_symbols"] = [n for n in _function_names() if not _driver.has_symbol(n)]
        if version := _or_none(acl.aclrtGetVersion):
            report["interface_version"] = ".".join(map(str, version))
        if report["backend"] == "cann":
            report["cann_version"] = _cann_version(library)
        report["devices"] = [_device(index) for index in range(acl.aclrtGetDeviceCount())]
    except AscendError as error:
        report["error"] = str(error)
    report["tried"] = [{"path": path, "problem": why} for path, why in _driver.attempts()]
    return report


def _describe(device: _Device) -> str:
    parts = [device["name"] or "unknown chip"]
    if device["cube_cores"] is not None:
        parts.append(f"{device['cube_cores']} cube and {device['vector_cores']} vector cores")
    if device["total_memory"] is not None:
        parts.append(f"{device['total_memory'] / 2**30:.4g} GiB")
    return f"{device['index']}: {', '.join(parts)}"


def _print(report: _Report) -> None:
    backends = {"host": "host (the CPU stands in for an NPU)", "cann": "cann", None: "none"}
    sections: dict[str, Sequence[str | None]] = {
        "ascendrt": [f"{report['version']}, Python {report['python']}"],
        "backend": [backends[report["backend"]]],
        "library": [report["library"]],
        "CANN": [report["cann_version"]],
        "interface": [report["interface_version"]],
        "devices": [*map(_describe, report["devices"])] or ["none"],
        "missing": report["missing_symbols"],
        "settings": [f"{name}={value}" for name, value in report["settings"].items()] or ["none"],
        "C++ compiler": [report["compiler"]],
        "paths tried": [f"{item['path']}: {item['problem'] or 'ok'}" for item in report["tried"]],
        # The indented lines of a loader's error are the paths, which stand just above.
        "error": re.sub(r"(?s) Tried:\n(  [^\n]*\n)*", "\n", report["error"] or "").splitlines(),
    }
    for title, lines in sections.items():
        for place, line in enumerate(filter(None, lines)):
            text = f"{'' if place else title + ':':14}{line}"
            print(text.encode(errors="backslashreplace").decode())


def _explain(word: str, as_json: bool) -> None:
    word = word.strip().upper()
    if re.fullmatch(r"[0-9]{1,9}|0X[0-9A-F]{1,7}", word):
        code = int(word, 16 if "X" in word else 10)
    else:
        named = word.startswith(("ACL_ERROR_", "ACL_SUCCESS", "ACL_RT_SUCCESS"))
        code = getattr(acl, word, -1) if named else -1
    found = _driver.explain(code)
    if found is None:
        raise ValueError(f"{word} is not an ACL or RT error code")
    (name, meaning), legacy = found, legacy_error(code)
    if as_json:
        rt_error = None if legacy is None else legacy.name
        print(json.dumps({"code": code, "name": name, "meaning": meaning, "rt_error": rt_error}))
        return
    print(f"{code} {name}: {meaning}")
    if legacy is not None:
        print(f"legacy rtError_t: {legacy.name} ({legacy.value:#x})")


def _self_test(report: _Report, as_json: bool) -> int:
    if not as_json:
        _print(report)
    if report["library"] is None or not report["devices"]:
        raise AscendError(f"the self-test needs a device. {report['error'] or ''}".strip())
    chosen = [rule for rule in self_test.rules() if not rule.needs_kernels]
    differences = [
        {**rule._asdict(), "got": got}
        for rule, got in self_test.outcomes(report["library"], chosen)
        if got != rule.expected_code
    ]
    if as_json:
        results = {"rules": len(chosen), "differences": differences}
        print(json.dumps({**report, "self_test": results}, indent=2))
    else:
        print(f"{'self-test:':14}{len(chosen) - len(differences)} of {len(chosen)} rules hold")
        for item in differences:
            print("  {id}: expected {expected_code}, got {got}".format_map(item))
            print("    {call} after {state_before}".format_map(item))
    return int(bool(differences))


def run(arguments: Namespace) -> int:
    if arguments.code is not None:
        _explain(arguments.code, arguments.json)
        return 0
    report = _report()
    if arguments.self_test:
        return _self_test(report, arguments.json)
    if arguments.json:
        print(json.dumps(report, indent=2))
    else:
        _print(report)
    return int(report["error"] is not None)
