# Each target does its own set-up, in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PYTEST := $(BIN)/python -m pytest -q -n auto --dist loadfile
export PATH := $(BIN):$(PATH)

.PHONY: build demo test test-cann test-native sanitize arm packages lint format bench clean

build: $(VENV)/.installed
	@$(BIN)/python -m build_support.native

demo: build
	$(BIN)/ascendrt demo

test: build $(VENV)/.extra-test
	$(PYTEST)

bench: build $(VENV)/.extra-bench
	$(BIN)/python -m pytest -q benchmarks --benchmark-quiet --benchmark-columns=median,iqr,rounds

# The suite again, with the host library posing as a CANN install.
test-cann: build $(VENV)/.extra-test
	ASCENDRT_BACKEND=cann ASCEND_HOME_PATH="$$($(BIN)/python tests/support/standin.py build/cann)" $(PYTEST)

lint: build $(VENV)/.extra-test $(VENV)/.extra-lint
	$(BIN)/python -m build_support.lint

format: $(VENV)/.extra-lint
	$(BIN)/python -m build_support.lint --format

clean:
	git clean -Xdf -e '!$(VENV)'

$(VENV)/.installed: pyproject.toml setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q 'setuptools>=70.1' 'Cython>=3.1'
	@echo "Building ascendrt, which takes a few minutes the first time"
	$(BIN)/python -m pip install -q --no-build-isolation -e .
	touch $@

$(VENV)/.extra-%: $(VENV)/.installed
	$(BIN)/python -m pip install -q --no-build-isolation -e '.[$*]'
	touch $@
