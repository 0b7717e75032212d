# Each target does its own set-up, in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PYTEST_FLAGS := -q -n auto --dist loadfile
PYTEST := $(BIN)/python -m pytest $(PYTEST_FLAGS)
export PATH := $(BIN):$(PATH)
# The suite starts hundreds of interpreters. Byte code is written as it is needed, since
# compiling all of Ray's and mypy's beforehand takes longer than the rest of their install.
unexport PYTHONDONTWRITEBYTECODE

# Builds and runs the C++ tests with a preset of csrc/CMakePresets.json.
native_tests = cmake -S csrc --preset $(1) --log-level=WARNING >/dev/null && \
	cmake --build build/$(1) --target native_tests -j $$(nproc) -- --quiet && \
	ctest --test-dir build/$(1) --output-on-failure

.PHONY: build demo test test-torch test-cann test-native sanitize arm test-wheel test-git lint format bench docs clean

build: $(VENV)/.installed
	@$(BIN)/python setup.py -q build_ext --inplace

demo: build
	$(BIN)/ascendrt demo

test: build $(VENV)/.extra-test
	$(PYTEST)

# What needs real PyTorch: tensors, the npu test device, and the manual's pages about it.
test-torch: build $(VENV)/.extra-test-torch
	$(PYTEST) tests/torch_tests
	$(PYTEST) tests/torch_device --ascend-torch

bench: build $(VENV)/.extra-bench
	$(BIN)/python -m pytest -q benchmarks --benchmark-quiet --benchmark-columns=median,iqr,rounds

# The suite again, with the host library posing as a CANN install.
test-cann: build $(VENV)/.extra-test
	ASCENDRT_BACKEND=cann ASCEND_HOME_PATH="$$($(BIN)/python tests/support/standin.py build/cann)" $(PYTEST)

# The C++ tests: plain, under the sanitizers (with the Python suite under ASan), and on Arm.
test-native: build
	$(call native_tests,native)

sanitize: build $(VENV)/.extra-test
	$(call native_tests,tsan)
	$(BIN)/python -m tools.asan_suite $(PYTEST_FLAGS)

arm: $(VENV)/.installed
	$(call native_tests,arm)

# A wheel built from the sdist, and an install from a git URL, each used outside the checkout.
test-wheel test-git: test-%: $(VENV)/.extra-dev
	$(BIN)/python -m tools.packages $*

lint: build $(VENV)/.extra-test $(VENV)/.extra-test-torch $(VENV)/.extra-dev
	$(BIN)/python -m tools.lint

format: build $(VENV)/.extra-dev
	$(BIN)/python -m tools.lint --format

docs: build $(VENV)/.extra-dev
	$(BIN)/mkdocs build --strict

clean:
	git clean -Xdf -e '!$(VENV)'

$(VENV)/.installed: pyproject.toml setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q 'setuptools>=70.1' 'Cython>=3.1' 'cmake>=3.25' 'ninja>=1.11'
	@echo "Building ascendrt, which takes a few minutes the first time"
	$(BIN)/python -m pip install -q --no-build-isolation -e .
	touch $@

$(VENV)/.extra-%: $(VENV)/.installed
	$(BIN)/python -m pip install -q --no-compile --no-build-isolation -e '.[$*]'
	touch $@
