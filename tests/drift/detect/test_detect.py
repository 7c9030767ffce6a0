"""Drift as each warehouse's catalog shows it."""

import json
from datetime import timedelta

import pytest

from airflow_dbt_audit.errors import InputError
from tests.drift.nights import found, subject

one_warehouse = pytest.mark.warehouses("duckdb")


def test_changes_are_found_graded_and_gone_once_undone(warehouse, nights):
    before = {
        "contacts": "id int, tel text, n int",
        "money": "rate decimal(4,1), cents decimal(10,2), total decimal(10,2), code int, seen timestamp, day date",
        "nulls": "a int not null, b int",
        "reordered": "a int, b text",
        "returns": "id int",
    }
    after = {
        "contacts": "id int, phone text, n int",
        "money": "rate decimal(28,0), cents decimal(10,4), total decimal(12,2), code text, seen timestamptz, "
        "day timestamp",
        "nulls": "a int, b int not null",
        "reordered": "b text, a int",
    }
    for name, columns in before.items():
        warehouse.create_table(name, columns)
    assert nights.night() == []
    for name, columns in after.items():
        warehouse.create_table(name, columns)
    warehouse.drop_table("returns")
    nights.profile()

    result = nights.detect()
    assert {subject(change): (change.change, change.severity) for change in result.changes} == {
        "contacts.tel": ("column_missing", "breaking"),
        "contacts.phone": ("column_added", "info"),
        "money.rate": ("type_narrowed", "warning"),
        "money.cents": ("type_narrowed", "warning"),
        "money.total": ("type_widened", "info"),
        "money.code": ("type_changed", "breaking"),
        "money.seen": ("type_changed", "breaking"),
        "money.day": ("type_widened", "info"),
        "nulls.a": ("became_nullable", "warning"),
        "nulls.b": ("became_not_null", "info"),
        "returns": ("table_missing", "breaking"),
    }
    assert (result.passed, result.counts) == (False, {"breaking": 4, "warning": 3, "info": 4})
    assert result.changes[0].renamed_to == warehouse.stored("phone")
    assert ("dropped or no longer visible" in result.to_text()) == (warehouse.name in ("snowflake", "bigquery"))
    assert nights.detect(live=True).fingerprint == result.fingerprint

    for name, columns in before.items():
        warehouse.create_table(name, columns)
    assert nights.night() == []


@pytest.mark.warehouses("postgres", "snowflake", "bigquery")
def test_longer_text_is_widened_and_shorter_narrowed(warehouse, nights):
    table, text = warehouse.relation("t"), "STRING" if warehouse.name == "bigquery" else "VARCHAR"
    warehouse.run(f"CREATE TABLE {table} (a {text}(5), b {text}(9))")
    nights.profile()
    warehouse.run(f"DROP TABLE {table}", f"CREATE TABLE {table} (a {text}(9), b {text}(5))")
    assert found(nights.detect(live=True)) == ["t.a type_widened", "t.b type_narrowed"]


@pytest.mark.warehouses("postgres")
def test_synonyms_in_the_base_are_not_drift(warehouse, nights):
    warehouse.create_table("t", "a timestamp, b varchar, c int")
    nights.profile()
    warehouse.run(
        f"UPDATE {nights.table} SET data_type = CASE column_name WHEN 'a' THEN 'timestamp' WHEN 'b' THEN 'varchar' "
        "ELSE 'int4' END WHERE profile_name = 'base'"
    )
    assert nights.night() == []


@pytest.mark.warehouses("postgres")
def test_a_domain_over_a_domain_is_the_type_under_both(warehouse, nights):
    warehouse.run("CREATE DOMAIN code AS varchar(5)", "CREATE DOMAIN region AS code", "CREATE TABLE t (a region)")
    nights.profile()
    warehouse.run("ALTER TABLE t ALTER a TYPE varchar(9)")
    assert nights.night() == ["t.a type_widened"]


