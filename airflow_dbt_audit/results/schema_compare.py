"""A comparison of two schemas returns one verdict, and what became of each table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from airflow_dbt_audit.results.base import Cut, Result
from airflow_dbt_audit.results.compare import Waiver
from airflow_dbt_audit.results.table_figures import TableFigures

STATUSES = ("failed", "error", "only_in_a", "only_in_b", "passed")
"""The worst is first."""
FAILING = STATUSES[:3]


@dataclass(frozen=True)
class SchemaSide:
    """It names one of the two schemas."""

    schema: str
    """It is spelled with its database."""
    conn_id: str
    """It is the Airflow connection or dbt target that read it."""
    warehouse: str
    """It is the kind of warehouse, such as ``Postgres``."""


@dataclass(frozen=True, kw_only=True)
class TableComparison(TableFigures):
    """It says what became of one table or view."""

    table: str
    """It is the name in A, or in B if A lacks the table."""
    a_relation: str | None
    b_relation: str | None
    primary_key: tuple[str, ...] = ()
    """Rows were paired by it. It is empty if whole rows were compared."""
    carried_over: bool = False
    """It is true if the table was equal in ``previous_result``, and was not compared again."""
    options_digest: str | None = None
    """It stands for the options and settings of the comparison. Only a run with the same carries the table over."""


def _cut_tables(what: str, cut: Callable[[TableComparison], TableComparison]) -> Cut:
    return Cut(what, lambda result: replace(result, tables=tuple(map(cut, result.tables))))


@dataclass(frozen=True, kw_only=True)
class SchemaCompareResult(Result):
    """``compare_schemas`` returns this. It passes if B has every table of A, and each comparison passed."""

    kind = "schema_compare"
    cuts = (
        _cut_tables("each table's warnings and differing columns", TableComparison.without_columns),
        _cut_tables(
            "each table's relations and detail", partial(replace, a_relation=None, b_relation=None, detail=None)
        ),
        _cut_tables("all but the kinds of each table's waivers and doubts", TableComparison.with_kinds_of_waivers_only),
    )

    a: SchemaSide
    b: SchemaSide
    counts: Mapping[str, int]
    """It counts the tables by status: ``failed``, ``error``, ``only_in_a``, ``only_in_b`` and ``passed``. The first
    three fail the check. An inconclusive comparison has ``failed``."""
    tables: tuple[TableComparison, ...]
    """They are in that order, then by the share and number of rows that differ. A lost column counts as all rows."""
    waivers: tuple[Waiver, ...] = ()
    """These are of the whole check, with the kinds ``excluded_table`` and ``carried_over``. Each table has its own."""

    @property
    def has_findings(self) -> bool:
        return not self.passed or any(table.equal is False for table in self.tables)
