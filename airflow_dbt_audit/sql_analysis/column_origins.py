"""Tell where each column of a SELECT comes from, and which columns decide its rows."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from airflow_dbt_audit.core.tables import Namespace, Relation
from airflow_dbt_audit.sql_analysis.known_tables import KnownTable
from airflow_dbt_audit.sql_analysis.parsing import NotUnderstoodError
from airflow_dbt_audit.sql_analysis.rows import NOTHING, Origins, doubted
from airflow_dbt_audit.sql_analysis.statements import StatementReader
from airflow_dbt_audit.warehouse.dialect.base import Dialect


class QueryOrigins(NamedTuple):
    """This is the lineage of one SELECT, as far as it leads to the known tables."""

    #: The values of each output column, in order, are computed from these.
    columns: Mapping[str, Origins]
    #: These may reach an output column whose name only the warehouse knows, as after a PIVOT.
    unnamed: Origins
    #: This is true if the query has no other columns than those named.
    is_complete: bool
    #: These decide which rows there are, as in a filter, a join or a grouping.
    rows: Origins
    tables: frozenset[Relation]


def query_origins(sql: str, dialect: Dialect, tables: Iterable[KnownTable]) -> QueryOrigins:
    """Trace a SELECT that names the known tables in full. Raise ``NotUnderstoodError`` if it is beyond us."""
    # As in a view, a column that is only selected does not decide the rows.
    view = KnownTable(Relation("", "", ""), definition=sql, namespace=Namespace(None))
    found = StatementReader(dialect, tables).view(view)
    if not found.understood:
        raise NotUnderstoodError
    by_key = found.output.by_key
    return QueryOrigins(
        {key: origins for key, origins in by_key.items() if key},
        doubted(by_key.get(None, NOTHING)),
        not found.output.partial and None not in by_key,
        doubted(found.star).union(found.named),
        frozenset(relation for relation, _ in found.tables),
    )
