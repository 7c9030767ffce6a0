"""The SQL with which a warehouse creates and writes our own tables."""

import json
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, ClassVar

from sqlglot import exp

from airflow_dbt_audit.core.arguments import as_utc
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import MOMENTS, ColumnType, Kind
from airflow_dbt_audit.warehouse.dialect.builder import SqlBuilder

#: Stored column names with their types.
Definitions = Mapping[str, Kind | ColumnType]


class StorageSql:
    """How one warehouse creates and writes our own tables.

    Rows travel as one JSON text per statement, which engines read many times faster than a list of literals.
    """

    #: The longest statement to send.
    max_statement_bytes: ClassVar[int] = 8_000_000
    #: Whether a whole transaction has to fit in one statement.
    transaction_is_one_statement: ClassVar[bool] = False
    #: Whether the hook's ``exclusive`` keeps other writers out.
    has_locks: ClassVar[bool] = True
    #: Words in the error of a transaction that lost to another, and may be run again.
    conflict_message: ClassVar[str | None] = None
    #: A row for each item of the JSON array ``rows``, and the text of such a row's cell at a ``place``.
    unpack_rows: ClassVar[str]
    unpack_cell: ClassVar[str]

    def __init__(self, builder: SqlBuilder) -> None:
        self.builder = builder

    def create_schema(self, database: str, schema: str) -> str:
        """Create a schema unless it exists."""
        name = exp.Table(db=self.builder.identifier(schema), catalog=self.builder.identifier(database))
        return self.builder.render(exp.Create(kind="SCHEMA", this=name, exists=True))

    def create_table(self, relation: Relation, columns: Definitions) -> str:
        """Create a table unless it exists."""
        schema = exp.Schema(this=self.builder.table(relation), expressions=self._definitions(columns))
        return self.builder.render(exp.Create(kind="TABLE", this=schema, exists=True))

    def create_staging_table(self, relation: Relation, columns: Definitions) -> str:
        """Create a table for rows that are too many for one transaction's text."""
        return self.create_table(relation, columns)

    def add_columns(self, relation: Relation, columns: Definitions) -> list[str]:
        """Add those of the columns that a table lacks."""
        return [self._alter(relation, [definition]) for definition in self._definitions(columns)]

    def _alter(self, relation: Relation, definitions: list[exp.ColumnDef]) -> str:
        for definition in definitions:
            definition.set("exists", True)
        return self.builder.render(exp.Alter(kind="TABLE", this=self.builder.table(relation), actions=definitions))

    def _definitions(self, columns: Definitions) -> list[exp.ColumnDef]:
        return [
            exp.ColumnDef(this=self.builder.identifier(name), kind=self.builder.cast(exp.null(), kind).args["to"])
            for name, kind in columns.items()
        ]

    def insert(self, relation: Relation, columns: Sequence[str], query: exp.Expr) -> str:
        """Insert a query's rows."""
        target = exp.Schema(this=self.builder.table(relation), expressions=list(map(self.builder.identifier, columns)))
        return self.builder.render(exp.Insert(this=target, expression=query))

    def select_rows(self, kinds: Sequence[Kind], rows: Sequence[Sequence[Any]]) -> exp.Expr:
        """A query that returns the rows. A value that all of them share is sent once."""
        cells: list[exp.Expr] = []
        varying: list[Sequence[Any]] = []
        for number, (kind, values) in enumerate(zip(kinds, zip(*rows, strict=True), strict=True)):
            if kind in MOMENTS:
                texts = {moment: _time_text(moment, kind) for moment in set(values)}
                values = tuple(map(texts.__getitem__, values))
            if values.count(values[0]) == len(values):
                cell = self.builder.literal(values[0])
            else:
                cell = self._cell(len(varying))
                varying.append(values)
            cells.append(exp.alias_(self._from_text(cell, kind), f"c{number}"))
        packed = list(zip(*varying, strict=True)) if varying else [(0,)] * len(rows)
        text = json.dumps(packed, ensure_ascii=False, separators=(",", ":"), default=str)
        return self.builder.template(self.unpack_rows, cells=cells, rows=text)

    def moment(self, value: date, kind: Kind) -> exp.Expr:
        """A constant for a column of dates, instants or zoneless times, which hold UTC."""
        return self._from_text(self.builder.literal(_time_text(value, kind)), kind)

    def _from_text(self, text: exp.Expr, kind: Kind) -> exp.Expr:
        """A cell or constant as a value of its column's kind."""
        return self.builder.cast(text, kind)

    def _cell(self, place: int) -> exp.Expr:
        return self.builder.template(self.unpack_cell.format(place=place))


def _time_text(moment: date | None, kind: Kind) -> str | None:
    if moment is None:
        return None
    utc = as_utc(moment)
    if kind is Kind.DATE:
        return utc.date().isoformat()
    return (utc if kind is Kind.TIMESTAMPTZ else utc.replace(tzinfo=None)).isoformat(sep=" ")
