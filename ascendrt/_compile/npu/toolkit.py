"""Where a CANN install keeps its compilers and kernel headers."""

from __future__ import annotations

import os
import platform
import shutil
from pathlib import Path

from ascendrt._compile import cache, tools
from ascendrt._errors import MachineError

_PROGRAM_FOLDERS = (
    *("ccec_compiler/bin", "tools/bisheng_compiler/bin", "tools/ccec_compiler/bin"),
    *("compiler/ccec_compiler/bin", "bin"),
)
_FRAMEWORK_FOLDERS = ("tikcpp/tikcfw", "compiler/tikcpp/tikcfw", "tools/tikcpp/tikcfw")
_API_PARTS = ("adv_api", "basic_api", "c_api", "basic_api/reg_compute", "simt_api", "utils")
# In the order of the vendor's own builds.
_API_FOLDERS = (
    *(f"asc/impl/{part}" for part in _API_PARTS),
    *("asc", "asc/include", "asc/include/aicpu_api"),
    *(f"asc/include/{part}" for part in _API_PARTS),
)


class Toolkit:
    def __init__(self, root: str) -> None:
        self.root = Path(root)
        self._bases = (self.root / f"{platform.machine()}-linux", self.root)
        self.compiler = self._program("bisheng", "ccec")
        #: The run-time compiler, which older releases lack.
        self.rtc = self._find("lib64/libacl_rtc.so")
        self.linker = "" if self.rtc else self._program("ld.lld")
        folders = [self._find(name) for name in _API_FOLDERS]
        if framework := self._find(*_FRAMEWORK_FOLDERS):
            folders += [framework, framework / "interface", framework / "impl"]
        folders += [self._find("ascendc/include/highlevel_api"), self._find("include")]
        self.header_folders = [folder for folder in folders if folder]
        self.version_header = self._find("include/version/asc_devkit_version.h")

    def _find(self, *names: str) -> Path | None:
        paths = (base / name for name in names for base in self._bases)
        return next((path for path in paths if path.exists()), None)

    def _program(self, *names: str) -> str:
        own = (str(base / folder) for base in self._bases for folder in _PROGRAM_FOLDERS)
        for path in (os.pathsep.join(own), None):
            if found := next(filter(None, (shutil.which(n, path=path) for n in names)), None):
                return found
        raise MachineError(
            f"{' or '.join(names)} is neither in the CANN install at {self.root} nor on PATH. "
            "Install the CANN toolkit and source its set_env.sh, or give a built kernel to "
            "Device.load"
        )

    def identity(self) -> object:
        rtc = self.rtc and cache.fingerprint(str(self.rtc), by_content=False)
        return tools.identity([self.compiler, self.linker]), rtc, [*map(str, self.header_folders)]