def test_a_change_of_case_breaks_only_where_the_engine_cares(warehouse, nights):
    warehouse.create_table("t", '"NETSALES" int')
    nights.profile()
    warehouse.create_table("t", '"NetSales" int')
    [change] = nights.detect(live=True).changes
    severity = "breaking" if warehouse.name in ("postgres", "snowflake") else "info"
    assert (change.change, change.before, change.after, change.severity) == (
        "case_changed",
        "NETSALES",
        "NetSales",
        severity,
    )


@one_warehouse
def test_a_table_respelt_where_case_does_not_count_keeps_its_base(warehouse, nights):
    warehouse.create_table("Orders", "a int, b int")
    nights.profile()
    warehouse.drop_table("Orders")
    warehouse.create_table("orders", "a int")
    assert found(nights.detect(live=True)) == nights.night() == ["orders.b column_missing"]
    assert found(nights.history()) == ["orders.b column_missing"]


@pytest.mark.warehouses("duckdb", "postgres", "bigquery")
def test_fields_of_structs_are_columns(warehouse, nights):
    warehouse.create_table("t", "u struct(a int, b text), v struct(w struct(x int))[], gone struct(y int)")
    nights.profile()
    warehouse.create_table("t", "u struct(a int, c date), v struct(w struct(x text))[]")
    assert nights.night() == [
        "t.gone column_missing",
        "t.u.b column_missing",
        "t.u.c column_added",
        "t.v.w.x type_changed",
    ]


@one_warehouse
def test_structs_inside_maps_and_the_arrays_around_structs_are_graded_too(warehouse, nights):
    warehouse.run(
        "CREATE TABLE t (lost MAP(INT, STRUCT(a INT, b INT)), grown MAP(INT, STRUCT(a INT)), flat STRUCT(a INT)[][])"
    )
    nights.profile()
    warehouse.run(
        "DROP TABLE t",
        "CREATE TABLE t (lost MAP(INT, STRUCT(a INT)), grown MAP(INT, STRUCT(a INT, b INT)), flat STRUCT(a INT)[])",
    )
    assert nights.night() == ["t.flat type_changed", "t.grown type_widened", "t.lost type_changed"]


def test_a_table_that_becomes_a_view_changes_only_its_kind(warehouse, nights):
    source = warehouse.create_table("source", "a bigint")
    table = warehouse.create_table("t", "a bigint not null")
    nights.profile()
    warehouse.drop_table("t")
    kind = "materialized view" if warehouse.name == "postgres" else "view"
    warehouse.run(f"CREATE {kind} {table} AS SELECT a FROM {source}")
    assert [(each.change, each.before, each.after) for each in nights.detect(live=True).changes] == [
        ("kind_changed", "table", kind)
    ]


@pytest.mark.warehouses("duckdb", "postgres", "snowflake")
def test_same_named_tables_in_two_schemas_stay_apart(warehouse, nights):
    first, second = warehouse.new_schema("a"), warehouse.new_schema("b")
    for schema in (first, second):
        warehouse.create_table("t", "a int, b int", schema=schema)
    nights.profile(schemas=[first, second])
    warehouse.create_table("t", "a int", schema=second)
    nights.profile(schemas=second)
    assert [change.table for change in nights.detect().changes] == [f"{second}.{warehouse.stored('t')}"]
    assert nights.detect(tables=f"{first}.t").changes == ()
    with pytest.raises(InputError, match="'t' is ambiguous"):
        nights.detect(tables="t")


def test_a_column_that_had_values_and_is_all_null_was_emptied(warehouse, nights):
    columns = "emptied int, never int, late int, thinned int"
    warehouse.create_table("t", columns, [(1, None, None, 1)])
    warehouse.create_table("truncated", "a int", [(1,)])
    nights.profile(null_rates=True)
    warehouse.create_table("t", columns, [(1, None, 1, 1)])
    nights.profile(null_rates=True)
    warehouse.create_table("t", columns, [(None, None, None, 1), (None, None, None, None)])
    warehouse.create_table("truncated", "a int")
    warehouse.statements.clear()
    assert nights.night(null_rates=True) == ["t.emptied column_emptied", "t.late column_emptied"]
    assert sum("COUNT(*) AS c0" in sql for sql in warehouse.statements) == 2
    assert len(nights.accept().changes) == 2
    assert nights.night(null_rates=True) == []


