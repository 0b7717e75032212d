"""The cache of built binaries.

No lock is taken. Every file appears by a rename, a binary's folder is named by its content, and
a manifest is written after its binary, so other processes and a kill leave nothing half made.
"""

from __future__ import annotations

import errno
import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ascendrt._errors import MachineError

PACKAGE = Path(__file__).absolute().parent.parent
_DAY = 24 * 3600
# How long each kind of entry stays after its last use, in seconds.
_KEPT = {"work": _DAY, "headers": 7 * _DAY, "manifests": 30 * _DAY, "binaries": 30 * _DAY}
# For more names than this, listing a folder is quicker than asking for each.
_FEW_NAMES = 16
_watcher: ContextVar[dict[str, bool] | None] = ContextVar("watcher", default=None)


class Inputs(NamedTuple):
    """What a build read. Relative paths stay so, as they follow the working directory."""

    # Each file, and whether it is compared by its content rather than by its size and times.
    files: dict[str, bool]
    # A file that appears under one of these names in one of these folders may change the build.
    folders: set[str]
    names: set[str]


class Entry(NamedTuple):
    path: Path
    image: bytes
    warnings: Sequence[str]


def digest(*parts: object) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part if isinstance(part, bytes) else ascii(part).encode())
    return hasher.hexdigest()[:32]


@cache
def package_digest() -> str:
    """Stands for our own part in a binary: the kernel headers and this package's code."""
    files = [
        os.path.join(parent, name)
        for top in ("include", "_compile")
        for parent, _, names in os.walk(PACKAGE / top)
        for name in names
        if name.endswith((".h", ".py"))
    ]
    return digest([fingerprint(file, by_content=True) for file in sorted(files)])


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def fingerprint(path: str, by_content: bool) -> str | None:
    """Changes when the file does; None where there is no such file."""
    try:
        if by_content:
            return digest(_read(path))
        status = os.stat(path)
    except OSError:
        return None
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def root() -> Path:
    if chosen := os.environ.get("ASCENDRT_CACHE_DIR", "").strip():
        return Path(chosen).expanduser().absolute()
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(base, "ascendrt").absolute()


def folder(kind: str) -> Path:
    path = root() / f"kernel-{kind}"
    path.mkdir(parents=True, exist_ok=True)
    return path


def mark_used(path: Path | str) -> None:
    with suppress(OSError):  # A read-only cache still gives hits.
        os.utime(path)


@contextmanager
def workspace() -> Iterator[Path]:
    """A scratch folder on the cache's file system."""
    try:
        path = folder("work") / os.urandom(8).hex()
        path.mkdir()
    except OSError as error:
        raise MachineError(
            f"cannot write to the kernel cache ({error}); "
            "set ASCENDRT_CACHE_DIR to a writable folder"
        ) from error
    try:
        yield path
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise MachineError(f"the kernel cache in {root()} has no room ({error})") from error
    finally:
        shutil.rmtree(path, ignore_errors=True)


def publish(path: Path, content: bytes, work: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    draft = work / "draft"
    draft.write_bytes(content)
    draft.replace(path)


def _candidates(folders: Iterable[str], names: Sequence[str]) -> list[str]:
    """The paths that exist among `names` in `folders`. It takes time linear in each."""
    tree: dict[str, Any] = {}
    absolute = [name for name in names if name.startswith("/")]
    for name in set(names).difference(absolute):
        node = tree
        for part in filter(None, name.split("/")):
            node = node.setdefault(part, {})
    found, seen = [name for name in absolute if os.access(name, os.F_OK)], set()
    pending = [(folder, tree) for folder in folders if os.access(folder, os.F_OK)]
    while pending:
        parent, node = pending.pop()
        tried: Iterable[str] = node
        if len(node) > _FEW_NAMES:
            try:
                tried = [name for name in (*os.listdir(parent), ".", "..") if name in node]
            except OSError:
                continue
        for name in tried:
            path = f"{parent}/{name}"
            if not os.access(path, os.F_OK):
                continue
            if not node[name]:
                found.append(path)
                continue
            # Many folders share a parent, which is then searched only once.
            path = os.path.realpath(path) if name == ".." else path
            if (path, id(node[name])) not in seen:
                seen.add((path, id(node[name])))
                pending.append((path, node[name]))
    return sorted(found)


@contextmanager
def watching() -> Iterator[dict[str, bool]]:
    """Collect, as `Inputs.files`, what this thread's successful builds in the block depend on."""
    files: dict[str, bool] = {}
    token = _watcher.set(files)
    try:
        yield files
    finally:
        _watcher.reset(token)


def _note_inputs(files: Iterable[tuple[str, bool]]) -> None:
    if (watched := _watcher.get()) is not None:
        watched.update(files)


def lookup(key: str) -> Entry | None:
    """The binary stored under `key`, if it is whole and none of its inputs has changed."""
    top = root()
    manifest_path = f"{top}/kernel-manifests/{key}"
    try:
        manifest = json.loads(_read(manifest_path))
        if any(fingerprint(path, own) != seen for path, own, seen in manifest["inputs"]):
            return None
        if _candidates(manifest["folders"], manifest["names"]) != manifest["candidates"]:
            return None
        path = f"{top}/kernel-binaries/{manifest['binary']}"
        entry = Entry(Path(path), _read(path), list(map(str, manifest["warnings"])))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None
    home = os.path.dirname(path)
    if digest(entry.image) != os.path.basename(home):
        return None
    _note_inputs(row[:2] for row in manifest["inputs"])
    mark_used(manifest_path)
    mark_used(home)
    return entry


def store(
    key: str, name: str, image: bytes, inputs: Inputs, warnings: Sequence[str], work: Path
) -> Entry:
    path = folder("binaries") / digest(image) / name
    publish(path, image, work)
    _note_inputs(inputs.files.items())
    folders, names = sorted(inputs.folders), sorted(inputs.names)
    candidates = _candidates(folders, names)
    manifest = {
        "binary": f"{path.parent.name}/{name}",
        "inputs": [(file, own, fingerprint(file, own)) for file, own in inputs.files.items()],
        "folders": folders,
        "names": names,
        "candidates": candidates,
        "warnings": warnings,
    }
    # Without a manifest the next call builds again, which is all that a failure here costs.
    with suppress(OSError):
        # A header edited during the build may not be the one that was compiled.
        if not _changed_since([*inputs.files, *candidates], work / "started"):
            publish(folder("manifests") / key, json.dumps(manifest).encode(), work)
        _sweep()
    return Entry(path, image, warnings)


def start_clock(work: Path) -> None:
    (work / "started").touch()


def _changed_since(files: Iterable[str], clock: Path) -> bool:
    started = clock.stat().st_ctime_ns
    return any(os.path.isfile(file) and os.stat(file).st_ctime_ns > started for file in files)


def _sweep() -> None:
    """Once a day, remove what has long been unused, and what killed builds left."""
    stamp, now = root() / "kernel-swept", time.time()
    if stamp.exists() and now - stamp.stat().st_mtime < _DAY:
        return
    stamp.touch()
    for kind, seconds in _KEPT.items():
        for entry in folder(kind).iterdir():
            with suppress(OSError):  # Another process may be sweeping too.
                if now - entry.stat().st_mtime > seconds:
                    shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
