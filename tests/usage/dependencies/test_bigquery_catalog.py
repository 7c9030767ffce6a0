"""What a usage check asks of BigQuery's catalog, and what that is billed, on the emulator."""

from types import SimpleNamespace

import pytest
from google.api_core.exceptions import Forbidden
from google.cloud import bigquery

from airflow_dbt_audit.core.marks import TAG
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouses.bigquery.dialect import dependencies
from tests.usage.query_logs import BOUNDS, built, by_name, check, create_log, create_models, pick, query


@pytest.fixture
def project(bigquery_warehouse, monkeypatch):
    """`billed` holds the hook's statements but for dry runs, `denied` what may not be read, and `before` a function."""
    state, start = SimpleNamespace(billed=[], denied=[], before=lambda sql: None), bigquery.Client.query

    def checked(client, sql, **options):
        if TAG in sql[:40]:
            if any(name in sql for name in state.denied):
                raise Forbidden("Access Denied", errors=[{"reason": "accessDenied", "message": "Access Denied"}])
            if not options["job_config"].dry_run:
                state.billed.append(sql)
                state.before(sql)
        return start(client, sql, **options)

    monkeypatch.setattr(bigquery.Client, "query", checked)
    return state


@pytest.mark.parametrize("denied", [[], ["`region-us`"]], ids=["project_wide_rights", "rights_on_datasets"])
def test_the_billed_statements_do_not_grow_with_the_datasets(bigquery_warehouse, project, denied):
    warehouse, project.denied = bigquery_warehouse, denied
    models = create_models(warehouse, "orders", "idle")
    log_table, counts = create_log(warehouse, [*BOUNDS, *built("orders", "idle")]), []

    for more in (1, 3):
        for dataset in [warehouse.new_schema() for _ in range(more)]:
            warehouse.create_view("sales", f"select id from {models[0]}", schema=dataset)
            models += [] if denied else [warehouse.create_table("other", "id int", schema=dataset)]
        project.billed.clear()
        result = check(warehouse, models=models, log_table=log_table)
        # Without the right to a region, the hook lists columns one dataset at a time.
        counts.append(len([sql for sql in project.billed if not (denied and "collation_name" in sql)]))
        assert ([model.verdict for model in result.models[:2]], result.warnings) == (["needed", "unused"], ())

    assert counts[0] == counts[1]


def test_a_dataset_that_is_dropped_meanwhile_is_passed_over_and_one_that_is_denied_is_not(bigquery_warehouse, project):
    warehouse, project.denied = bigquery_warehouse, ["`region-us`"]
    dropped, other = warehouse.new_schema("ci"), warehouse.new_schema("other")
    given = {"models": create_models(warehouse, "idle"), "log_table": create_log(warehouse, [*BOUNDS, *built("idle")])}

    def drop(sql):
        if dropped in sql:
            warehouse.client.delete_dataset(dropped, not_found_ok=True)

    project.before = drop
    result = check(warehouse, **given)
    assert (result.models[0].verdict, result.warnings) == ("unused", ())
    assert dropped not in [each.dataset_id for each in warehouse.client.list_datasets()]

    project.denied.append(f"{other}`.INFORMATION_SCHEMA.VIEWS")
    [model] = check(warehouse, **given).models
    assert (model.verdict, "roles/bigquery.metadataViewer" in model.reason) == ("unknown", True)


def test_a_sharded_table_is_one_model_with_the_columns_of_its_newest_shard(bigquery_warehouse):
    warehouse = bigquery_warehouse
    for prefix in ("events", "events_intraday", "clicks", "expired", "idle"):
        warehouse.create_table(f"{prefix}_20260601", "id int")
    create_models(warehouse, "events_20260602", "clicks_20260602")
    rows = [
        *built("events_20260601", "clicks_20260601", "idle_20260601", "expired_20260601"),
        query("select amt from `{d}.{s}.events_*`"),
        query("select id from {s}.clicks_20260601"),
        query("select id from {s}.expired_20260501", 20),
    ]
    given = {"log_table": create_log(warehouse, [*BOUNDS, *rows]), "columns": "all"}
    patterns = [f"{warehouse.schema}.{prefix}_*" for prefix in ("events", "clicks", "expired", "idle")]

    found = by_name(check(warehouse, models=patterns, **given))

    assert pick(found, "verdict", "user_queries") == {
        **dict.fromkeys(["events_*", "events_intraday_*", "clicks_*", "expired_*"], ("used", 1)),
        "idle_*": ("unused", 0),
    }
    assert pick(found["events_*"]["columns"], "verdict") == {"id": "unused", "amt": "used", "note": "unused"}
    with pytest.raises(InputError, match="both hold the shard"):
        check(warehouse, models=[patterns[1], f"{warehouse.schema}.clicks_20260601"], **given)


def test_partition_keys_foreign_keys_and_row_policies_need_their_columns(bigquery_warehouse, monkeypatch):
    warehouse, real, place = (
        bigquery_warehouse,
        dependencies.information_schema,
        (bigquery_warehouse.database, bigquery_warehouse.schema),
    )
    warehouse.run(
        "create table laid_out (id int64, amt int64, placed date, note string) partition by placed cluster by amt"
    )
    create_models(warehouse, "guarded", "referenced")
    # Made up, since the emulator has neither DDL nor row policies.
    table = "table_catalog text, table_schema text, table_name text"
    key = f"FOREIGN KEY (id) REFERENCES `{'.'.join(place)}.referenced`(amt) NOT ENFORCED"
    ddl = f"CREATE TABLE t (\n  note STRING,\n  {key}\n);"
    views = {
        "TABLES": (
            f"{table}, table_type text, creation_time timestamptz, ddl text",
            [(*place, "guarded", "BASE TABLE", None, ddl)],
        ),
        "ROW_ACCESS_POLICIES": (
            f"{table}, row_access_policy_name text, filter_predicate text",
            [(*place, "guarded", "few", "amt > 0")],
        ),
    }
    for view, (columns, rows) in views.items():
        warehouse.create_table(view, columns, rows)

    def information_schema(builder, project, dataset, view):
        return builder.table(Relation(*place, view)) if view in views else real(builder, project, dataset, view)

    monkeypatch.setattr(dependencies, "information_schema", information_schema)
    names = ["laid_out", "guarded", "referenced"]
    rows = [*BOUNDS, *built(*names), query("select 1 from {s}.laid_out, {s}.guarded")]

    result = check(
        warehouse, models=list(map(warehouse.relation, names)), columns="all", log_table=create_log(warehouse, rows)
    )

    found = by_name(result)
    assert found["referenced"]["verdict"] == found["laid_out"]["columns"]["placed"]["verdict"] == "needed"
    for model in found.values():
        assert (model["columns"]["amt"]["verdict"], model["columns"]["note"]["verdict"]) == ("needed", "unused")
