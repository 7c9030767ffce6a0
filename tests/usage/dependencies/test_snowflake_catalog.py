"""What Snowflake's catalog says depends on the models, on the emulator."""

import pytest

from tests.support.snowflake_catalog import SnowflakeCatalog
from tests.usage.logs.test_snowflake_log import account_usage
from tests.usage.query_logs import BOUNDS, by_name, check, create_log, create_models, pick, query


@pytest.fixture
def catalog(snowflake_warehouse, monkeypatch):
    return SnowflakeCatalog(snowflake_warehouse, monkeypatch)


def texts(*names):
    return ", ".join(f"{name} text" for name in " ".join(names).split())


def test_materialized_views_and_those_of_other_databases_are_followed(snowflake_warehouse, catalog):
    warehouse = snowflake_warehouse
    orders, users, idle, _ = create_models(warehouse, "orders", "users", "idle", "totals")
    catalog.add("MATERIALIZED VIEWS", "TOTALS", f"create materialized view totals as select id, amt, 1 from {orders}")
    catalog.add(
        "VIEWS", "PEOPLE", f"create view people as select id from {warehouse.database}.{users}", ("BI", "PUBLIC")
    )
    rows = [*BOUNDS, query("select id from {s}.totals"), query("select id from bi.public.people")]
    given = {"models": [orders, users, idle], "log_table": create_log(warehouse, rows)}

    assert pick(by_name(check(warehouse, **given)), "verdict") == {"orders": "used", "users": "used", "idle": "unused"}
    catalog.refused.append("SHOW MATERIALIZED")
    assert "definition this connection may not see" in by_name(check(warehouse, **given))["orders"]["reason"]


def test_streams_dynamic_tables_semantic_views_and_policies_need_what_they_read(snowflake_warehouse, catalog):
    warehouse, place = snowflake_warehouse, (snowflake_warehouse.database, snowflake_warehouse.schema)
    names = [
        "streamed",
        "refreshed",
        "unseen_stream",
        "unseen_table",
        "semantic",
        "guarded",
        "mapping",
        "masks",
        "idle",
    ]
    models, home = create_models(warehouse, *names), ".".join(place)
    warehouse.run("CREATE DATABASE SNOWFLAKE", "CREATE SCHEMA SNOWFLAKE.ACCOUNT_USAGE")
    catalog.add("STREAMS", "CHANGES", f"{home}.STREAMED")
    catalog.add(
        "DYNAMIC TABLES",
        "DAILY",
        "create dynamic table daily lag = ''1 hour'' warehouse = w as select amt from refreshed",
    )
    policy, deleted = texts("policy_catalog policy_schema policy_name policy_body"), ", deleted timestamptz"
    views = {
        "STREAMS": (
            texts("stream_catalog stream_schema stream_name table_name") + deleted,
            [("BI", "P", "S", f"{home}.UNSEEN_STREAM", None)],
        ),
        "OBJECT_DEPENDENCIES": (
            texts(
                "referencing_object_domain",
                *(f"{side}_database {side}_schema {side}_object_name" for side in ("referencing", "referenced")),
            ),
            [
                ("DYNAMIC TABLE", "BI", "P", "D", *place, "UNSEEN_TABLE"),
                ("DYNAMIC TABLE", *place, "DAILY", *place, "REFRESHED"),
            ],
        ),
        "SEMANTIC_TABLES": (
            texts(*(f"{side}_database_name {side}_schema_name {side}_name" for side in ("semantic_view", "base_table")))
            + deleted,
            [("BI", "P", "SALES", *place, "SEMANTIC", None)],
        ),
        "POLICY_REFERENCES": (
            texts(
                "policy_db policy_schema policy_name",
                "ref_database_name ref_schema_name ref_entity_name ref_arg_column_names",
            ),
            [("BI", "P", "ROWS", *place, "GUARDED", '[ "AMT" ]')],
        ),
        "ROW_ACCESS_POLICIES": (
            policy + deleted,
            [("BI", "P", "ROWS", f"x in (select amt from {home}.mapping)", None)],
        ),
        "MASKING_POLICIES": (policy + deleted, [("BI", "P", "MASK", f"(select max(amt) from {home}.masks)", None)]),
    }
    for view, (columns, rows) in views.items():
        account_usage(warehouse, view, columns, rows)
    log_table = create_log(warehouse, [*BOUNDS, query("select id from {s}.guarded")])

    found = by_name(check(warehouse, models=models, columns="all", log_table=log_table))

    assert pick(found, "verdict") == {**dict.fromkeys(names, "needed"), "guarded": "used", "idle": "unused"}
    assert {name: tuple(pick(model["columns"], "verdict").values())[1:] for name, model in found.items()} == {
        **dict.fromkeys(["refreshed", "guarded", "mapping", "masks"], ("needed", "unused")),
        **dict.fromkeys(["streamed", "unseen_stream", "unseen_table", "semantic"], ("unknown", "unknown")),
        "idle": ("unused", "unused"),
    }
    assert found["streamed"]["needed_by"] == [f"stream {home}.CHANGES"]
    assert found["refreshed"]["needed_by"] == [f"dynamic table {home}.DAILY"]


def test_too_much_data_narrows_the_query_on_views_and_at_worst_gives_unknown(snowflake_warehouse, catalog):
    warehouse = snowflake_warehouse
    models = create_models(warehouse, "orders", "users", "idle")
    for name, model in zip(("first", "second"), models, strict=False):
        warehouse.create_view(f"{name}_view", f"select id from {model}")
    rows = [*BOUNDS, query("select 1 from {s}.first_view, {s}.second_view")]
    given = {"models": models, "log_table": create_log(warehouse, rows)}

    catalog.most_views = 1
    narrowed = check(warehouse, **given)
    catalog.most_views = 0
    catalog.refused.append("EPOCH_MICROSECOND, created")
    refused = check(warehouse, **given)

    assert ([model.verdict for model in narrowed.models], narrowed.warnings) == (["used", "used", "unused"], ())
    assert {model.verdict for model in refused.models} == {"unknown"}
    assert "refused to list some views" in refused.models[0].reason
    assert ["too much data" in warning for warning in refused.warnings] == [True, True]
