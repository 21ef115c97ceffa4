PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PIP := -m pip install --quiet --disable-pip-version-check

.PHONY: python demo test lint wheel benchmark

demo: .venv/installed
	$(BIN)/cavity infer examples/glass.csv --method bethe-lr
	$(BIN)/cavity compare examples/glass.csv --method bp,dc,bethe-lr,cvm-lr,approx --plot demo.png

test: .venv/installed-test
	$(BIN)/python -m pytest --numprocesses=logical --maxprocesses=4 --dist=loadfile

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# With no extras, so that a missing dependency or data file shows.
wheel: python
	rm -rf dist .venv-wheel
	$(PYTHON) -m venv .venv-wheel
	.venv-wheel/bin/python -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir dist .
	.venv-wheel/bin/python $(PIP) dist/*.whl
	test -f .venv-wheel/lib/*/site-packages/cavity/py.typed
	.venv-wheel/bin/python -I tests/installed.py .venv-wheel/bin/cavity

# PGMax pins an old JAX, and is fastest on a current one.
benchmark: .venv/installed-benchmark
	$(BIN)/python $(PIP) --no-deps pgmax==0.6.1
	$(BIN)/python -m benchmarks $(ARGS)

python:
	@$(PYTHON) -c '' 2>/dev/null || { echo "cavity needs $(PYTHON), which was not found. Install it, or name another: make PYTHON=/path/to/python" >&2; exit 1; }

.venv/pyvenv.cfg: .python-version | python
	$(PYTHON) -m venv --clear .venv

.venv/installed: pyproject.toml .venv/pyvenv.cfg
	$(BIN)/python $(PIP) --prefer-binary --editable .
	touch $@

.venv/installed-%: pyproject.toml .venv/pyvenv.cfg
	$(BIN)/python $(PIP) --prefer-binary --editable ".[$*]"
	touch $@
