"""Column lineage through a small project."""

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.sql_analysis.column_graph import ColumnGraph, ColumnUse, GraphModel
from airflow_dbt_audit.warehouses.duckdb.dialect import DuckDBDialect

PAYMENTS, STAGED, TOTALS, SCORED = (Relation("db", "main", name) for name in ("payments", "staged", "totals", "scored"))


def model(relation, sql, *parents):
    return GraphModel(relation, sql, parents, "db")


def test_a_column_is_followed_downstream_through_expressions_and_stars_and_never_past_unknown_sql():
    models = [
        staged := model(STAGED, "select id, cents / 100 as amount from main.payments", PAYMENTS),
        totals := model(TOTALS, "select * from main.staged", STAGED),
        model(Relation("db", "main", "ids"), "select id from main.totals", TOTALS),
        scored := model(SCORED, None, TOTALS),
        report := model(Relation("db", "main", "report"), "select id from main.scored", SCORED),
    ]
    assert ColumnGraph(DuckDBDialect(), models).downstream([(PAYMENTS, "cents")]) == {
        staged: {(PAYMENTS, "cents"): ColumnUse("needed", frozenset({"amount"}))},
        totals: {(STAGED, "amount"): ColumnUse("unneeded", frozenset({"amount"}))},
        scored: {(TOTALS, "amount"): ColumnUse("unknown")},
        report: {(SCORED, None): ColumnUse("unknown")},
    }
