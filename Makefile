PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheel benchmark

demo: .venv/installed-test
	$(BIN)/cavity infer examples/glass.csv --method bethe-lr
	$(BIN)/cavity compare examples/glass.csv --method bp,dc,bethe-lr,cvm-lr,approx --plot demo.png

test: .venv/installed-test
	$(BIN)/python -m pytest

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# With no extras, so that a missing dependency or data file shows.
wheel:
	rm -rf dist .venv-wheel
	$(PYTHON) -m venv .venv-wheel
	.venv-wheel/bin/python -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir dist .
	.venv-wheel/bin/python -m pip install --quiet --disable-pip-version-check dist/*.whl
	test -f .venv-wheel/lib/*/site-packages/cavity/py.typed
	.venv-wheel/bin/python -I tests/installed.py .venv-wheel/bin/cavity

# PGMax pins an old JAX, and is fastest on a current one.
benchmark: .venv/installed-benchmark
	$(BIN)/python -m pip install --quiet --no-deps pgmax==0.6.1
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed-%: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
