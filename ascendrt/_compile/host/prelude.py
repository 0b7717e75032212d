"""Our kernel headers, precompiled by g++. This only saves time, so no failure of it is fatal."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ascendrt._compile import cache, tools
from ascendrt._compile.source.tokens import BYTES


def _summary(path: Path) -> bytes:
    content = path.read_bytes()
    return f"{len(content)} {cache.digest(content)}".encode()


class Prelude:
    """`header` includes `names`. g++ uses the compiled form beside it whenever that exists."""

    def __init__(self, command: Sequence[str], names: Sequence[str]) -> None:
        self._command = [*command, "-w", "-x", "c++-header"]
        self._text = "".join(f'#include "{name}"\n' for name in names).encode()
        self._key = cache.digest(tools.host_identity(), cache.package_digest(), command, names)
        self.header = cache.root() / "kernel-headers" / self._key / "prelude.h"
        self._compiled = self.header.with_suffix(".h.gch")
        self._checksum = self.header.with_suffix(".sum")

    def prepare(self, work: Path) -> bool:
        """Whether the compiled form is there to be used."""
        draft = tools.scratch(work, ".gch")
        try:
            if cache.fingerprint(str(self.header), by_content=True) != cache.digest(self._text):
                # Precompiling costs more than one compile saves, so it waits for the second.
                cache.folder("headers")
                cache.publish(self.header, self._text, work)
                return False
            if not self._has_its_size():
                tools.run([*self._command, self.header, "-o", draft])
                cache.publish(self._checksum, _summary(draft), work)
                draft.replace(self._compiled)
        except (OSError, tools.ToolError):
            draft.unlink(missing_ok=True)
            return False
        cache.mark_used(self.header.parent)
        return True

    def _has_its_size(self) -> bool:
        with suppress(OSError):
            return self._checksum.read_bytes().startswith(b"%d " % self._compiled.stat().st_size)
        return False

    def discard_if_damaged(self) -> bool:
        """For after a failed compile, as checking is too slow to do each time."""
        with suppress(OSError):
            if _summary(self._compiled) == self._checksum.read_bytes():
                return False
        with suppress(OSError):
            self._compiled.unlink()
        return True

    def replaced_if_damaged(self, preprocessed: str) -> str:
        """`preprocessed`, with the headers' text in place of a compiled form that is damaged."""
        use = re.search(rf"^#pragma GCC pch_preprocess .*{self._key}.*", preprocessed, re.MULTILINE)
        if not use or not self.discard_if_damaged():
            return preprocessed
        text = tools.run([*self._command, "-E", self.header]).output.decode(BYTES)
        return preprocessed[: use.start()] + text + preprocessed[use.end() :]
