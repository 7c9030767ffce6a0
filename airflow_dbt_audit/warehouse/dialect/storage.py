"""Build the SQL that creates and writes our own tables."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import Any, ClassVar, NamedTuple

from sqlglot import exp

from airflow_dbt_audit.core.arguments import as_utc
from airflow_dbt_audit.core.batches import batches
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import MOMENTS, ColumnType, Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouse.dialect.builder import DialectPart

#: These are stored column names with their types.
Definitions = Mapping[str, Kind | ColumnType]

_BATCH_ROWS = 20_000


class NewRows(NamedTuple):
    """These rows of Python values are to be inserted into one of our tables."""

    relation: Relation
    #: Messages call the table by this name.
    label: str
    columns: Mapping[str, Kind]
    rows: Sequence[Sequence[Any]]


class StorageSql(DialectPart):
    """This part creates and writes our own tables.

    Rows travel as one JSON text per statement, which engines read many times faster than a list of literals.
    """

    max_statement_bytes: ClassVar[int] = 8_000_000
    #: This query selects ``{cells}`` from a row for each item of the JSON array ``{rows}``.
    unpack_rows: ClassVar[str]
    #: This expression gives the text of such a row's cell at a ``{position}``, which counts from 0.
    unpack_cell: ClassVar[str]

    def create_schema(self, database: str, schema: str) -> str:
        """Create a schema unless it exists."""
        name = exp.Table(db=self.builder.identifier(schema), catalog=self.builder.identifier(database))
        return self.builder.render(exp.Create(kind="SCHEMA", this=name, exists=True))

    def create_table(self, relation: Relation, columns: Definitions) -> str:
        """Create a table unless it exists."""
        schema = exp.Schema(this=self.builder.table(relation), expressions=self._definitions(columns))
        return self.builder.render(exp.Create(kind="TABLE", this=schema, exists=True))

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

    def statements(self, steps: Iterable[str | NewRows]) -> Iterator[str]:
        """Yield a write's statements, with new rows split among as many as the limit on their length demands."""
        for step in steps:
            yield from [step] if isinstance(step, str) else self._inserts(step, _BATCH_ROWS)

    def _inserts(self, new: NewRows, batch_rows: int) -> Iterator[str]:
        for rows in batches(new.rows, batch_rows):
            sql = self.insert(new.relation, list(new.columns), self.select_rows(list(new.columns.values()), rows))
            pieces = len(sql.encode()) // self.max_statement_bytes + 1
            if pieces == 1:
                yield sql
            elif len(rows) > 1:
                yield from self._inserts(new._replace(rows=rows), math.ceil(len(rows) / pieces))
            else:
                raise InputError(
                    f"One row for {new.label} is larger than the {self.max_statement_bytes:,} bytes that a statement "
                    "may have. Nothing was stored."
                )

    def insert(self, relation: Relation, columns: Sequence[str], query: exp.Expr) -> str:
        """Insert a query's rows."""
        target = exp.Schema(this=self.builder.table(relation), expressions=list(map(self.builder.identifier, columns)))
        return self.builder.render(exp.Insert(this=target, expression=query))

    def select_rows(self, kinds: Sequence[Kind], rows: Sequence[Sequence[Any]]) -> exp.Expr:
        """Build a query that returns the rows. A value that all of them share is sent once."""
        cells: list[exp.Expr] = []
        varying: list[Sequence[Any]] = []
        for number, (kind, values) in enumerate(zip(kinds, zip(*rows, strict=True), strict=True)):
            if kind in MOMENTS:
                texts = {moment: _time_text(moment, kind) for moment in set(values)}
                values = tuple(map(texts.__getitem__, values))
            if values.count(values[0]) == len(values):
                cell = self.builder.literal(values[0])
            else:
                cell = self.builder.template(self.unpack_cell.format(position=len(varying)))
                varying.append(values)
            cells.append(exp.alias_(self._from_text(cell, kind), f"c{number}"))
        packed = list(zip(*varying, strict=True)) if varying else [(0,)] * len(rows)
        text = json.dumps(packed, ensure_ascii=False, separators=(",", ":"), default=str)
        return self.builder.template(self.unpack_rows, cells=cells, rows=text)

    def moment(self, value: date, kind: Kind) -> exp.Expr:
        """Build a constant for a column of dates, instants or zoneless times, which hold UTC."""
        return self._from_text(self.builder.literal(_time_text(value, kind)), kind)

    def _from_text(self, text: exp.Expr, kind: Kind) -> exp.Expr:
        """Read a cell or constant as a value of its column's kind."""
        return self.builder.cast(text, kind)


def _time_text(moment: date | None, kind: Kind) -> str | None:
    if moment is None:
        return None
    utc = as_utc(moment)
    if kind is Kind.DATE:
        return utc.date().isoformat()
    return (utc if kind is Kind.TIMESTAMPTZ else utc.replace(tzinfo=None)).isoformat(sep=" ")
