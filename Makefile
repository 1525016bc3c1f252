PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# The CuPy build that the tests compile and run against: cuda12 or cuda13.
CUDA ?= cuda13

.PHONY: audit test test-exhaustive test-oldest lint mutate mutate-runtime

audit: $(VENV)/.base
	$(BIN)/python -m audit check --strict

test: $(VENV)/.test
	$(BIN)/python -m pytest -n auto --dist worksteal -m "not exhaustive" $(PYTEST_ARGS)

# Each spec under every budget, detour and edit, and each labelled statement.
test-exhaustive: $(VENV)/.test
	$(BIN)/python -m pytest -n auto --dist worksteal -m exhaustive $(PYTEST_ARGS)

# The plugin on the oldest onnxruntime that it supports, and the CUDA sources on the oldest compiler.
test-oldest: $(VENV)/.oldest
	$(VENV)/oldest/bin/python -m pytest tests/runtime/ort tests/runtime/test_cuda_sources.py $(PYTEST_ARGS)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

mutate: mutate-runtime
	$(BIN)/python -m audit mutate

mutate-runtime: $(VENV)/.test
	$(BIN)/python scripts/mutate_runtime.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.test: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[test,$(CUDA)]'
	touch $@

$(VENV)/.lint: $(VENV)/.test
	$(BIN)/python -m pip install --quiet --editable '.[lint]'
	touch $@

$(VENV)/.oldest: pyproject.toml | $(BIN)/python
	$(PYTHON) -m venv $(VENV)/oldest
	$(VENV)/oldest/bin/python -m pip install --quiet --editable '.[ort]' pytest \
		onnxruntime==1.24.4 cupy-cuda12x==14.2.0 nvidia-cuda-nvrtc-cu12==12.0.140
	touch $@
