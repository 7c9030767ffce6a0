"""BigQuery's JOBS, as made-up tables in the emulator. ZetaSQL checks every statement."""

from unittest import mock

import pytest
from google.api_core.exceptions import Forbidden
from google.cloud import bigquery

from airflow_dbt_audit.core.marks import TAG
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.errors import AccessDeniedError, InputError
from airflow_dbt_audit.warehouses.bigquery import logs
from airflow_dbt_audit.warehouses.bigquery.dialect import dependencies
from tests.usage.costs.test_costs import NAMES, figures, manifest_in
from tests.usage.query_logs import DBT, ago, by_name, check, create_models, fill, pick

JOBS = {
    "job_id": "text",
    "parent_job_id": "text",
    "project_id": "text",
    "creation_time": "timestamptz",
    "user_email": "text",
    "job_type": "text",
    "statement_type": "text",
    "state": "text",
    "query": "text",
    "error_result": "struct(reason text, message text)",
    "labels": 'struct("key" text, "value" text)[]',
    "referenced_tables": "struct(project_id text, dataset_id text, table_id text)[]",
    "referenced_logical_views": "struct(project_id text, dataset_id text, table_id text)[]",
    "query_info": "struct(query_hashes struct(normalized_literals text))",
}
ORGANIZATION = "JOBS_BY_ORGANIZATION"
DBT_LABEL = [{"key": "dbt_invocation_id", "value": "1"}]


@pytest.fixture
def jobs(bigquery_warehouse, monkeypatch):
    """`jobs(project, region, rows)` puts a table in the place of one JOBS view."""
    warehouse, tables, real = bigquery_warehouse, {}, logs.information_schema

    def information_schema(builder, project, place, view):
        key = (project if view == "JOBS" else view, place)
        if key not in tables:
            return real(builder, project, place, view)
        return builder.table(Relation(warehouse.database, warehouse.schema, tables[key]))

    def put(project, region, rows):
        name = tables[project, f"region-{region}"] = f"jobs_{len(tables)}"
        columns = {column: kind for column, kind in JOBS.items() if (project, column) != (ORGANIZATION, "query")}
        values = [[_cell(warehouse, row, column) for column in columns] for row in rows]
        warehouse.create_table(name, ", ".join(map(" ".join, columns.items())), values)

    monkeypatch.setattr(logs, "information_schema", information_schema)
    return put


@pytest.fixture
def sent(bigquery_warehouse, monkeypatch):
    """The text and location of each job that the hook starts; the emulator itself ignores the location."""
    started, start = [], bigquery.Client.query

    def recording(client, sql, **options):
        if TAG in sql[:40]:
            started.append((sql, options["location"]))
        return start(client, sql, **options)

    monkeypatch.setattr(bigquery.Client, "query", recording)
    return started


def _cell(warehouse, row, column):
    if column.startswith("referenced_"):
        place = {"project_id": warehouse.database, "dataset_id": warehouse.schema}
        return [
            {**place, "table_id": name} for name in row.get("reads" if column == "referenced_tables" else "views", ())
        ]
    return fill(warehouse, row.get(column)) if JOBS[column] == "text" else row.get(column)


def job(job_id, text, days=1, **fields):
    usual = {"project_id": "{d}", "user_email": "ana@example.com", "job_type": "QUERY", "statement_type": "SELECT"}
    return {
        "job_id": job_id,
        "query": text,
        "creation_time": ago(days),
        "state": "DONE",
        "labels": [],
        **usual,
        **fields,
    }


