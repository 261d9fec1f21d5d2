PYTHON ?= python3
# The release that the docs' figures were measured with. 2.11 and newer work.
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: demo test check docs gpu

demo: .venv/.installed
	$(BIN)/lown answer sample_inputs/charts.jsonl --model demo --brief

test: .venv/.installed-dev
	$(BIN)/pytest

check: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Rewrites the command reference from --help. A test fails when it is out of date.
docs: .venv/.installed
	$(BIN)/python -m lown_cli.commands.reference > docs/commands.md

# Everything that needs a GPU: its tests, the benchmark, and each option that is not yet a default.
WORKED := $(BIN)/lown bench --workload worked --no-baseline --photos 0 --items 4
gpu: .venv/.installed-dev
	$(BIN)/pytest -m gpu -s
	$(BIN)/lown bench
	$(WORKED) --compile --attention cudnn
	$(WORKED) --compile --attention varlen
	$(WORKED) --compile --attention cudnn --fp8

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet '$(TORCH)' --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
