"""Hands setuptools' extension step to build_support; the metadata is in pyproject.toml."""

from __future__ import annotations

import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path(__file__).parent))

from build_support.native import PACKAGE, Build


class BuildNative(build_ext):
    def run(self) -> None:
        in_place = self.inplace or self.editable_mode
        package = PACKAGE if in_place else Path(self.build_lib) / PACKAGE
        Build(Path("build/native")).make(package)


class NativeDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


setup(cmdclass={"build_ext": BuildNative}, distclass=NativeDistribution)
