"""Write the details table, which has a row for each key and column, in the user's warehouse."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime

from sqlglot import exp

from airflow_dbt_audit.compare.masking.columns import shown_sql
from airflow_dbt_audit.compare.methods.aligned import AlignedSides, AlignedValue, B, own_column
from airflow_dbt_audit.compare.methods.paired_rows import REPEATS, STATUS_CODES, PairedRows, Status
from airflow_dbt_audit.compare.planning.plan import Field, Plan
from airflow_dbt_audit.compare.values.common_type import Typed
from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.results.compare import DetailsLocation
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.stored_table import StoredTable, TableDefinition
from airflow_dbt_audit.warehouse.writes import Insert, Step, write

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
#: Across connections, the rows pass through the worker's memory.
MAX_COPIED_ROWS = 1_000_000
_FLAGS = {
    "perfect_match": "status IN ({identical}, {modified}) AND NOT differs",
    "null_in_a": "status <> {added} AND a_is_null",
    "null_in_b": "status <> {removed} AND b_is_null",
    "missing_from_a": "status = {added}",
    "missing_from_b": "status = {removed}",
    "conflicting_values": "status = {modified} AND differs",
}
_COLUMNS: dict[str, Kind | ColumnType] = {
    "comparison_id": Kind.TEXT,
    "compared_at": Kind.TIMESTAMPTZ,
    "format_version": Kind.INTEGER,
    "primary_key": Kind.TEXT,
    "column_name": Kind.TEXT,
    **dict.fromkeys(_FLAGS, Kind.BOOLEAN),
    "a_value": Kind.TEXT,
    "b_value": Kind.TEXT,
}
_VALUES = ("CASE WHEN status <> {added} THEN a_text END", "CASE WHEN status <> {removed} THEN b_text END")
_CELLS = """
SELECT status, {key} AS key_text, listed.c1 AS name_text, {a_text} AS a_text, {b_text} AS b_text,
  {a_is_null} AS a_is_null, {b_is_null} AS b_is_null, {differs} AS differs, {included}
