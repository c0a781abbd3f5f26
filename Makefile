PYTHON ?= python$(shell cat .python-version)
BIN = .venv/bin
PYTEST = -m pytest -q -n 2 --dist worksteal
DEMO = --clips-per-class 5 --batch-size 16 --overwrite

.PHONY: demo test test-slow lint test-real test-install bench docs

# Each environment is made on first use, and again when pyproject.toml changes.
.venv/.demo: EXTRA =
.venv/.dev: EXTRA = [dev]
.venv/.torch: EXTRA = [dev,torch]
.venv-bench/.ready: EXTRA = [bench]
.venv/.demo .venv/.dev .venv/.torch .venv-bench/.ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install -q -e ".$(EXTRA)"
	touch $@

demo: .venv/.demo
	$(BIN)/fracaug tune $(DEMO) --steps 60 --range mel_warp.alpha=-0.2,0.2 --trials 3 --out runs/demo-tune
	$(BIN)/fracaug compare $(DEMO) --steps 200 --folds 5 --out runs/demo

test: .venv/.dev
	$(BIN)/python $(PYTEST) -m "not real_data and not install and not slow"

test-slow: .venv/.torch
	$(BIN)/python $(PYTEST) -m "slow and not real_data"

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-real: .venv/.dev
	test -d "$(FRACAUG_DATA)"
	$(BIN)/python $(PYTEST) -m real_data

test-install: .venv/.dev
	$(BIN)/python -m pytest -q -m install

bench: .venv-bench/.ready
	.venv-bench/bin/python -m benchmarks.speed $(ROWS)

docs: .venv/.dev
	$(BIN)/python -m docs.make_gallery
	$(BIN)/python -m docs.make_reference
	$(BIN)/python -m benchmarks.accuracy tables
