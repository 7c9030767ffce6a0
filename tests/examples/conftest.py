import json
import logging
import os
import runpy
import shutil
import sys
from logging.handlers import BufferingHandler
from pathlib import Path

import pytest

from airflow_dbt_audit.demo import copy_examples, shop
from tests.support import ROOT
from tests.support.dbt_runs import OTHER_DBT

EXAMPLES = sorted(path.name for path in (ROOT / "example_dags").glob("*.py") if path.name != "shop_project.py")


class Examples:
    """A scratch copy of the example DAGs, whose connection `warehouse` leads to a sandbox."""

    def __init__(self, folder):
        self.folder = folder
        self._alerts = BufferingHandler(sys.maxsize)

    def load(self, name):
        """The file's variables."""
        return runpy.run_path(str(self.folder / name))

    def alerts(self):
        """What the examples' notifier has said since the last call."""
        messages = [record.getMessage() for record in self._alerts.buffer]
        self._alerts.flush()
        return messages


@pytest.fixture
def examples(tmp_path, monkeypatch):
    found = Examples(tmp_path / "dags")
    copy_examples(found.folder, *EXAMPLES)
    monkeypatch.syspath_prepend(found.folder)
    monkeypatch.setenv("PATH", str(Path(OTHER_DBT or sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setattr(logging.getLogger("shop.alerts"), "handlers", [found._alerts])
    yield found
    sys.modules.pop("shop_project", None)


@pytest.fixture
def deploy(examples, run_dag, monkeypatch):
    """`deploy(sandbox)` fills the shop's warehouse and builds production."""

    def fill_and_build(sandbox):
        monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", json.dumps(sandbox.connection))
        for schema in ("raw", "audit", "analytics", "legacy", "staging", "proposed"):
            sandbox.cleanup.callback(sandbox.run, f"DROP SCHEMA IF EXISTS {schema} CASCADE")
        shop.fill(sandbox.hook)
        assert run_dag(examples.load("deploy.py")["dag"]).state == "success"

    return fill_and_build


@pytest.fixture(scope="session")
def first_deployment(tmp_path_factory):
    """Where the first test that builds production on DuckDB leaves a copy, which spares the others two runs of dbt."""
    return tmp_path_factory.mktemp("deployment")


@pytest.fixture
def deployed(examples, deploy, duckdb_warehouse, first_deployment, monkeypatch):
    """A DuckDB sandbox in which production is built."""
    project, database = examples.folder / "shop", first_deployment / duckdb_warehouse.path.name
    if database.exists():
        monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", json.dumps(duckdb_warehouse.connection))
        shutil.copytree(first_deployment / "shop", project, symlinks=True, dirs_exist_ok=True)
        shutil.copy(database, duckdb_warehouse.path)
    else:
        deploy(duckdb_warehouse)
        shutil.copytree(project, first_deployment / "shop", symlinks=True)
        shutil.copy(duckdb_warehouse.path, database)
    return duckdb_warehouse