@one_warehouse
def test_severities_and_fail_on_decide_the_verdict_but_not_the_fingerprint(warehouse, nights):
    warehouse.create_table("t", "a int, b int")
    nights.profile()
    warehouse.create_table("t", "a int, c text")
    nights.profile()
    lenient = {"column_missing": "info", " Column_Added": "WARNING"}
    results = [
        nights.detect(),
        nights.detect(fail_on="never"),
        nights.detect(severities=lenient),
        nights.detect(severities=lenient, fail_on="warning"),
    ]
    assert [result.passed for result in results] == [False, True, True, False]
    nights.profile()
    assert {result.fingerprint for result in results} == {nights.detect().fingerprint}


@one_warehouse
def test_live_reads_the_catalog_and_nothing_is_written(warehouse, nights):
    warehouse.create_table("t", "a int, b int")
    nights.profile()
    warehouse.create_table("t", "a int")
    warehouse.create_table("fresh", "a int")
    warehouse.statements.clear()
    assert found(nights.detect()) == []
    assert found(nights.detect(live="True")) == found(nights.detect(live=True, tables="t")) == ["t.b column_missing"]
    assert found(nights.detect(live=True, tables=f"{warehouse.schema}.*", exclude_tables="t")) == ["fresh table_added"]
    assert not [sql for sql in warehouse.statements if any(word in sql for word in ("INSERT", "CREATE", "UPDATE"))]


@one_warehouse
def test_a_profile_that_is_absent_or_old_is_an_error(warehouse, nights):
    warehouse.create_table("t", "a int")
    warehouse.create_table("u", "a int")
    with pytest.raises(InputError, match="no profile table"):
        nights.detect()
    nights.profile(profile_name="base")
    with pytest.raises(InputError, match=r"no current profile named 'current' \(it has: 'base'\)"):
        nights.detect()
    nights.profile(tables="t")
    assert "no current profile" in nights.detect().warnings[0]
    with pytest.raises(InputError, match="no current profile"):
        nights.detect(tables="u")
    with pytest.raises(InputError, match="no base profile named 'bsae'"):
        nights.detect(base_profile="bsae")
    with pytest.raises(InputError, match="matches no table"):
        nights.detect(tables="sf_*")
    nights.profile()
    warehouse.run(f"UPDATE {nights.table} SET profile_timestamp = now() - INTERVAL 2 DAY WHERE table_name = 'u'")
    with pytest.raises(InputError, match=r"\.u dates from .* older than max_profile_age"):
        nights.detect(max_profile_age=timedelta(days=1))
    assert nights.detect(max_profile_age="86400", exclude_tables="u").tables_checked == 1


@pytest.mark.warehouses("duckdb", "postgres", "snowflake")
def test_hostile_names_stay_text(warehouse, nights):
    name = "it's 100% {{ x }} {table} -- /* \\ <b> é\n;"
    table = name.replace("'", "") if warehouse.name == "snowflake" else name  # fakesnow cannot create it otherwise.
    warehouse.create_table(table, f'id int, "{name}" int', [(1, 1)])
    nights.profile(null_rates=True)
    warehouse.create_table(table, "id int")
    nights.profile(tables=warehouse.relation(table))
    result = nights.detect()
    assert [(change.relation.name, change.column) for change in result.changes] == [(table, name)]
    assert len(result.summary.splitlines()) == 2
    assert "<b>" not in result.to_markdown().partition("\n```")[0], "Only the fenced command has the name as it is."
    assert json.loads(json.dumps(result.to_dict()))["changes"][0]["column"] == name
    assert len(nights.accept(columns=name, fingerprint=result.fingerprint).changes) == 1
    assert nights.night() == []
