"""Select each side's rows in its own warehouse's SQL, with the user's filter applied."""

import re
from collections.abc import Mapping, Sequence

from sqlglot import exp

from airflow_dbt_audit.compare.planning.column_pairs import ColumnPairs
from airflow_dbt_audit.compare.planning.sides import Side, describe
from airflow_dbt_audit.compare.values.common_type import Typed
from airflow_dbt_audit.core.queries import single_expression
from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.warehouse.client import Warehouse

_WINDOW = re.compile(r"\bOVER\s*\(", re.IGNORECASE)


class SideQuery:
    """This builds the queries that read one side.

    :param warehouse: the connection that runs them. For B it may be A's.
    :param renames: the names under which a filter or key expression sees columns, where these are not their own.
    """

    def __init__(self, side: Side, warehouse: Warehouse, where: str | None, renames: Mapping[str, str]) -> None:
        self.side, self.warehouse, self.dialect = side, warehouse, warehouse.dialect
        self._renames = renames
        self._rows = self._renamed() if renames else side.source
        self._filter = self._user_sql("where", where) if where else None
        if self._filter:
            # The query has no output of ours, whose name some warehouses would let the filter take for a column.
            self._describe(self.select([]), "where", where, f"cannot be applied to {side.label}.")

    def column(self, column: Column) -> Typed:
        """Return one of the side's columns."""
        return Typed(self.dialect.column(self._renames.get(column.name, column.name), "audited"), column.type)

    def expression(self, argument: str, sql: str, complaint: str) -> Typed:
        """Return a user's expression, which must give one value for each of the side's rows."""
        value = self._user_sql(argument, sql)
        probe = self.select([value.copy()])
        # A filter refuses what would drop or multiply rows, such as UNNEST. It also refuses windows, which do neither.
        if not _WINDOW.search(sql):
            probe = probe.where(value.is_(exp.null()))
        return Typed(value, self._describe(probe, argument, sql, complaint).type)

    def select(self, values: Sequence[exp.Expr]) -> exp.Select:
        """Select the values of each row, under the names ``c0``, ``c1``..."""
        named = [exp.Alias(this=value, alias=self.dialect.identifier(f"c{at}")) for at, value in enumerate(values)]
        query = self.dialect.template("SELECT {named} FROM {rows} AS audited", named=named or [1], rows=self._rows)
        return query.where(self._filter.copy(), copy=False) if self._filter else query

    def _renamed(self) -> exp.Expr:
        named = [
            exp.Alias(this=self.dialect.column(name), alias=self.dialect.identifier(self._renames.get(name, name)))
            for name in self.side.columns
        ]
        return self.dialect.template("SELECT {named} FROM {rows} AS unmapped", named=named, rows=self.side.source)

    def _user_sql(self, argument: str, sql: str) -> exp.Expr:
        return self.dialect.verbatim(single_expression(argument, sql, self.dialect.name))

    def _describe(self, query: exp.Select, argument: str, sql: str | None, complaint: str) -> Column:
        quoting = f"{argument} {sql!r} {complaint}"
        return describe(self.side.warehouse, self.dialect.render(query), f"{argument} {complaint}", quoting)[0]


def side_queries(pairs: ColumnPairs, where: str | None, b_warehouse: Warehouse) -> tuple[SideQuery, SideQuery]:
    """Return both sides' queries. In B, mapped columns go by A's names, so that one filter fits both."""
    a, b = pairs.a, pairs.b
    renames = {new: b.rules.fold(old) if a.rules.spell(old) == old else old for new, old in pairs.mapped.items()}
    taken = {name.lower() for name in renames.values()}
    displaced = [name for name in b.columns if name not in renames and name.lower() in taken]
    renames |= {name: f"displaced_by_column_map_{number}" for number, name in enumerate(displaced)}
    return SideQuery(a, a.warehouse, where, {}), SideQuery(b, b_warehouse, where, renames)
