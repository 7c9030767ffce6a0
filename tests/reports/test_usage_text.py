"""What people read of a usage result, and what fits an XCom."""

import json
from dataclasses import replace

import pytest

from airflow_dbt_audit.reports import render
from airflow_dbt_audit.results.base import ABSENT
from tests.support import ROOT
from tests.usage.query_logs import BOUNDS, built, check, create_log, create_models, query


@pytest.fixture
def result(duckdb_warehouse):
    models = create_models(duckdb_warehouse, "orders", "old_report", "export_feed", "fresh", "murky")
    rows = [
        *built("orders", "old_report", "export_feed", "murky"),
        *built("fresh", days=2),
        *(query("select * from {s}.orders where id = 1", user_name=f"user_{number}") for number in range(15)),
        query("select amt from {s}.orders", 45),
        query("select id from {s}.old_report", 60),
        query("copy (select * from {s}.export_feed) to 'feed.csv'"),
        query("select id from murky"),
    ]
    log_table = create_log(duckdb_warehouse, rows + BOUNDS)
    return check(duckdb_warehouse, models=models, columns={"orders": "all"}, count_star=False, log_table=log_table)


def test_the_summary_lists_what_is_unused_and_when_it_was_last_read(result):
    assert result.summary.splitlines() == [
        "Usage in the 30 days to 2026-06-30 12:00 UTC: 1 of 5 models unused, 1 unknown, 1 too new, 1 needed, "
        "1 used; "
        "2 of 3 columns unused, 1 used.",
        "Unused models:",
        "- main.old_report (last read 2026-05-01)",
        "Unused columns:",
        "- main.orders: amt (last read 2026-05-16); note (read only through *)",
        "Unknown:",
        "- main.murky: 1 query might read it: the name has no schema, and the log does not tell the session's. "
        "Last run at 2026-06-29 12:00 UTC by ana.",
        "Without a manifest, dbt's exposures, semantic models and unit tests are not seen.",
    ]


def test_the_table_puts_the_worst_first(result):
    lines = [line.split()[:2] for line in result.to_text().partition("\nModel ")[2].splitlines()[2:7]]

    assert [verdict for _, verdict in lines] == ["unused", "unknown", "too_new", "needed", "used"]


def test_every_format_says_what_needs_a_model(result):
    for shown in (result.to_text(), result.to_markdown(), result.to_html()):
        assert "1 write or export" in shown


@pytest.mark.parametrize("name", ["whole", "cut"])
def test_a_result_that_version_1_stored_is_still_drawn(name):
    stored = json.loads((ROOT / "tests/usage/released_results.json").read_text())[name]

    for shown in (render(stored, "html"), render(stored, "text")):
        assert "old_report" in shown
        assert "Safe to retire" in shown


def test_no_cut_for_the_xcom_loses_a_verdict_or_breaks_the_report(result):
    smaller = result
    for step in result.cuts:
        size = len(json.dumps(smaller.to_dict()))
        smaller = replace(smaller.after(step), warnings=(), truncated=ABSENT)
        cut = smaller.to_dict()
        assert len(json.dumps(cut)) < size
        assert "old_report" in render(cut, "html")

    assert [model["verdict"] for model in cut["models"]] == [model.verdict for model in result.models]
    assert cut["models"][0]["column_verdicts"] == {"used": ["id"], "unused": ["amt", "note"]}
    assert (len(cut["models"][0]["users"]), cut["models"][0]["user_count"]) == (10, 15)


def test_a_wide_project_fits_an_xcom_with_a_short_summary(duckdb_warehouse):
    columns = ", ".join(f"measure_{number} int" for number in range(400))
    names = [f"model_{number}" for number in range(50)]
    duckdb_warehouse.run("; ".join(f"CREATE TABLE {name} ({columns})" for name in names))
    result = check(
        duckdb_warehouse,
        models="model_*",
        columns="all",
        log_table=create_log(duckdb_warehouse, BOUNDS + built(*names)),
    )

    small = result.abridged().to_dict()

    assert small["truncated"]
    assert sum(len(model["column_verdicts"]["unused"]) for model in small["models"]) == 20_000
    assert len(result.summary) < 12_000
