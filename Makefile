# Needs only make and Python 3.11 or later. CONTRIBUTING.md says what each target does.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := -m pip install -qq --disable-pip-version-check
PYTEST := $(BIN)/pytest
ARGS ?=

# pyenv puts a python3.13 on the PATH that fails unless that version is selected, so each candidate is tried.
PYTHON_313 ?= $(shell for python in python3.13 "$${PYENV_ROOT:-$$HOME/.pyenv}"/versions/3.13*/bin/python; do \
	"$$python" -c '' 2>/dev/null && echo "$$python" && break; done)

.PHONY: demo setup emulator test quick test-account lint docs manual bench
.PHONY: test-versions test-postgres test-dbt check-install check-sqlglot check-deployment

demo: .venv/demo.stamp
	@$(BIN)/airflow-dbt-audit demo

setup: .venv/dev.stamp emulator

test: setup
	$(PYTEST) -n 2 --dist worksteal $(ARGS)

quick: .venv/dev.stamp
	$(PYTEST) -n 2 --dist worksteal -m "not slow" --warehouses duckdb $(ARGS)

# pytest's long tracebacks would print the drivers' arguments, and with them the password.
test-account: .venv/dev.stamp
	$(if $(CONN_ID),,$(error Name an Airflow connection: make test-account CONN_ID=my_warehouse))
	$(PYTEST) --account "$$CONN_ID" --tb=short $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev.stamp
	$(BIN)/mkdocs build --strict

manual: .venv/dev.stamp
	$(BIN)/python -m airflow_dbt_audit.dbt.settings_schema > airflow_dbt_audit/dbt/settings.schema.json
	$(BIN)/python -m scripts.reference
	$(BIN)/python -m tests.docs.examples

bench: .venv/dev.stamp
	$(BIN)/python -m benchmarks $(ARGS)

test-versions: VERSIONS ?= 2.11.0 3.3.1
test-postgres: VERSIONS ?= 13 18
test-dbt: VERSIONS ?= 1.7 2.0
test-versions test-postgres test-dbt: test-%: setup
	bash .ci/test-$* $(VERSIONS)

check-install check-sqlglot: check-%: .venv/dev.stamp
	bash .ci/check-$*

check-deployment: .venv/dev.stamp
	$(BIN)/python -m scripts.deployment_check $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or later: make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/demo.stamp: WANTED = --editable '.[demo]' dbt-duckdb
.venv/dev.stamp: WANTED = --editable '.[all,demo]' --requirement requirements-dev.txt
.venv/%.stamp: pyproject.toml constraints.txt requirements-dev.txt | $(BIN)/python
	@echo "Installing what '$*' needs into .venv; the first time takes a few minutes."
	@$(BIN)/python $(INSTALL) --constraint constraints.txt $(WANTED)
	@touch $@

emulator:
	@if [ -n "$(PYTHON_313)" ]; then $(MAKE) --silent .venv-bigquery/emulator.stamp; \
	else echo "Python 3.13 was not found, so the BigQuery tests will be skipped. Install it, or set PYTHON_313."; fi

.venv-bigquery/emulator.stamp: constraints-bigquery.txt
	@echo "Installing the BigQuery emulator into .venv-bigquery."
	$(PYTHON_313) -m venv .venv-bigquery
	.venv-bigquery/bin/python $(INSTALL) --requirement $<
	touch $@
