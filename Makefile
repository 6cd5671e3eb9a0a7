PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/uv pip install --quiet --system-certs
INSTALL := $(PIP) --python $(BIN)/python --constraints requirements.lock
# These pin other versions of Sidecheck's libraries, so each gets an environment of its own.
TOOLS := bqemulator datacontract dbt fakesnow
PROGRAMS := $(foreach tool,$(TOOLS),.venv/$(tool)/bin/$(tool))

export PATH := $(CURDIR)/$(BIN):$(PATH)
export DO_NOT_TRACK := 1
export GX_ANALYTICS_ENABLED := false

.PHONY: demo test quick lint docs site lock lowest

demo: .venv/demo
	$(BIN)/python demo.py

test: lint $(PROGRAMS)
	$(BIN)/pytest -n 2 --dist loadfile

# The tests that need no batch, no store and no server.
quick: .venv/test
	$(BIN)/pytest -q tests/reports tests/detection/test_bands.py tests/incidents/test_causes.py \
		$(addprefix tests/contract/test_,baseline_file.py rule_ids.py versions.py)

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Writes the manual's tables of checks and of thresholds, and the output that its guides show.
docs: .venv/test
	PYTHONPATH=tests/support $(BIN)/python tests/project/test_docs.py
	PYTHONPATH=tests/support $(BIN)/python tests/project/test_guides.py

# Builds the manual as a site with search. A broken link or anchor fails the build.
site: .venv/test
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs . .sidecheck/site
	@echo "Open .sidecheck/site/index.html"

# The lowest versions that pyproject.toml allows. Airflow raises some, so it has an environment of
# its own: the oldest one, with the packages of its release day, and Sidecheck installed on top.
lowest: .venv/test
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(PIP) --python .venv/lowest --resolution lowest-direct \
		--editable '.[dashboard,pandera,gx,postgres,delta,iceberg]'
	$(PIP) --python .venv/lowest pytest hypothesis polars
	.venv/lowest/bin/pytest -W ignore tests/cli tests/contract \
		-k 'not (spark or mariadb or clickhouse or snowflake or bigquery)' \
		tests/engines/test_aggregates.py tests/engines/test_times.py \
		tests/interop/test_settings.py tests/validation/test_stages.py
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/oldest
	$(PIP) --python .venv/oldest --exclude-newer 2026-03-13 apache-airflow==3.1.8 pandas==2.1.4 s3fs \
		$(addprefix apache-airflow-providers-,amazon openlineage postgres)
	$(PIP) --python .venv/oldest --resolution lowest-direct --editable '.[airflow,postgres]'
	$(BIN)/uv pip check --python .venv/oldest
	SIDECHECK_TEST_AIRFLOW=$(CURDIR)/.venv/oldest/bin/python \
		$(BIN)/pytest tests/airflow/test_scheduler.py

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --system-certs --universal --python-version 3.11 --no-header \
		--no-annotate --all-extras --group dev pyproject.toml --output-file requirements.lock
	for tool in $(TOOLS); do \
		$(BIN)/uv pip compile --quiet --system-certs --universal --python-version 3.11 --no-header \
			--no-annotate tests/$$tool.in --output-file tests/$$tool.lock || exit; \
	done

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv==0.14.0

.venv/demo: $(BIN)/uv pyproject.toml requirements.lock
	$(INSTALL) --editable '.[demo]'
	touch $@

.venv/test: $(BIN)/uv pyproject.toml requirements.lock
	$(INSTALL) --editable '.[all,demo]' --group dev
	touch $@

.SECONDEXPANSION:
$(PROGRAMS): $(BIN)/uv tests/$$(@F).lock
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/$(@F)
	$(PIP) --python .venv/$(@F)/bin/python --requirements tests/$(@F).lock
	touch $@