def test_text_and_referenced_tables_together_across_projects_and_regions(bigquery_warehouse, jobs, sent):
    warehouse = bigquery_warehouse
    names = ["cached", "base", "scripted", "by_dbt", "failed", "in_function", "bare", "exported", "shared", "abroad"]
    models = create_models(warehouse, *names)
    view = warehouse.create_view("v", f"select id from {warehouse.relation('base')}")
    middle = warehouse.create_view("middle", f"select id from {warehouse.relation('in_function')}")
    hashed = {"query_info": {"query_hashes": {"normalized_literals": "h"}}}
    shared = job("s", "select id from `{d}.{s}.shared`", reads=["shared"], project_id="other-project")
    own = [
        job("build", "create table {s}.by_dbt as select * from {s}.failed, {s}.exported", 90, labels=DBT_LABEL),
        job("c1", "select id from {s}.cached where id = 1", reads=["cached"], **hashed),
        job("c2", "select id from {s}.cached where id = 2", reads=["cached"], **hashed),
        job("c3", "select id from {s}.cached where id = 1"),
        job("v", "select id from {s}.v", reads=["base"]),
        job("p", "select 1; select id from {s}.scripted", statement_type="SCRIPT", reads=["scripted"]),
        job("p1", "select id from {s}.scripted", parent_job_id="p", reads=["scripted"]),
        job("d", f"{DBT} select 1; select id from {{s}}.by_dbt", statement_type="SCRIPT"),
        job("d1", "select id from {s}.by_dbt", parent_job_id="d", reads=["by_dbt"]),
        job("l", "select 1; select id from {s}.by_dbt", statement_type="SCRIPT", labels=DBT_LABEL),
        job("l1", "select id from {s}.by_dbt", parent_job_id="l"),
        job("l2", "select id from {s}.by_dbt", labels=DBT_LABEL),
        job("o", "select id from {s}.by_dbt", labels=[{"key": "app", "value": "airflow-dbt-audit"}]),
        job("t", "select id from {s}.by_dbt", labels=[{"key": "team", "value": "monitoring"}]),
        job("f", "select id from {s}.failed", error_result={"reason": "stopped"}),
        job("u", "select {s}.total(1)", reads=["in_function"]),
        job("b", "select id from bare", 0, reads=["bare"]),
        job("e", None, job_type="EXTRACT", statement_type=None, reads=["exported"]),
        shared,
    ]
    jobs(warehouse.database, "us", own)
    jobs("other-project", "us", [shared])
    jobs(warehouse.database, "eu", [job("a", "select id from {s}.abroad")])
    jobs("other-project", "eu", [])

    result = check(
        warehouse,
        models=[*models, view, middle],
        columns={warehouse.relation("in_function"): "id"},
        projects=[warehouse.database, "other-project"],
        projects_complete=True,
        regions="region-EU",
        query_tag_pattern="team:monitoring",
    )

    found = by_name(result)
    assert pick(found, "verdict", "user_queries", "indirect_queries", "other_reads") == {
        **dict.fromkeys(["v", "scripted", "bare", "shared", "abroad"], ("used", 1, 0, 0)),
        **dict.fromkeys(["base", "in_function"], ("used", 1, 1, 0)),
        **dict.fromkeys(["by_dbt", "failed"], ("unused", 0, 0, 0)),
        "middle": ("unknown", 0, 0, 0),
        "cached": ("used", 3, 0, 0),
        "exported": ("needed", 0, 0, 1),
    }
    assert found["in_function"]["columns"]["id"]["verdict"] == "unknown"
    assert (result.log.projects, result.log.regions) == ((warehouse.database, "other-project"), ("eu", "us"))
    assert "Queries run in other projects are not seen" in result.summary
    assert result.warnings == ("other-project.region-eu.INFORMATION_SCHEMA.JOBS has no rows.",)
    assert {location for sql, location in sent if "`jobs_2`" in sql} == {"EU"}


def test_wildcards_and_functions_are_followed_also_on_a_cache_hit(bigquery_warehouse, jobs, monkeypatch):
    warehouse, others = bigquery_warehouse, dependencies.information_schema
    models = create_models(warehouse, "day_1", "week_1", "year_1", "called", "idle")
    # Made up, since the emulator has no routines' bodies, and no sizes for empty tables.
    place, routine = (warehouse.database, warehouse.schema), ("catalog", "schema", "name", "definition", "body", "type")
    table = "table_catalog text, table_schema text, table_name text"
    views = {
        "VIEWS": (f"{table}, view_definition text", [(*place, "days", fill(warehouse, "select id from `{s}.day_*`"))]),
        "ROUTINES": (
            ", ".join(f"routine_{name} text" for name in routine),
            [(*place, "total", f"(select sum(amt) from {models[3]})", "SQL", "FUNCTION")],
        ),
        "TABLE_STORAGE": (f"{table}, total_logical_bytes bigint, deleted boolean", [(*place, "idle", 7, False)]),
    }
    for view, (columns, rows) in views.items():
        warehouse.create_table(view, columns, rows)

    def information_schema(builder, project, dataset, view):
        return builder.table(Relation(*place, view)) if view in views else others(builder, project, dataset, view)

    monkeypatch.setattr(dependencies, "information_schema", information_schema)
    rows = [
        job("build", "create table {s}.idle as select 1 as id", 90),
        job("y", "select id from `{s}.year_*`", 80),
        job("d", "select id from {s}.days"),
        job("w", "select id from elsewhere.bi.weeks", reads=["week_*"]),
        job("f", "select `{d}.{s}.total`()", 0),
    ]
    jobs(warehouse.database, "us", rows)

    found = by_name(check(warehouse, models=models, projects_complete=True))

    assert pick(found, "verdict") == {
        **dict.fromkeys(["day_1", "week_1"], "used"),
        **dict.fromkeys(["year_1", "idle"], "unused"),
        "called": "unknown",
    }
    assert (found["year_1"]["last_queried_at"], found["idle"]["size_bytes"]) == (ago(80).isoformat(), 7)


