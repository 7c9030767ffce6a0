"""Column lineage through a small project, downstream and upstream."""

import pytest

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.sql_analysis.column_graph import ColumnGraph, ColumnUse, GraphModel
from airflow_dbt_audit.sql_analysis.known_tables import KnownTable
from airflow_dbt_audit.warehouses.duckdb.dialect import DuckDBDialect

PAYMENTS, RATES, STAGED, TOTALS, SCORED, UNLISTED = (
    Relation("db", "main", name) for name in ("payments", "rates", "staged", "totals", "scored", "unlisted")
)
TABLES = [KnownTable(PAYMENTS, ["id", "cents", "currency", "state"]), KnownTable(RATES, ["currency", "rate"])]
TABLES += [KnownTable(UNLISTED)]


def model(relation, sql, *parents):
    return GraphModel(relation, sql, parents, "db")


def upstream(sql, column):
    found = ColumnGraph(DuckDBDialect(), [], TABLES).upstream(model(STAGED, sql), column)
    values, rows = (sorted(f"{table.name}.{name}" for table, name in each) for each in (found.values, found.rows))
    return values, rows, found.certain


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


def test_upstream_tells_what_gives_the_values_from_what_decides_the_rows():
    sql = """
        with paid as (select * from main.payments where state = 'paid')
        select p.id, p.cents * r.rate as "Amount", 1 as one from paid p join main.rates r on p.currency = r.currency
    """
    rows = ["payments.currency", "payments.state", "rates.currency"]
    assert upstream(sql, "Amount") == (["payments.cents", "rates.rate"], rows, True)
    assert upstream(sql, "one") == ([], rows, True)


@pytest.mark.parametrize(
    "sql",
    [
        None,
        "select cents as amount from main.payments where ((",
        "select cents from main.payments",
        "select fee as amount from main.payments",
        "select fee as amount from main.unlisted",
        "select fee as amount from main.never_given",
        "select cents + fee as amount from main.payments, main.never_given",
    ],
)
def test_upstream_says_where_it_cannot_tell(sql):
    assert upstream(sql, "amount")[2] is False
