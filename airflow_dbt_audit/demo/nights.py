"""Run the demo's nights. The account goes to standard output, and Airflow's log to standard error."""

import logging
import os
import sys
import textwrap
from importlib import import_module
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, TextIO

from airflow_dbt_audit.demo import shop
from airflow_dbt_audit.errors import AuditError
from airflow_dbt_audit.results.base import Result
from airflow_dbt_audit.results.kinds import as_result

_WIDTH = 110
_STEP_WIDTH = 11


class Demo:
    """The demo runs the example DAGs and prints what they did."""

    def __init__(self, output: TextIO, reports: Path) -> None:
        self.output, self.reports = output, reports
        self.alerts = BufferingHandler(capacity=sys.maxsize)

    def run(self) -> None:
        self._print("Setting up Airflow, and building production with dbt on DuckDB, all in a scratch folder ...")
        hook = _set_up()
        logging.getLogger("shop.alerts").addHandler(self.alerts)
        _run_dag("deploy")
        self._night(1, "nothing has changed")
        shop.lose_region(hook)
        self._night(2, "the source column raw.accounts.region is gone", with_usage=True)
        shop.restore_region(hook)
        self._night(3, "the column is back")
        self._print(f"\nOpen the HTML reports in {self.reports}, such as night-2-compare-customers.html.")

    def _night(self, number: int, event: str, *, with_usage: bool = False) -> None:
        self._print(f"\nNight {number}: {event}")
        self.alerts.flush()
        results = _run_dag("nightly")
        (profile,), (drift,), (usage,) = results["profile"], results["drift"], results["usage"]
        self._step("profile", profile.summary)
        for alert in self.alerts.buffer:
            self._step("ALERT", alert.getMessage())
        if not self.alerts.buffer:
            self._step("drift", drift.summary)
        self._step("dbt build", "Succeeded.")
        for comparison in results["compare"]:
            self._step("compare", f"{comparison.b.name}: {comparison.summary}")
            self._write(f"night-{number}-compare-{comparison.b.name}", comparison)
        self._write(f"night-{number}-drift", drift)
        if with_usage:
            self._step("usage", f"From a sample query log: {usage.summary}")
            self._write(f"night-{number}-usage", usage)

    def _step(self, name: str, text: str) -> None:
        lines = [piece for line in text.splitlines() for piece in textwrap.wrap(line, _WIDTH, subsequent_indent="  ")]
        for number, line in enumerate(lines):
            self._print(f"  {name if number == 0 else '':<{_STEP_WIDTH}}{line}")

    def _print(self, line: str) -> None:
        print(line, file=self.output, flush=True)

    def _write(self, name: str, result: Result) -> None:
        (self.reports / f"{name}.html").write_text(result.to_html(), encoding="utf-8")


def _set_up() -> Any:
    """Create Airflow's database and the warehouse, and give the hook to the latter."""
    import duckdb
    from airflow.utils.db import upgradedb

    from airflow_dbt_audit.hooks import get_audit_hook
    from airflow_dbt_audit.hooks.connections import get_connection

    upgradedb()
    hook = get_audit_hook("warehouse")
    duckdb.connect(str(get_connection("warehouse").host)).close()
    shop.fill(hook)
    return hook


def _run_dag(example: str) -> dict[str, list[Any]]:
    """Run an example DAG, and give the results that its tasks published, by kind."""
    from airflow_dbt_audit.plugin.link import RESULT_KEY

    run = import_module(example).dag.test()
    if run.state != "success":
        raise AuditError(f"The DAG {run.dag_id} ended in the state {run.state}.")
    results: dict[str, list[Any]] = {}
    for task in sorted(run.get_task_instances(), key=lambda task: task.map_index):
        if result := task.xcom_pull(task_ids=task.task_id, key=RESULT_KEY, map_indexes=task.map_index):
            results.setdefault(result["kind"], []).append(as_result(result))
    return results


if __name__ == "__main__":
    with open(os.dup(sys.stdout.fileno()), "w", errors="replace") as account:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        Demo(account, Path(sys.argv[1])).run()
