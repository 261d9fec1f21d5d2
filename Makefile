PYTHON ?= python3
# The newest release, unless a driver needs another: make demo TORCH=torch==2.11.0
TORCH ?= torch
BIN := .venv/bin

.PHONY: demo test check docs kl gpu gpu-steps

demo: .venv/.installed
	$(BIN)/lown answer sample_inputs/charts.jsonl --model demo --brief

# The tests' models are too small to share among threads, so each core takes whole files instead.
test: .venv/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadfile

check: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Rewrites the command reference from --help. A test fails when it is out of date.
docs: .venv/.installed
	$(BIN)/python -m lown_cli.commands.reference > docs/commands.md

# How far --int8 moves two real pretrained models. It downloads them, so it is no part of `test`.
kl: .venv/.installed
	$(BIN)/python -m lown_cli.bench.fidelity

# Everything that needs a GPU. If $(PYTHON) has torch, it is used as it is and nothing is installed.
gpu:
	if $(PYTHON) -c 'import torch' 2>/dev/null; then $(MAKE) gpu-steps; \
	else $(MAKE) .venv/.installed-dev && $(MAKE) gpu-steps PYTHON=$(BIN)/python; fi

# A step that fails does not stop the later ones.
gpu-steps:
	status=0; \
	$(PYTHON) -m lown_cli doctor --device cuda || status=1; \
	$(PYTHON) -m pytest tests/test_gpu*.py -s || status=1; \
	$(PYTHON) -m lown_cli bench --device cuda --no-media || status=1; \
	$(PYTHON) -m lown_cli bench --device cuda --workload worked --mode stream --photos 0 \
		--int8 || status=1; \
	exit $$status

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet '$(TORCH)' --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
