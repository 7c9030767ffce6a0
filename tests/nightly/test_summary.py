"""The summary of the audit around a dbt build."""

from airflow_dbt_audit.history import store_result
from airflow_dbt_audit.nightly.summary import sum_up
from airflow_dbt_audit.results.nightly import NightlyCheck


def test_a_value_that_drift_quotes_is_not_stored(duckdb_warehouse):
    detail = "Schema drift: raw.orders.status has gained the value 'held'."
    result = sum_up([NightlyCheck(check="drift", status="findings", detail=detail)])
    store_result(duckdb_warehouse.hook, result, results_table="results")
    stored = str(duckdb_warehouse.rows("SELECT * FROM results"))
    assert "raw.orders.status" in stored
    assert "held" not in stored
