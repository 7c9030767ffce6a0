"""A narrower run stays the same check, and ends no finding that it did not look at."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from airflow_dbt_audit.cli import main
from airflow_dbt_audit.compare import compare, compare_schemas, plan_change_audit, summarize_change_audit
from airflow_dbt_audit.drift import accept_profile, detect_drift, take_profile
from airflow_dbt_audit.history import coverage, overview, store_result
from airflow_dbt_audit.history.checks import Entry, check_histories
from airflow_dbt_audit.history.records import record_of
from airflow_dbt_audit.results.kinds import as_result
from airflow_dbt_audit.usage import check_usage
from tests.support.manifests import manifest_of

START = datetime(2026, 3, 3, 2, tzinfo=UTC)
TABLES = """
CREATE SCHEMA old; CREATE SCHEMA new;
CREATE TABLE old.x AS SELECT range::INT AS id, DATE '2026-03-01' + id AS day, 1 AS amount, 'n' AS note FROM range(5);
CREATE TABLE new.x AS SELECT * REPLACE (amount + (id = 1)::INT AS amount) FROM old.x;
CREATE TABLE old.y AS FROM old.x; CREATE TABLE new.y AS FROM old.y
"""
SCHEMAS = {"a_schema": "old", "b_schema": "new"}
SIDES = {"a_relation": "old.x", "b_relation": "new.x", "primary_key": "id"}
PROFILES = {"profile_table": "audit.profiles"}
MEND = "UPDATE new.x SET amount = 1"


@pytest.fixture
def shop(duckdb_warehouse):
    duckdb_warehouse.run(TABLES)
    return duckdb_warehouse


def entry(result, hours, task_id=None, run_id=None, map_index=-1):
    return Entry(START + timedelta(hours=hours), task_id and "d", task_id, run_id, map_index, record_of(result))


def after(*results, hours=1, task_id=None):
    """The one check whose runs gave these results, so many hours apart."""
    entries = [entry(result, hours * place, task_id) for place, result in enumerate(results)]
    [check] = check_histories(entries, {}, entries[-1].checked_at)
    return check


def stands(*results, **arguments):
    assert results[-1].passed
    check = after(*results, **arguments)
    if check.needs_attention:
        assert not [each for each in check.news if "Gone" in each or "to passed" in each]
    return check.needs_attention


@pytest.mark.parametrize("keep", [[], ["--keep-results=1"]], ids=["all kept", "pruned"])
def test_a_command_on_another_table_hides_no_failure(shop, capsys, keep):
    def run(command, *flags):
        main([command, "--conn-id", shop.conn_id, "--results-table=results", "--format=json", *flags])
        return json.loads(capsys.readouterr().out)

    whole = ["compare-schemas", "--a-schema=old", "--b-schema=new", *keep]
    assert [run(*whole, *flags)["passed"] for flags in ([], ["--tables=y"], ["--tables=y"])] == [False, True, True]
    told = as_result(run("overview"))
    assert told.summary.startswith("1 of 1 check needs you.\nwarehouse.new (failed): Schema comparison failed")
    assert "no later run has checked all of it again" in told.summary
    assert "Gone" not in told.to_text()
    assert told.reports[told.checks[0].standing.report]["passed"] is False

    shop.run(MEND)
    run(*whole, "--tables=x")
    assert run("overview")["summary"] == "No check needs you."
    assert shop.rows("SELECT COUNT(*) FROM results") == [(1 if keep else 4,)]


@pytest.mark.parametrize(
    "narrower",
    [
        {"exclude_tables": "x"},
        {"table_options": {"x": {"depth": "counts"}}},
        {"table_options": {"*": {"exclude_columns": "amount"}}},
        {"table_options": {"x": {"where": "id > 1"}}},
    ],
    ids=str,
)
def test_a_narrower_comparison_of_schemas_hides_no_failure(shop, narrower):
    assert stands(compare_schemas(shop.hook, **SCHEMAS), compare_schemas(shop.hook, **SCHEMAS, **narrower))


def test_a_table_that_is_carried_over_was_not_checked_again(shop):
    failed = compare_schemas(shop.hook, **SCHEMAS)
    shop.run(MEND)
    passed = compare_schemas(shop.hook, **SCHEMAS)

    assert stands(failed, compare_schemas(shop.hook, **SCHEMAS, previous_result=passed))
    assert not stands(failed, compare_schemas(shop.hook, **SCHEMAS, previous_result=failed))


@pytest.mark.parametrize("selection", [{}, {"tables": "*"}, {"exclude_tables": "tmp_*"}], ids=str)
def test_tables_come_and_go_under_one_selection(shop, selection):
    failed = compare_schemas(shop.hook, **SCHEMAS, **selection)
    shop.run("DROP TABLE old.x; DROP TABLE new.x; CREATE TABLE old.z (id INT); CREATE TABLE new.z (id INT)")

    check = after(failed, compare_schemas(shop.hook, **SCHEMAS, **selection), hours=24)

    assert (check.needs_attention, check.news[-1]) == (False, "Gone: x: failed.")


def test_a_table_that_b_still_lacks_is_told_once(shop):
    shop.run("DROP TABLE new.x")
    check = after(*[compare_schemas(shop.hook, **SCHEMAS)] * 2, hours=24)

    assert (check.needs_attention, check.standing, check.news) == (True, None, ())


def test_several_narrow_runs_end_a_failure_together(shop, monkeypatch):
    shop.run("DELETE FROM new.y")
    failed = compare_schemas(shop.hook, **SCHEMAS)
    shop.run(MEND, "INSERT INTO new.y FROM old.y")
    x, y = (compare_schemas(shop.hook, **SCHEMAS, tables=name) for name in "xy")

    assert (stands(failed, x), stands(failed, x, y)) == (True, False)
    monkeypatch.setattr(coverage, "_MOST_TABLES", 1)
    assert (stands(failed, x, y), stands(failed, compare_schemas(shop.hook, **SCHEMAS))) == (True, False)


def test_drift_stands_until_its_table_is_checked(shop):
    take_profile(shop.hook, **PROFILES, schemas="new")
    shop.run("ALTER TABLE new.x DROP note")
    take_profile(shop.hook, **PROFILES, schemas="new")
    failed = detect_drift(shop.hook, **PROFILES)
    other = detect_drift(shop.hook, **PROFILES, tables="new.y")

    assert stands(failed, other)
    assert stands(failed, detect_drift(shop.hook, **PROFILES, exclude_tables="x"))
    assert after(failed, other).news == ("New: column missing (note) in new.x.",)
    assert after(failed, other, failed, hours=24).news == ()
    accept_profile(shop.hook, **PROFILES)
    for again in ({}, {"tables": "new.x"}, {"live": True}):
        assert not stands(failed, other, detect_drift(shop.hook, **PROFILES, **again))


def test_the_live_catalog_ends_no_finding_about_rows(shop):
    take_profile(shop.hook, **PROFILES, schemas="new", row_counts=True)
    shop.run("DELETE FROM new.x")
    take_profile(shop.hook, **PROFILES, schemas="new", row_counts=True)

    assert stands(detect_drift(shop.hook, **PROFILES), detect_drift(shop.hook, **PROFILES, live=True))


def test_drift_from_another_base_is_another_check(shop):
    scopes = []
    for base in ("base", "signed"):
        take_profile(shop.hook, **PROFILES, schemas="new", base_profile=base)
        scopes.append(record_of(detect_drift(shop.hook, **PROFILES, base_profile=base)).scope)

    assert scopes == ["in audit.profiles", "in audit.profiles against signed"]


def test_unused_models_and_columns_stand_until_they_are_checked(shop):
    shop.run("""
        CREATE TABLE log AS SELECT query_text, TIMESTAMP '2026-03-03' - TO_DAYS(ago) AS start_time FROM (VALUES
        ('select * from new.x', 60), ('select * from new.y', 60), ('select id from new.y', 1), ('select 1', 0)
        ) AS queries (query_text, ago);
        INSERT INTO log SELECT 'select 1', TIMESTAMP '2026-03-03' - TO_HOURS(range::INT) FROM range(60 * 24)
    """)

    def usage(**arguments):
        return check_usage(shop.hook, log_table="log", as_of="2026-03-03", **arguments)

    models, columns = usage(models="new.*"), usage(columns={"new.y": "all"})
    assert stands(models, usage(models="new.y"))
    assert stands(columns, usage(models="new.y"))
    assert stands(columns, usage(columns={"new.y": ["id"]}))
    shop.run("DROP TABLE new.x; INSERT INTO log VALUES ('select id, day, amount, note from new.y', '2026-03-02')")
    assert not stands(models, usage(models="new.*"))
    assert not stands(columns, usage(models="new.y", columns="all"))


@pytest.mark.slow
def test_a_change_audit_ends_no_failure_of_a_model_that_it_skips(shop):
    def audit(changed, outcome, schema="new", **arguments):
        files = {f"models/{name}.sql": "select 1 as id" for name in "xy"}
        change = {f"models/{name}.sql": "select 2 as id" for name in changed}
        plan = plan_change_audit(manifest_of(files), manifest_of(files | change, schema=schema), **arguments)
        names = [each["model"] for each in plan["models"] if each["map_index"] is not None]
        return summarize_change_audit(plan, [outcome if name == "x" else equal for name in names])

    equal = compare(shop.hook, a_relation="old.y", b_relation="new.y")
    failed = audit("xy", compare(shop.hook, **SIDES))

    assert stands(failed, audit("xy", equal, select="y"))
    assert stands(failed, replace(audit("y", equal), b_target="another change"))
    assert not stands(failed, audit("y", equal))
    assert not stands(failed, audit("xy", equal, select="x"))


@pytest.mark.parametrize(
    "narrower",
    [
        {"depth": "counts"},
        {"depth": "schema"},
        {"columns": ["note"]},
        {"exclude_columns": ["amount"]},
        {"tolerance": {"amount": 1}},
        {"where": "id > 1"},
    ],
    ids=str,
)
def test_a_narrower_comparison_hides_no_failure_and_a_wider_one_ends_it(shop, narrower):
    failed, narrow = compare(shop.hook, **SIDES), compare(shop.hook, **SIDES, **narrower)
    assert stands(failed, narrow)
    assert stands(failed, narrow, hours=24)
    assert not stands(failed, *[narrow] * 8, hours=24)

    shop.run("ALTER TABLE new.x RENAME note TO other")
    narrow_failure = compare(shop.hook, **SIDES, **narrower)
    shop.run(MEND, "ALTER TABLE new.x RENAME other TO note", "ALTER TABLE new.x ADD fresh INT")
    assert not stands(failed, narrow_failure, compare(shop.hook, **SIDES))


@pytest.mark.parametrize(
    ("where", "hours", "is_standing"),
    [
        ("day >= '2026-03-03'", 24, False),
        ("day >= '2026-03-03'", 1, True),
        ("day >= '2026-03-05'", 24, True),
        ("day >= '2026-03-03' AND id > 2", 24, True),
    ],
    ids=["next night", "at once", "leap", "further condition"],
)
def test_a_filter_may_hold_each_nights_date(shop, where, hours, is_standing):
    runs = [compare(shop.hook, **SIDES, where=each) for each in ("day >= '2026-03-02'", where)]

    assert stands(*runs, hours=hours) is is_standing
    assert "Gone" not in str(after(*runs, hours=hours).news)


def test_a_filter_that_masks_hide_is_the_same_only_for_a_task(shop):
    runs = [compare(shop.hook, **SIDES, where=each, mask_columns="note") for each in ("id > 0", "id > 1")]

    assert (stands(*runs), stands(*runs, task_id="t")) == (True, False)


def test_a_window_that_shrinks_hides_no_failure(shop):
    failed = compare(shop.hook, **SIDES, event_time="day")
    shop.run(MEND)
    assert not stands(failed, compare(shop.hook, **SIDES, event_time="day"))
    shop.run("DELETE FROM new.x WHERE id < 3")
    assert stands(failed, compare(shop.hook, **SIDES, event_time="day"), hours=24)


def test_any_instance_of_a_mapped_task_may_check_a_finding_again(shop):
    def run(name, hours):
        results = (compare(shop.hook, **SIDES, where=each) for each in ("id < 2", "id >= 2"))
        return [entry(result, hours, "t", name, index) for index, result in enumerate(results)]

    first = run("first", 0)
    shop.run(MEND)
    [check] = check_histories([*first, *run("second", 24)], {}, START + timedelta(1))

    assert not check.needs_attention


def test_a_narrower_task_takes_over_no_failure(shop):
    runs = [
        entry(compare(shop.hook, **SIDES), 0, "whole", "1"),
        entry(compare(shop.hook, **SIDES, depth="counts"), 1, "counts", "2"),
    ]

    assert [x.task_id for x in check_histories(runs, {}, START) if x.needs_attention] == ["whole"]


def test_a_standing_failure_is_told_beside_a_later_one_and_is_not_pruned(warehouse):
    a = warehouse.create_table("a", "id int, amount int", [(1, 1), (2, 2), (3, 3)])
    b = warehouse.create_table("b", "id int, amount int", [(1, 0), (2, 0), (3, 3)])
    table = {"results_table": warehouse.relation("results")}
    for hours, where in enumerate([None, "id > 1"]):
        result = compare(warehouse.hook, a_relation=a, b_relation=b, primary_key="id", where=where, explain=False)
        store_result(warehouse.hook, result, **table, keep_results=1, checked_at=START + timedelta(hours=hours))

    summary = overview(warehouse.hook, **table, as_of=START + timedelta(hours=2)).summary

    assert "2 rows modified" in summary.partition("The last run:")[0]
    assert "1 row modified" in summary.partition("The last run:")[2]


def test_a_table_without_coverages_opens_and_gains_them(shop):
    store_result(shop.hook, compare(shop.hook, **SIDES), results_table="results")
    shop.run("ALTER TABLE results DROP coverage")
    assert overview(shop.hook, results_table="results").has_findings

    shop.run(MEND)
    store_result(shop.hook, compare(shop.hook, **SIDES), results_table="results", keep_results=5)

    assert overview(shop.hook, results_table="results").summary == "No check needs you."


def test_a_table_that_differs_as_allowed_is_told_so(shop):
    result = compare_schemas(shop.hook, **SCHEMAS, table_options={"x": {"fail_on": "never"}})

    assert after(result).news == ("New: x: differs as allowed.",)


def test_a_tables_chart_shows_no_pass_for_a_run_that_left_it_out(shop):
    def chart(**selection):
        take_profile(shop.hook, tables="old.*", **PROFILES)
        store_result(shop.hook, result=detect_drift(shop.hook, **PROFILES, **selection), results_table="results")
        lines = overview(shop.hook, results_table="results").to_text().partition("Over time")[2].splitlines()
        return next((line.split()[-1] for line in lines if line.startswith("old.x")), None)

    chart()
    shop.run("ALTER TABLE old.x DROP note")
    assert [chart(), chart(tables="old.y")] == [".X", ".XX"]
    shop.run("ALTER TABLE old.x ADD note VARCHAR")
    assert chart().endswith(".")
