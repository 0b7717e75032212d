"""Builds the example extension: python setup.py build_ext --inplace."""

from Cython.Build import cythonize
from setuptools import Extension, setup

import ascendrt

include = [ascendrt.get_include()]
modules = [Extension("repeat", ["repeat.pyx"], include_dirs=include)]
setup(ext_modules=cythonize(modules, include_path=include, language_level=3))  # type: ignore[no-untyped-call]
