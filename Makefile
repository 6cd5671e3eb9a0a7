PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --system-certs --python $(BIN)/python --constraints requirements.lock

export PATH := $(CURDIR)/$(BIN):$(PATH)
export DO_NOT_TRACK := 1
export GX_ANALYTICS_ENABLED := false

.PHONY: demo test lint docs lock

demo: .venv/demo
	$(BIN)/python demo.py

test: lint .venv/datacontract/bin/datacontract
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Writes the manual's tables of checks and of thresholds.
docs: .venv/test
	PYTHONPATH=tests/support $(BIN)/python tests/project/test_docs.py

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --system-certs --universal --python-version 3.11 --no-header \
		--no-annotate --all-extras --group dev pyproject.toml --output-file requirements.lock
	$(BIN)/uv pip compile --quiet --system-certs --universal --python-version 3.11 --no-header \
		--no-annotate tests/datacontract.in --output-file tests/datacontract.lock

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv==0.14.0

.venv/demo: $(BIN)/uv pyproject.toml requirements.lock
	$(INSTALL) --editable '.[demo]'
	touch $@

.venv/test: $(BIN)/uv pyproject.toml requirements.lock
	$(INSTALL) --editable '.[all,demo]' --group dev
	touch $@

# The reference tool for ODCS pins older libraries, so it gets an environment of its own.
.venv/datacontract/bin/datacontract: $(BIN)/uv tests/datacontract.lock
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/datacontract
	$(BIN)/uv pip install --quiet --system-certs --python .venv/datacontract/bin/python \
		--requirements tests/datacontract.lock
	touch $@
