"""Two whole schemas are compared, table by table."""

import json

import pytest

from airflow_dbt_audit.cli import main
from airflow_dbt_audit.compare import compare_schemas
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.hooks import get_audit_hook
from airflow_dbt_audit.reports import render
from airflow_dbt_audit.results.kinds import as_result
from airflow_dbt_audit.schema_compare.plan import plan_schema_comparison
from tests.support.manifests import manifest_of

SHOP = """
CREATE SCHEMA old; CREATE SCHEMA new;
CREATE TABLE old.same (id INT PRIMARY KEY, loaded_at INT); INSERT INTO old.same VALUES (1, 1);
CREATE TABLE new."SAME" AS FROM old.same;
CREATE TABLE old.few AS SELECT range AS id, 1 AS amount FROM range(10);
CREATE TABLE new.few AS SELECT id, amount + (id = 3)::INT AS amount FROM old.few;
CREATE TABLE old.most (id INT PRIMARY KEY, loaded_at INT); INSERT INTO old.most VALUES (1, 1), (2, 1);
CREATE TABLE new.most AS SELECT id, 2 AS loaded_at FROM old.most;
CREATE TABLE old.broken AS SELECT 1 AS id; CREATE VIEW new.broken AS SELECT error('out of order')::INT AS id;
CREATE TABLE old."lost [1]*" (id INT); CREATE TABLE new.fresh (id INT)
"""
SCHEMAS = {"a_schema": "old", "b_schema": "new"}


@pytest.fixture
def shop(duckdb_warehouse):
    duckdb_warehouse.run(SHOP)
    return duckdb_warehouse


def statuses(result):
    return [(table.table, table.status) for table in result.tables]


def test_tables_are_paired_and_keyed_by_their_constraints(warehouse):
    old, new = warehouse.new_schema(), warehouse.new_schema()
    key = ", PRIMARY KEY (id, part)" + (" NOT ENFORCED" if warehouse.name == "bigquery" else "")
    warehouse.create_table("orders", f"id int, part int, amount int{key}", [(1, 1, 5), (1, 2, 5)], schema=old)
    warehouse.create_table(
        warehouse.quote("Orders"), "id int, part int, amount int", [(1, 1, 5), (1, 2, 6)], schema=new
    )
    [table] = compare_schemas(warehouse.hook, a_schema=old, b_schema=f"{warehouse.database}.{new}").tables
    assert (table.status, table.rows.identical) == ("failed", 1)
    assert [name.lower() for name in table.primary_key] == ["id", "part"]


def test_every_table_is_listed_worst_first_and_a_broken_one_hides_no_other(shop):
    result = compare_schemas(shop.hook, **SCHEMAS)
    assert statuses(result) == [
        *(("most", "failed"), ("few", "failed"), ("broken", "error")),
        *(("lost [1]*", "only_in_a"), ("fresh", "only_in_b"), ("same", "passed")),
    ]
    assert (result.tables[0].differing_columns, result.tables[1].primary_key) == (("loaded_at",), ())
    assert as_result(json.loads(json.dumps(result.to_dict()))) == result


@pytest.mark.parametrize(("tables", "passed"), [(["same", "FRESH"], True), (["s*", "lost [1]*"], False)])
def test_only_a_table_that_b_lacks_fails(shop, tables, passed):
    assert compare_schemas(shop.hook, **SCHEMAS, tables=tables).passed is passed


def test_every_format_names_both_sides_and_every_waiver(shop):
    options = {"*": {"exclude_columns": "LOADED_AT"}, "few": {"primary_key": "id", "tolerance": {"amount": 1}}}
    result = compare_schemas(shop.hook, **SCHEMAS, exclude_tables=["lost*", "broken", "tmp_*"], table_options=options)
    assert result.summary.startswith("Schema comparison passed, with waivers")
    for text in (result.summary, *(render(result, each) for each in ("text", "markdown", "html"))):
        wanted = ("warehouse.old", "warehouse.new", "2 tables left out: broken, lost", "loaded_at", "amount")
        assert all(each in text.replace("\\", "") for each in wanted)


def test_a_patterns_masks_reach_every_table_and_add_up(shop):
    options = {"*": {"mask_columns": "amount", "normalize": {"*": ["trim"]}}, "most": {"mask_columns": ["loaded_at"]}}
    given = {**SCHEMAS, "tables": ["few", "most"], "table_options": options}
    planned = plan_schema_comparison(shop.hook, **given)["comparisons"]
    assert [each["mask_columns"] for each in planned] == [["amount"], ["amount", "loaded_at"]]
    assert compare_schemas(shop.hook, **given).counts["failed"] == 2


def test_an_inconclusive_table_fails(shop):
    [table] = compare_schemas(shop.hook, **SCHEMAS, tables="same", table_options={"*": {"where": "id < 0"}}).tables
    assert (table.status, table.equal) == ("failed", None)


def test_a_key_that_is_left_out_pairs_no_rows(shop):
    shop.run('UPDATE new."SAME" SET id = 7')
    assert compare_schemas(
        shop.hook, **SCHEMAS, tables="same", table_options={"same": {"exclude_columns": "id"}}
    ).passed


@pytest.mark.slow
def test_the_manifest_gives_a_key(shop):
    files = {
        "models/few.sql": "select 1",
        "models/schema.yml": "models: [{name: few, columns: [{name: id, data_tests: [unique]}]}]",
    }
    manifest = manifest_of(files, compiled=False, schema="new")
    assert compare_schemas(shop.hook, **SCHEMAS, tables="few", manifest=manifest).tables[0].rows.modified == 1


