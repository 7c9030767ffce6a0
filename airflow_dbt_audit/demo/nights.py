"""Run the demo's nights. The account goes to standard output, and Airflow's log to standard error."""

import logging
import os
import sys
import textwrap
from importlib import import_module
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, TextIO

from airflow_dbt_audit import history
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
        if import_module("deploy").dag.test().state != "success":
            raise AuditError("dbt could not build production.")
        self._night(1, "nothing has changed", with_usage=True)
        shop.pass_a_day(hook)
        shop.lose_region(hook)
        self._night(2, "the source column raw.accounts.region is gone")
        shop.pass_a_day(hook)
        shop.restore_region(hook)
        shop.scale_yen(hook)
        self._night(3, "the column is back, but a loader has a bug")
        self._write("overview", history.overview(hook, results_table="audit.results"))
        self._print(f"\nEach check's report is in {self.reports}.")
        self._print(f"For all three nights on one page, open {self.reports / 'overview.html'}")

    def _night(self, number: int, event: str, *, with_usage: bool = False) -> None:
        self._print(f"\nNight {number}: {event}")
        self.alerts.flush()
        results = _run_night()
        (drift,), (usage,), (summary,) = results["drift"], results["usage"], results["nightly"]
        self._step("drift", drift.summary)
        self._write(f"night-{number}-drift", drift)
        self._step("dbt build", next(each.detail for each in summary.checks if each.check == "build"))
        for comparison in results["compare"]:
            self._step("compare", comparison.summary.partition("\n")[0])
            for explanation in comparison.explanations:
                self._step("why", explanation.text)
            self._write(f"night-{number}-compare-{comparison.b.name}", comparison)
        if with_usage:
            self._step("usage", f"From a sample query log: {usage.summary}")
            self._write(f"night-{number}-usage", usage)
        for alert in self.alerts.buffer:
            self._step("ALERT", alert.getMessage().partition("\n")[0])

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


def _run_night() -> dict[str, list[Any]]:
    """Run the nightly DAG, and give the results that its tasks published, by kind."""
    from airflow_dbt_audit.plugin.link import RESULT_KEY

    run = import_module("nightly").dag.test()
    results: dict[str, list[Any]] = {}
    for task in sorted(run.get_task_instances(), key=lambda task: task.map_index):
        if result := task.xcom_pull(task_ids=task.task_id, key=RESULT_KEY, map_indexes=task.map_index):
            results.setdefault(result["kind"], []).append(as_result(result))
    if missing := {"drift", "compare", "usage", "nightly"} - results.keys():
        raise AuditError(f"The DAG {run.dag_id} gave no result of these kinds: {', '.join(sorted(missing))}.")
    return results


if __name__ == "__main__":
    with open(os.dup(sys.stdout.fileno()), "w", errors="replace") as account:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        Demo(account, Path(sys.argv[1])).run()
