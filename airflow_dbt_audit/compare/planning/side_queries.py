"""Each side's rows in its own warehouse's SQL, with the user's filter applied."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp

from airflow_dbt_audit.compare.planning.column_pairs import Schema
from airflow_dbt_audit.compare.planning.sides import Side, describe
from airflow_dbt_audit.core.queries import single_expression
from airflow_dbt_audit.core.tables import Column
from airflow_dbt_audit.core.types import ColumnType

_WINDOW = re.compile(r"\bOVER\s*\(", re.IGNORECASE)


class Typed(NamedTuple):
    """A value in SQL, with its type."""

    value: exp.Expr
    type: ColumnType


class Source:
    """One side's rows.

    :param renames: the names under which a filter or key expression sees columns, where these are not their own.
    """

    def __init__(self, side: Side, where: str | None, renames: Mapping[str, str]) -> None:
        self.side, self.warehouse, self._dialect = side, side.warehouse, side.warehouse.dialect
        self._renames = renames
        self._rows = self._renamed() if renames else side.source
        self._filter = self._user_sql("where", where) if where else None
        if self._filter:
            # With no output of ours, whose name some warehouses would let the filter take for a column.
            complaint = f"cannot be applied to {side.label}."
            self._describe(self.select([]), f"where {complaint}", f"where {where!r} {complaint}")

    def column(self, column: Column) -> Typed:
        """One of the side's columns."""
        return Typed(self._dialect.column(self._renames.get(column.name, column.name), "audited"), column.type)

    def expression(self, argument: str, sql: str, complaint: str, quoting: str) -> Typed:
        """A user's expression that gives one value for each of the side's rows."""
        value = self._user_sql(argument, sql)
        probe = self.select([value.copy()])
        # A filter refuses what would drop or multiply rows, such as UNNEST. It also refuses windows, which do neither.
        if not _WINDOW.search(sql):
            probe = probe.where(value.is_(exp.null()))
        return Typed(value, self._describe(probe, complaint, quoting).type)

    def select(self, values: Sequence[exp.Expr]) -> exp.Select:
        """The values of each row, under the names ``c0``, ``c1``..."""
        named = [exp.Alias(this=value, alias=self._dialect.identifier(f"c{at}")) for at, value in enumerate(values)]
        query = self._dialect.template("SELECT {named} FROM {rows} AS audited", named=named or [1], rows=self._rows)
        return query.where(self._filter.copy(), copy=False) if self._filter else query

    def _renamed(self) -> exp.Expr:
        named = [
            exp.Alias(this=self._dialect.column(name), alias=self._dialect.identifier(self._renames.get(name, name)))
            for name in self.side.columns
        ]
        return self._dialect.template("SELECT {named} FROM {rows} AS unmapped", named=named, rows=self.side.source)

    def _user_sql(self, argument: str, sql: str) -> exp.Expr:
        return self._dialect.verbatim(single_expression(argument, sql, self._dialect.name))

    def _describe(self, query: exp.Select, complaint: str, quoting: str) -> Column:
        return describe(self.warehouse, self._dialect.render(query), complaint, quoting)[0]


def sources(schema: Schema, where: str | None) -> tuple[Source, Source]:
    """Both sides' rows. In B, mapped columns go by A's names, so that one filter fits both."""
    a_rules, b_rules = (side.warehouse.dialect.names for side in schema.sides)
    renames = {new: b_rules.fold(old) if a_rules.spell(old) == old else old for new, old in schema.mapped.items()}
    taken = {name.lower() for name in renames.values()}
    displaced = [name for name in schema.b.columns if name not in renames and name.lower() in taken]
    renames |= {name: f"displaced_by_column_map_{place}" for place, name in enumerate(displaced)}
    return Source(schema.a, where, {}), Source(schema.b, where, renames)