def test_a_rerun_compares_only_what_did_not_pass(shop, tmp_path, capsys):
    path = str(tmp_path / "first.json")
    command = ["compare-schemas", "--conn-id", shop.conn_id, "--a-schema=old", "--b-schema=new", "--tables=same,few"]
    assert main([*command, "--report-path", path]) == 1
    shop.run("UPDATE new.few SET amount = 1")
    shop.statements.clear()
    assert main([*command, "--previous-result", path]) == 0
    assert "1 table taken from an earlier result" in capsys.readouterr().out
    assert not [sql for sql in shop.statements if '"SAME"' in sql]
    with pytest.raises(InputError, match="says nothing of these two"):
        compare_schemas(shop.hook, a_schema="new", b_schema="old", previous_result=path)


def carried_over(result):
    return [table.table for table in result.tables if table.carried_over]


@pytest.mark.parametrize(
    "lenient",
    [{"tolerance": {"amount": 1}}, {"exclude_columns": "amount"}, {"where": "id <> 3"}, {"depth": "counts"}],
    ids=str,
)
def test_a_table_whose_options_changed_is_compared_again(shop, lenient):
    given, key = {**SCHEMAS, "tables": ["same", "few"]}, {"primary_key": "id"}
    first = compare_schemas(shop.hook, **given, table_options={"few": key | lenient})
    second = compare_schemas(shop.hook, **given, table_options={"few": key}, previous_result=first.to_dict())
    assert first.passed
    assert (statuses(second), carried_over(second)) == ([("few", "failed"), ("same", "passed")], ["same"])


def test_a_table_is_carried_over_again_and_again_whatever_only_says_how_it_is_read(shop):
    result = None
    for rows in (10, 20, 30):
        options = {"few": {"exclude_columns": "amount", "max_transfer_rows": rows}}
        result = compare_schemas(shop.hook, **SCHEMAS, tables="few", table_options=options, previous_result=result)
    assert carried_over(result) == ["few"]


def test_a_table_whose_options_are_not_known_is_compared_again(shop):
    given = {**SCHEMAS, "tables": "same"}
    older = compare_schemas(shop.hook, **given).to_dict()
    del older["tables"][0]["options_digest"]
    assert not carried_over(compare_schemas(shop.hook, **given, previous_result=older))

    given["table_options"] = {"same": {"where": "loaded_at = 1", "mask_columns": "loaded_at"}}
    masked = compare_schemas(shop.hook, **given)
    assert masked.tables[0].options_digest is None
    assert not carried_over(compare_schemas(shop.hook, **given, previous_result=masked))


@pytest.mark.slow
def test_a_table_whose_settings_changed_is_compared_again(shop):
    model = "{{ config(meta={'audit': {'compare': {'exclude_columns': ['amount']}}}) }} select 1"
    manifest = manifest_of({"models/few.sql": model}, compiled=False, schema="new")
    given = {**SCHEMAS, "tables": "few"}
    given["previous_result"] = compare_schemas(shop.hook, **given, manifest=manifest)
    assert carried_over(compare_schemas(shop.hook, **given, manifest=manifest)) == ["few"]
    assert statuses(compare_schemas(shop.hook, **given)) == [("few", "failed")]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"b_schema": "OLD"}, "same schema"),
        ({"b_schema": "neu"}, "no such schema. Nearest: new"),
        ({"b_schema": "n*"}, "one schema"),
        ({"a_schema": "main"}, "No table of warehouse.main"),
        ({"tables": ["sane"]}, "Nearest: same"),
        ({"tables": []}, "empty list"),
        ({"exclude_tables": "*"}, "nothing would be checked"),
        ({"table_options": {"*": {"mask_columns": "amont"}}}, "no such table has it. Nearest: amount"),
        ({"table_options": {"few": {"primary_keys": "id"}}}, "Nearest: primary_key"),
        ({"previous_result": "absent.json"}, "no JSON file"),
    ],
)
def test_what_would_check_less_than_was_meant_is_refused(shop, given, message):
    with pytest.raises(InputError, match=message):
        compare_schemas(shop.hook, **SCHEMAS | given)


def test_one_schema_through_two_connections_is_refused(shop):
    with pytest.raises(InputError, match="same schema"):
        compare_schemas(shop.hook, a_schema="old", b_schema="old", b_hook=get_audit_hook(shop.add_connection()))


def test_names_that_differ_only_in_case_are_not_guessed(postgres_warehouse):
    old, new = postgres_warehouse.new_schema(), postgres_warehouse.new_schema()
    for schema, names in ((old, ("t", "T", "Ab", "aB")), (new, ("t", "AB"))):
        postgres_warehouse.run(*(f'CREATE TABLE {schema}."{name}" (id INT)' for name in names))
    found = dict(statuses(compare_schemas(postgres_warehouse.hook, a_schema=old, b_schema=new)))
    assert found == {"t": "passed", "T": "only_in_a", "Ab": "error", "aB": "error", "AB": "only_in_b"}


def test_across_warehouses_only_the_types_that_matter_are_listed(postgres_warehouse, warehouse):
    columns = "id int, note text, paid boolean, day date, sent timestamp, rate double, body json, price decimal(12, {})"
    row = (1, "a", True, "2026-01-31", "2026-01-31 02:00:00", 0.5, {"a": 1}, "1.5")
    postgres_warehouse.create_table("orders", columns.format(4), [row])
    warehouse.create_table("orders", columns.format(1), [row], schema=(new := warehouse.new_schema()))
    sides = {"a_schema": postgres_warehouse.schema, "b_schema": new, "b_hook": warehouse.hook}
    [table] = compare_schemas(postgres_warehouse.hook, **sides).tables
    assert table.status == "passed"
    assert [each.partition(" (")[0] for each in table.warnings if "Types" in each] == [
        "Types differ in 1 column: price"
    ]
