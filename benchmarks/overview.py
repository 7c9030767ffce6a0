"""Time the overview of 500 checks over 90 nights: in Airflow's database, which is SQLite here, and in Chromium."""

import json
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any

from airflow_dbt_audit.history.records import Record
from airflow_dbt_audit.plugin.link import RECORD_KEY
from benchmarks.support import print_table, timed
from tests.reports.browser import chromium

_CHECKS_OF_A_DAG = 25
_INSERT = """
INSERT INTO xcom (dag_run_id, dag_id, run_id, task_id, map_index, key, timestamp, value) VALUES (?, ?, ?, ?, ?, ?, ?, ?)
"""


def run(quick: bool) -> None:
    subprocess.run([sys.executable, "-m", "airflow", "db", "migrate"], check=True, capture_output=True)
    from airflow import settings

    from airflow_dbt_audit.plugin.overview import overview_page

    checks, nights = (50, 9) if quick else (500, 90)
    database = Path(str(settings.engine and settings.engine.url.database))
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.executemany(_INSERT, _xcoms(checks, nights))
    first, later = (timed(overview_page, lambda _: True, repeat=repeat) for repeat in (1, 5))
    path = database.with_name("overview.html")
    path.write_text(later.value, encoding="utf-8")
    with chromium() as browser:
        page = browser.new_page()
        shown = timed(_show, page, path, repeat=3)
        assert page.locator(".runs").count() == checks
    print_table(
        "The overview in Airflow",
        ["checks", "nights", "first request (s)", "later requests (s)", "page (MB)", "Chromium (s)"],
        [[checks, nights, first.seconds, later.seconds, path.stat().st_size / 10**6, shown.seconds]],
    )


def _show(page: Any, path: Path) -> None:
    """Load the page, and wait until its first picture is drawn."""
    page.goto(path.as_uri())
    page.evaluate("new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))")


def _xcoms(checks: int, nights: int) -> Iterator[tuple]:
    """Yield the records of mapped comparisons, of which one in twenty fails."""
    random, now = Random(1), datetime.now(UTC)
    for night in range(nights):
        for check in range(checks):
            at, (dag, index) = now - timedelta(nights - 1 - night, 3600 - check), divmod(check, _CHECKS_OF_A_DAG)
            rows = random.randrange(1, 10_000) * (random.random() < 0.05)
            status, names = "failed" if rows else "passed", ["amount differs", "rows added"]
            headline = f"dev.model_{check} against prod.model_{check} ({random.randrange(10**6):,} rows)."
            named = [("", "failed", names)] if rows else []
            record = Record("compare", f"dev.model_{check}", "against prod", status, rows, headline, named)  # type: ignore[arg-type]
            ids = (
                dag * nights + night,
                f"dag_{dag}",
                f"scheduled__{now - timedelta(nights - 1 - night):%F}",
                "compare",
                index,
            )
            yield *ids, RECORD_KEY, f"{at:%F %T.%f}", json.dumps(record)
