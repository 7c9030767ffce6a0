"""The overview says what needs someone, what is new, and what did not run."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.history import overview, store_result
from airflow_dbt_audit.history.checks import Entry, LatestRun, check_histories
from airflow_dbt_audit.history.records import MOST_NAMES, Record, record_of
from airflow_dbt_audit.nightly.summary import sum_up
from airflow_dbt_audit.results.kinds import as_result
from airflow_dbt_audit.results.nightly import NightlyCheck
from tests.results.stored import STORED

NOW = datetime(2026, 3, 31, 9, tzinfo=UTC)
COMPARE = STORED["0.2.0 compare"]


def night(ago, *names, status=None, kind="compare", task="t", run=None, hours=0, map_index=-1):
    """An entry of the run at 02:00, so many nights ago."""
    status = status or ("failed" if names else "passed")
    record = Record(kind, "orders", "", status, len(names), "headline", [("", status, names)] if names else [])
    return Entry(NOW - timedelta(days=ago, hours=7 - hours), "d", task, run or f"scheduled__{ago}", map_index, record)


def only(*entries, latest=None):
    [check] = check_histories(entries, latest or {}, NOW)
    return check


@pytest.mark.parametrize(
    ("entries", "news"),
    [
        ([night(1, "a"), night(0, "a")], ()),
        ([night(0)], ()),
        ([night(0, "a")], ("New: a.",)),
        ([night(1), night(0, "a")], ("Its status went from passed to failed.", "New: a.")),
        ([night(1, "a"), night(0)], ("Its status went from failed to passed.", "Gone: a.")),
        ([night(1, "a"), night(0, "a", "b")], ("New: b.", "It has 2 differing rows, up from 1.")),
        ([night(1, "a"), night(0, "b"), night(0, "b", run="again", hours=5)], ("New: b.", "Gone: a.")),
        ([night(4), night(3, "a")], ()),
        ([night(1, *map(str, range(MOST_NAMES))), night(0, *map(str, range(1, MOST_NAMES + 1)))], ()),
    ],
    ids=["same", "first and clean", "first", "broke", "healed", "worse", "second look", "old", "past the limit"],
)
def test_news_are_told_against_the_night_before(entries, news):
    assert only(*entries).news == news


@pytest.mark.parametrize(
    ("entries", "did_not_run"),
    [
        ([night(1), night(0)], False),
        ([night(2), night(1)], True),
        ([night(12), night(5)], False),
        ([night(16), night(9)], True),
        ([night(5, kind="accept")], False),
        ([night(5, run="manual__1")], False),
    ],
    ids=["nightly", "missed", "weekly", "missed a week", "on demand", "started by hand"],
)
def test_a_check_is_overdue_by_its_own_interval(entries, did_not_run):
    assert only(*entries).did_not_run is did_not_run


def test_a_task_that_the_last_run_lacks_did_not_run():
    latest = {"d": LatestRun("later", NOW - timedelta(hours=1))}
    checks = check_histories([night(0), night(0, kind="drift", task="u", run="later", hours=6)], latest, NOW)

    assert {check.task_id: check.did_not_run for check in checks} == {"t": True, "u": False}


@pytest.mark.parametrize(("first_run_of_new", "stands"), [(1, False), (2, True)], ids=["renamed", "side by side"])
def test_a_task_that_took_over_a_check_ends_the_old_ones_findings(first_run_of_new, stands):
    entries = [night(2, "a", task="old"), night(first_run_of_new, task="new"), night(0, task="new")]

    old, _ = check_histories(entries, {}, NOW)

    assert (old.task_id, old.needs_attention, old.did_not_run) == ("old", stands, stands)


def test_breaking_drift_needs_someone_although_it_passed_and_an_old_failure_does_not():
    assert only(night(0, "a", status="breaking")).needs_attention
    assert only(night(3, "a")).needs_attention
    assert not only(night(30, "a")).needs_attention


def test_a_mapped_task_that_passed_hides_none_that_failed():
    check = only(night(0, "a", map_index=0), night(0, map_index=1, hours=1))

    assert [(run.status, run.map_index) for run in check.runs] == [("failed", 0)]


def test_the_overview_is_read_from_the_table_and_opens_again(warehouse):
    table = {"results_table": warehouse.relation("results")}
    drift = {**STORED["0.2.0 drift"], "passed": True}
    for ago, task, result in [(100, "c", COMPARE), (1, "c", COMPARE), (1, "d", drift), (0, "d", drift)]:
        store_result(warehouse.hook, result, **table, dag_id="n", task_id=task, checked_at=NOW - timedelta(ago, 25_000))

    result = overview(warehouse.hook, **table, as_of=NOW)

    found = [(x.kind, x.last.status, len(x.runs), x.needs_attention, x.did_not_run) for x in result.checks]
    assert found == [("compare", "failed", 1, True, True), ("drift", "breaking", 2, True, False)]
    assert result.summary.splitlines()[0] == "2 of 2 checks need you, and 1 did not run."
    assert [result.reports[check.last.report]["kind"] for check in result.checks] == ["compare", "drift"]
    assert as_result(json.loads(json.dumps(result.to_dict()))).to_html() == result.to_html()


def test_a_result_of_a_later_release_is_shown_by_its_summary(duckdb_warehouse):
    table = duckdb_warehouse.relation("results")
    store_result(duckdb_warehouse.hook, COMPARE, results_table=table)
    duckdb_warehouse.run(f"""UPDATE {table} SET kind = 'novel', result = '{{"kind": "novel", "summary": "Told"}}'""")

    assert "<li>Told</li>" in overview(duckdb_warehouse.hook, results_table=table).to_html()


def test_a_missing_table_is_refused_and_not_created(duckdb_warehouse):
    with pytest.raises(InputError, match="There is no results table"):
        overview(duckdb_warehouse.hook, results_table=duckdb_warehouse.relation("results"))
    assert duckdb_warehouse.rows("SELECT COUNT(*) FROM duckdb_tables() WHERE table_name = 'results'") == [(0,)]


def step(status="failed", task_id="t", map_index=0):
    return NightlyCheck(check="compare", status=status, detail="Detail.", task_id=task_id, map_index=map_index)


@pytest.mark.parametrize(
    ("steps", "others", "stands"),
    [
        ([step(), step("findings", "usage")], [night(0, "a", map_index=0)], False),
        ([step("error", map_index=None)], [night(0, status="error", kind="task")], False),
        ([step(), step("not_built", None, None)], [night(0, "a", map_index=0)], True),
        ([step(), step("not_run", map_index=1)], [night(0, "a", map_index=0)], True),
        ([step()], [], True),
        ([step()], [night(0, map_index=0)], True),
        ([step()], [night(1, "a", map_index=0)], True),
        ([step()], [night(0, "a", map_index=0)._replace(dag_id="other")], True),
    ],
    ids=["repeated", "error", "not built", "silent", "not stored", "passed since", "another run", "another DAG"],
)
def test_a_summary_needs_someone_only_for_a_failure_that_no_other_check_tells(steps, others, stands):
    summary = night(0, task="summary")._replace(record=record_of(sum_up(steps)))

    checks = {check.task_id: check for check in check_histories([summary, *others], {}, NOW)}

    assert (checks["summary"].last.status, checks["summary"].needs_attention) == ("failed", stands)


def test_a_table_without_the_failed_tasks_opens_and_gains_them(duckdb_warehouse):
    hook, run = duckdb_warehouse.hook, {"results_table": "results", "dag_id": "d", "run_id": "r"}
    store_result(hook, COMPARE, **run, task_id="t", map_index=0)
    duckdb_warehouse.run("ALTER TABLE results DROP failed_tasks")
    assert overview(hook, results_table="results").summary.startswith("1 of 1 check needs you.")

    store_result(hook, sum_up([step()]), **run, task_id="summary")

    assert overview(hook, results_table="results").summary.startswith("1 of 2 checks needs you.")