FROM {pairs} AS pairs CROSS JOIN {listed} AS listed WHERE status IN ({statuses})
"""


class DetailsTable:
    """One comparison's details go here. The table is created at once, so that no transaction has to do that."""

    def __init__(self, plan: Plan, name: str) -> None:
        self._plan, self._all = plan, plan.arguments.details == "all"
        self._id = plan.arguments.comparison_id or _default_id(plan)
        included = {column.name: self._stored_type(column) for column in plan.included}
        if taken := next((name for name in included if name.lower() in _COLUMNS), None):
            raise InputError(
                f"include_columns names {taken!r}, but the details table has a column of its own by that name. "
                "Give it another name in b_query."
            )
        warehouse = plan.details_warehouse
        self._table = StoredTable.open(Catalog(warehouse), name, TableDefinition("details table", _COLUMNS | included))
        self._table.create()

    def write_lock(self) -> AbstractContextManager[None]:
        """Wait for other runs of this comparison. Those of others may write to the table meanwhile."""
        relation = self._table.relation
        return self._table.warehouse.write_lock(relation._replace(name=f"{relation.name} {self._id}"))

    def write(self, paired: PairedRows) -> DetailsLocation:
        """Put this run's rows in the place of the last one's, all at once or not at all."""
        table = self._table
        log.info("Writing the details to %s.", table.label)
        paired = paired.including([self._included(paired.sides, number) for number in range(len(self._plan.included))])
        steps: list[Step] = [table.sql("DELETE FROM {table} WHERE {comparison_id} = {own}", own=self._id)]
        stamp = (self._id, datetime.now(UTC), FORMAT_VERSION)
        for batch in paired.batches():
            if not (indexes := [index for index in batch if self._plan.fields[index].is_column]):
                continue
            if self._plan.method == "in_place":
                names = [table.stored_name(name) for name in table.definition.columns]
                steps.append(table.dialect.storage.insert(table.relation, names, self._rows(paired, indexes, stamp)))
            else:
                steps.append(Insert(table, [(*stamp, *row) for row in self._fetch_rows(paired, indexes)]))
        write(table, steps)
        return DetailsLocation(table.label, self._id, *table.relation)

    def _stored_type(self, column: Field) -> Kind | ColumnType:
        # The table's shape goes by the hooks that the user gave. It must not change with the method that is chosen.
        is_one_hook = self._plan.a.side.warehouse is self._plan.b.side.warehouse
        keeps_type = is_one_hook and not column.is_masked and column.b.type.kind in NUMBERS | MOMENTS | {Kind.BOOLEAN}
        return column.b.type if keeps_type else Kind.TEXT

    def _included(self, sides: AlignedSides, number: int) -> AlignedValue:
        """Return one of B's included columns in the type in which it is stored."""
        column, stored = self._plan.included[number], sides.raw(B, len(self._plan.paired_fields) + number)
        if self._stored_type(column) is Kind.TEXT:
            text = shown_sql(sides.dialect, *stored, is_masked=column.is_masked)
            stored = sides.coercion.as_text(Typed(text, sides.coercion.widest(Kind.TEXT)))
        return AlignedValue(f"x{number}", (sides.dialect.cast(exp.null(), stored.type), stored.value), stored.type)

    def _fetch_rows(self, paired: PairedRows, indexes: Sequence[int]) -> list[tuple]:
        query = self._rows(paired, indexes, ()).limit(MAX_COPIED_ROWS + 1)
        if len(rows := paired.sides.warehouse.fetch(paired.sides.dialect.render(query))) > MAX_COPIED_ROWS:
            raise InputError(
                f"Across connections, details_table takes at most {MAX_COPIED_ROWS:,} rows, and this comparison has "
                "more. Narrow it with where or columns. Nothing was written."
            )
        return rows

    def _rows(self, paired: PairedRows, indexes: Sequence[int], stamp: Sequence[object]) -> exp.Select:
        """Select the table's columns, in their order."""
        dialect = paired.sides.dialect
        outputs = [*map(dialect.literal, stamp), exp.column("key_text"), exp.column("name_text")]
        outputs += [dialect.template(sql, **STATUS_CODES) for sql in (*_FLAGS.values(), *_VALUES)]
        outputs += [value.column() for value in paired.included]
        named = [output.as_(f"o{number}") for number, output in enumerate(outputs)]
        query = dialect.template(
            "SELECT {named} FROM {cells} AS cells", named=named, cells=self._cells(paired, indexes)
        )
        matches = dialect.template(_FLAGS["perfect_match"], **STATUS_CODES)
        return query if self._all else query.where(exp.not_(matches), copy=False)

    def _cells(self, paired: PairedRows, indexes: Sequence[int]) -> exp.Expr:
        """Select each pair once for each column, from a single reading of the pairs."""
        sides, dialect = paired.sides, paired.sides.dialect
        key = [sides.shown(f"k{number}", part) for number, part in enumerate(paired.keys)]
        listed = [(index, self._plan.fields[index].name) for index in indexes]
        skipped = REPEATS if self._all else (Status.IDENTICAL, *REPEATS)
        return dialect.template(
            _CELLS,
            key=key[0] if len(key) == 1 else dialect.comparison.as_json_array(key),
            a_text=_of_listed_column(indexes, lambda index: sides.shown(f"a{index}", sides.values[index])),
            b_text=_of_listed_column(indexes, lambda index: sides.shown(f"b{index}", sides.values[index])),
            a_is_null=_of_listed_column(indexes, lambda index: own_column(f"a{index}").is_(exp.null())),
            b_is_null=_of_listed_column(indexes, lambda index: own_column(f"b{index}").is_(exp.null())),
            differs=_of_listed_column(indexes, lambda index: own_column(f"d{index}")),
            included=[value.column() for value in paired.included],
            pairs=paired.query(indexes),
            listed=dialect.storage.select_rows([Kind.INTEGER, Kind.TEXT], listed),
            statuses=[int(status) for status in Status if status not in skipped],
        )


def _of_listed_column(indexes: Sequence[int], value_of: Callable[[int], exp.Expr]) -> exp.Expr:
    """Return a CASE that finds the listed column's value by halving, so that wide tables stay cheap."""
    if len(indexes) == 1:
        return value_of(indexes[0])
    low, high = indexes[: len(indexes) // 2], indexes[len(indexes) // 2 :]
    is_low = exp.If(this=exp.column("c0", "listed") < high[0], true=_of_listed_column(low, value_of))
    return exp.Case(ifs=[is_low], default=_of_listed_column(high, value_of))


def _default_id(plan: Plan) -> str:
    """Return an id that is the same for each run of the same question, even after the tables have gained a column."""
    a, b, arguments = plan.a.side, plan.b.side, plan.arguments
    narrowed = [entry.column_name for entry in plan.schema if entry.excluded == (arguments.columns is None)]
    asked = (
        (a.identity, b.identity, arguments.where, plan.event_time and plan.event_time.name),
        (plan.key and plan.key.names, arguments.columns is None, sorted(narrowed)),
        sorted((arguments.column_map or {}).items()),
        sorted((field.name, field.tolerance.as_argument()) for field in plan.fields if field.tolerance),
        *sorted(arguments.exclude_paths),
    )
    digest = hashlib.sha256(repr(asked).encode()).hexdigest()[:12]
    return f"{a.name.relation or 'query'} vs {b.name.relation or 'query'} ({digest})"
