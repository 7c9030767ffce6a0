"""A comparison honours the settings in the dbt project."""

import json

import pytest

from airflow_dbt_audit.compare import compare
from airflow_dbt_audit.errors import AuditError
from tests.support.manifests import manifest_of, moved_to

on_duckdb = pytest.mark.warehouses("duckdb")

PROJECT = {
    "models/orders.sql": "{{ config(unique_key='id') }} select 1 as id",
    "models/schema.yml": """
version: 2
models:
  - name: orders
    config: {meta: {audit: {compare: {exclude_columns: [batch, absent], tolerance: {amount: 1, absent: 1}}}}}
    columns: [{name: email, meta: {audit: {mask: true}}}]
""",
}
COLUMNS = "id int, amount int, batch int, email text, phone text"


@pytest.fixture
def run(warehouse, tmp_path):
    """`run(settings, **arguments)` compares legacy with the model, whose `compare` settings may be replaced."""
    warehouse.create_table("legacy", COLUMNS, [(1, 10, 1, "ann@secret", "p-111"), (2, 5, 1, "bob@secret", "p-222")])
    warehouse.create_table("orders", COLUMNS, [(1, 11, 2, "ann@secret", "p-111"), (2, 5, 2, "bo@secret", "p-223")])
    path = moved_to(warehouse, manifest_of(PROJECT, compiled=False), tmp_path / "manifest.json")

    def run_with(settings=None, config=None, **arguments):
        content = json.loads(path.read_text())
        model = content["nodes"]["model.shop.orders"]["config"]
        model.update(config or {})
        if settings is not None:
            model["meta"]["audit"]["compare"] = settings
        path.write_text(json.dumps(content))
        sides = {"a_relation": f"{warehouse.schema}.legacy", "b_relation": "ref('orders')"}
        return compare(warehouse.hook, **{**sides, "manifest": path, **arguments})

    return run_with


def differing(result):
    return {column.column_name.lower() for column in result.columns if column.has_difference}


def waived(result):
    return {(waiver.kind, (waiver.column_name or "").lower()) for waiver in result.waivers}


def test_settings_apply_and_show_among_the_waivers_and_the_mask_holds(run, warehouse):
    details = f"{warehouse.schema}.details"
    result = run(details_table=details)
    assert differing(result) == {"email", "phone"}
    assert waived(result) == {("tolerance", "amount"), ("excluded_column", "batch")} | {
        (kind, "absent") for kind in ("tolerance", "excluded_column")
    }
    assert "absent (no such column) left out" in result.summary
    shown = (result.to_dict(), result.to_html(), result.to_markdown(), warehouse.rows(f"SELECT * FROM {details}"))
    assert all("p-22" in str(each) and "secret" not in str(each) for each in shown)


def test_a_filter_or_key_on_a_column_that_the_model_lacks_is_passed_over(run):
    lacking = run({"where": "absent > 0", "primary_key": "absent", "event_time": "absent", "columns": ["absent"]})
    assert (lacking.primary_key_source, waived(lacking), lacking.rows.modified) == ("unique_key", set(), 2)
    having = run({"where": "id = 1", "primary_key": "id + 0"})
    assert (having.primary_key, waived(having), having.rows.modified) == (("id + 0",), {("filter", "")}, 1)


@on_duckdb
def test_an_argument_wins_but_masks_add_up(run):
    result = run(exclude_columns=[], tolerance={"amount": 0}, mask_columns=["phone"])
    assert differing(result) == {"amount", "batch", "email", "phone"}
    assert "secret" not in result.to_html()
    assert "p-22" not in result.to_html()


@on_duckdb
@pytest.mark.parametrize(
    "arguments",
    [
        {"depth": "counts"},
        {"exclude_columns": ["amount"]},
        {"columns": ["email"]},
        {"primary_key": ["id", "amount"]},
        {"config": {"unique_key": None}},
    ],
)
def test_a_tolerance_that_cannot_apply_is_passed_over(run, arguments):
    assert not run(**arguments).tolerance


@on_duckdb
def test_a_column_that_is_asked_for_is_compared_and_a_key_may_be_a_list_in_one_text(run):
    assert differing(run(columns=["batch"])) == {"batch"}
    assert run({"primary_key": "id, amount"}).primary_key == ("id", "amount")


@on_duckdb
def test_a_conversion_or_path_is_taken_where_it_fits(run):
    rules = {"*": ["trim"], "amount": ["trim"], "absent": ["trim"]}
    result = run({"normalize": rules, "timezones": {"batch": "UTC"}, "exclude_paths": ["absent.key"]})
    assert waived(result) == {("normalization", ""), ("normalization", "absent")}


@on_duckdb
def test_expected_columns_that_the_model_lacks_expect_nothing(run):
    assert run({"expect": {"columns": ["amount", "batch", "email", "phone", "absent"]}}).passed
    assert not run({"expect": {"columns": ["absent"], "where": "id > 0"}}).passed
    assert not run({"expect": {"where": "absent > 0"}}).passed
    assert not run({"expect": {"columns": []}}).passed


@on_duckdb
def test_a_mask_on_a_documented_column_that_is_not_there_is_refused(run, tmp_path):
    path = tmp_path / "manifest.json"
    path.write_text(path.read_text().replace('"email"', '"mail_address"'))
    with pytest.raises(AuditError, match=r"model orders masks the column 'mail_address'.* Nearest: email"):
        run()


@on_duckdb
def test_masks_hold_for_queries_errors_and_slips_of_the_fingers(run):
    queries = {"a_relation": None, "b_relation": None, "a_query": "FROM legacy", "b_query": "FROM orders"}
    assert "secret" not in run(**queries).to_html()
    assert "p-22" not in run({"mask_columns": ["phnoe"]}).to_html()
    with pytest.raises(AuditError, match="withheld") as error:
        run(where="email::int > 0")
    assert "secret" not in str(error.value)