def test_other_projects_reads_are_found_in_the_organizations_jobs_or_else_are_a_doubt(bigquery_warehouse, jobs):
    warehouse = bigquery_warehouse
    models = create_models(warehouse, "abroad", "idle")
    view = warehouse.create_view("v", "select 1 as id")
    own = [job("build", "create table {s}.idle as select 1 as id", 90), job("d", "select 1", 0)]
    jobs(warehouse.database, "us", own)

    [alone] = check(warehouse, models=models[1]).models
    assert (alone.verdict, "projects_complete=True" in alone.reason) == ("unknown", True)

    elsewhere = [
        job("a", None, project_id="bi", reads=["abroad"], views=["v"]),
        job("b", None, project_id="bi", reads=["idle"], labels=DBT_LABEL),
        job("unrelated", None, project_id="bi"),
    ]
    jobs(ORGANIZATION, "us", own + elsewhere)
    found = by_name(check(warehouse, models=[*models, view], columns={models[0]: "id"}))

    assert pick(found, "verdict") == {"abroad": "used", "v": "used", "idle": "unused"}
    assert found["abroad"]["columns"]["id"]["verdict"] == "unknown"


def test_a_copy_of_jobs_serves_as_a_log_table_for_a_longer_window(bigquery_warehouse, jobs):
    models = create_models(bigquery_warehouse, "orders")
    jobs("any", "us", [job("a", "select id from {s}.orders", 200)])

    with pytest.raises(InputError, match="180 days"):
        check(bigquery_warehouse, models=models, num_units=181)
    result = check(bigquery_warehouse, models=models, num_units=300, log_table=bigquery_warehouse.relation("jobs_0"))
    assert result.models[0].user_queries == 1


def test_the_emulators_own_jobs_view_is_read_in_the_models_region(bigquery_warehouse):
    orders, users = create_models(bigquery_warehouse, "orders", "users")
    bigquery_warehouse.run(f"select id from {orders}")

    result = check(bigquery_warehouse, models=[orders, users], as_of=None)

    assert [model.verdict for model in result.models] == ["used", "unknown"]
    assert result.log.source == f"{bigquery_warehouse.database}.region-us.INFORMATION_SCHEMA.JOBS"


def test_a_missing_permission_is_named(bigquery_warehouse):
    models, send = create_models(bigquery_warehouse, "orders"), bigquery.Client.query

    def refuse_jobs(client, sql, **options):
        if "INFORMATION_SCHEMA.JOBS" in sql:
            raise Forbidden("Access Denied", errors=[{"reason": "accessDenied", "message": "Access Denied"}])
        return send(client, sql, **options)

    with mock.patch.object(bigquery.Client, "query", refuse_jobs), pytest.raises(AccessDeniedError) as refusal:
        check(bigquery_warehouse, models=models)
    refusal.match(r"region-us\.INFORMATION_SCHEMA\.JOBS.*bigquery\.jobs\.listAll")


def test_jobs_tell_how_long_builds_took_and_what_they_were_billed(bigquery_warehouse, jobs, monkeypatch, tmp_path):
    warehouse = bigquery_warehouse
    create_models(warehouse, *NAMES)
    for name, kind in {"start_time": "timestamptz", "end_time": "timestamptz", "total_bytes_billed": "bigint"}.items():
        monkeypatch.setitem(JOBS, name, kind)
    took = {"start_time": ago(1), "end_time": ago(1, seconds=-90), "total_bytes_billed": 2**40, "labels": DBT_LABEL}
    build = "create or replace table {s}.dear as select 1 as id"
    rows = [
        job("old", build, 90, statement_type="CREATE_TABLE_AS_SELECT", **took),
        job("script", f"{build}; select 1", statement_type="SCRIPT", **took),
        job("child", build, parent_job_id="script", statement_type="CREATE_TABLE_AS_SELECT", **took),
        job("now", "select 1", 0),
    ]
    jobs(warehouse.database, "us", rows)

    given = {"manifest": manifest_in(warehouse, tmp_path), "projects_complete": True, "rates": {"tib_billed": 6.25}}
    result = check(warehouse, models="ref('dear')", **given)

    assert figures(result, "builds", "build_seconds", "bytes_billed", "cost") == [("dear", 1, 90, 2**40, 6.25)]
