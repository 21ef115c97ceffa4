PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark

demo: .venv/installed-test
	$(BIN)/python examples/demo.py

test: .venv/installed-test
	$(BIN)/python -m pytest

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# PGMax pins an old JAX, and is fastest on a current one.
benchmark: .venv/installed-benchmark
	$(BIN)/python -m pip install --quiet --no-deps pgmax==0.6.1
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed-%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
