"""Start a throw-away Airflow 3 deployment on Postgres, and drive it through its REST API."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from airflow_dbt_audit.demo import copy_examples
from tests.plugin.services import Services
from tests.support.postgres_server import PostgresServer

USER = "admin"
_PATIENCE_SECONDS = 900
_ENDED = ("success", "failed", "skipped", "upstream_failed")


class CheckFailedError(Exception):
    """The deployment did not do what it should."""


def until(what: str, condition: Callable[[], Any], seconds: float = _PATIENCE_SECONDS) -> Any:
    """Wait for ``condition()`` to give something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise CheckFailedError(f"Waited {seconds} seconds for {what}.")
        time.sleep(2)
    return result


class Run:
    """A run of a DAG is watched through the REST API."""

    def __init__(self, deployment: "Deployment", dag_id: str, run_id: str) -> None:
        self.deployment, self.dag_id, self.run_id = deployment, dag_id, run_id
        self.path = f"dags/{dag_id}/dagRuns/{run_id}"

    def task(self, task_id: str) -> dict[str, Any]:
        """Return a task instance that is not mapped."""
        return self.deployment.api("GET", f"{self.path}/taskInstances/{task_id}")

    def reaches(self, task_id: str, *states: str) -> str:
        """Wait until the task is in one of the states, or has ended, and give its state."""
        until(f"{self.dag_id}.{task_id}", lambda: self.task(task_id)["state"] in (*states, *_ENDED))
        return self.task(task_id)["state"]

    def outcome(self) -> str:
        """Wait until the run has ended, and give its state."""
        until(self.dag_id, lambda: self.deployment.api("GET", self.path)["state"] in _ENDED)
        return self.deployment.api("GET", self.path)["state"]

    def result(self, task_id: str, map_index: int = -1) -> dict[str, Any]:
        """Return what a task published."""
        entry = f"{self.path}/taskInstances/{task_id}/xcomEntries/audit_result?map_index={map_index}"
        return self.deployment.api("GET", entry)["value"]

    def log(self, task_id: str) -> str:
        """Return all that a task logged."""
        folder = self.deployment.services.home / "logs" / f"dag_id={self.dag_id}" / f"run_id={self.run_id}"
        return "".join(path.read_text() for path in (folder / f"task_id={task_id}").rglob("*.log"))


class Deployment:
    """A deployment is the four running components."""

    def __init__(self, services: Services) -> None:
        self.services = services
        self._client = services.client(USER)

    def api(self, method: str, path: str, **body: Any) -> Any:
        """Call the REST API."""
        answer = self._client.request(method, f"/api/v2/{path}", json=body or None)
        if not answer.is_success:
            raise CheckFailedError(f"{method} {path} gave {answer.status_code}: {answer.text}")
        return answer.json()

    def scheduled(self, dag_id: str) -> Run:
        """Unpause a DAG, and give the run that the scheduler then makes."""
        self._unpause(dag_id)
        runs = until(f"a run of {dag_id}", lambda: self.api("GET", f"dags/{dag_id}/dagRuns")["dag_runs"])
        return Run(self, dag_id, runs[0]["dag_run_id"])

    def triggered(self, dag_id: str) -> Run:
        """Start a run by hand."""
        self._unpause(dag_id)
        return Run(self, dag_id, self.api("POST", f"dags/{dag_id}/dagRuns", logical_date=None)["dag_run_id"])

    def _unpause(self, dag_id: str) -> None:
        until(f"{dag_id} to be parsed", lambda: self._is_parsed(dag_id))
        self.api("PATCH", f"dags/{dag_id}", is_paused=False)

    def _is_parsed(self, dag_id: str) -> bool:
        if errors := self.api("GET", "importErrors")["import_errors"]:
            raise CheckFailedError(errors[0]["stack_trace"])
        return self._client.get(f"/api/v2/dags/{dag_id}").is_success


@contextmanager
def deployed(postgres: PostgresServer) -> Iterator[Deployment]:
    """Start all four components, with the example DAGs, and with Airflow's own database on the same server."""
    from airflow_dbt_audit.hooks import get_audit_hook

    home = Path(os.environ["AIRFLOW_HOME"])
    copy_examples(home / "dags", "deploy.py", "nightly.py", "accept_drift.py", "change_audit.py")
    (home / "dags" / "checks.py").write_text(Path(__file__).with_name("deployment_dags.py").read_text())
    connections = {"warehouse": postgres.connection, "duck": {"conn_type": "duckdb", "host": str(home / "one.duckdb")}}
    os.environ.update({f"AIRFLOW_CONN_{name.upper()}": json.dumps(fields) for name, fields in connections.items()})
    get_audit_hook("warehouse").execute("CREATE DATABASE airflow")
    server = f"{postgres.user}:{postgres.password}@{postgres.host}:{postgres.port}"
    settings = {
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"postgresql+psycopg://{server}/airflow",
        "AIRFLOW__CORE__PARALLELISM": "4",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
    }
    with Services({USER: "admin"}, path="/airflow", **settings) as services:
        with services.log("migration").open("w") as log:
            migrate = [sys.executable, "-m", "airflow", "db", "migrate"]
            subprocess.run(migrate, env=services.environment, stdout=log, stderr=log, check=True)
        services.start("api-server", "scheduler", "triggerer", "dag-processor")
        yield Deployment(services)
