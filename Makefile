PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
# `make test EXTRAS=dev,torch` also runs Triton kernels; Triton and a CPU torch take about 2 GB.
EXTRAS ?= dev
export PATH := $(BIN):$(PATH)

.PHONY: demo test lint docs generated

demo: $(VENV)/has-kernlint
	@# --diff writes nothing, and exits with 1 when there is something to fix.
	$(BIN)/kernlint examples/hard_swish --diff --input 'x=float32[512,2048]'; test $$? -eq 1

test: $(VENV)/has-$(EXTRAS)
	@# pip compiles no editable install, and under PYTHONDONTWRITEBYTECODE every command that a test starts would do it anew.
	$(BIN)/python -m compileall -q driver analyzer checks launches simulator verifier fixers
	$(BIN)/pytest -n auto $(ARGS)

lint: $(VENV)/has-$(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	.ci/typecheck

docs: $(VENV)/has-kernlint
	$(BIN)/kernlint rule --write-docs docs/rules

generated: $(VENV)/has-kernlint
	$(BIN)/python -m kernlint.simulator.building.hardware_headers
	$(BIN)/python -m kernlint.simulator.building.limits_header

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-kernlint: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/has-$(EXTRAS): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$(EXTRAS)]'
	@touch $@ $(VENV)/has-kernlint
