"""The details table: a row for each key and column, in the user's warehouse."""

import hashlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime

from sqlglot import exp

from airflow_dbt_audit.arguments.compare import CompareArguments
from airflow_dbt_audit.compare.findings.display import MASK
from airflow_dbt_audit.compare.methods.aligned import Aligned, Slot
from airflow_dbt_audit.compare.methods.pairing import Pairing, Status
from airflow_dbt_audit.compare.planning.plan import Attribute, Plan
from airflow_dbt_audit.compare.planning.side_queries import Typed
from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, ColumnType, Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.results.compare import Details
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.stored_table import Shape, StoredTable
from airflow_dbt_audit.warehouse.writes import Insert, Step, write

FORMAT_VERSION = 1
#: Across connections, the rows pass through the worker's memory.
MAX_COPIED_ROWS = 1_000_000
_FLAGS = {
    "perfect_match": "status IN ({identical}, {modified}) AND NOT differs",
    "null_in_a": "status <> {added} AND a_text IS NULL",
    "null_in_b": "status <> {removed} AND b_text IS NULL",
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
_CELLS = """
SELECT status, {key} AS key_text, listed.c1 AS name_text, listed.c2 AS is_masked, {a} AS a_text, {b} AS b_text,
  {differs} AS differs, {attributes}
FROM {pairs} AS pairs CROSS JOIN {listed} AS listed WHERE status IN ({statuses})
"""
_VALUE = "CASE WHEN is_masked AND status <> {absent} THEN {mask} ELSE {text} END"


class DetailsTable:
    """Where one comparison's details go. Making it creates the table, so that no transaction has to."""

    def __init__(self, plan: Plan, options: CompareArguments, name: str) -> None:
        self._plan, self._all = plan, options.details == "all"
        self._id = options.comparison_id or _default_id(plan, options)
        self._types = [self._attribute_type(attribute) for attribute in plan.attributes]
        named = {attribute.name: kind for attribute, kind in zip(plan.attributes, self._types, strict=True)}
        if taken := next((name for name in named if name.lower() in _COLUMNS), None):
            raise InputError(
                f"include_columns names {taken!r}, but the details table has a column of its own by that name. "
                "Give it another name in b_query."
            )
        self._table = StoredTable.open(Catalog(plan.a.warehouse), name, Shape("details table", _COLUMNS | named))
        self._table.create()

    @property
    def reference(self) -> Details:
        return Details(self._table.label, self._id, *self._table.relation)

    def exclusive(self) -> AbstractContextManager[None]:
        """Wait for other runs of this comparison. Those of others may write to the table meanwhile."""
        relation = self._table.relation
        return self._table.warehouse.exclusive(relation._replace(name=f"{relation.name} {self._id}"))

    def attributes(self, data: Aligned) -> list[Slot]:
        """B's attributes in the types in which they are stored."""
        slots = []
        for number, (attribute, kind) in enumerate(zip(self._plan.attributes, self._types, strict=True)):
            raw = Typed(data.dialect.literal(MASK), data.coercion.widest(Kind.TEXT)) if attribute.is_masked else None
            typed = raw or data.attribute(number)
            stored = data.coercion.as_text(typed) if kind is Kind.TEXT else typed
            slots.append(Slot(f"x{number}", (data.dialect.cast(exp.null(), stored.type), stored.value), stored.type))
        return slots

    def replace(self, pairing: Pairing) -> None:
        """Put this run's rows in the place of the last one's, all at once or not at all."""
        table, data = self._table, pairing.data
        steps: list[Step] = [table.sql("DELETE FROM {table} WHERE {comparison_id} = {own}", own=self._id)]
        stamp = (self._id, datetime.now(UTC), FORMAT_VERSION)
        for batch in pairing.batches():
            if not (places := [place for place in batch if self._plan.fields[place].is_column]):
                continue
            if data.warehouse is table.warehouse:
                names = [table.stored_name(name) for name in table.shape.columns]
                steps.append(table.dialect.storage.insert(table.relation, names, self._rows(pairing, places, stamp)))
            else:
                steps.append(Insert(table, [(*stamp, *row) for row in self._copied(pairing, places)]))
        write(table, steps)

    def _copied(self, pairing: Pairing, places: Sequence[int]) -> list[tuple]:
        rows = pairing.data.fetch(self._rows(pairing, places, ()).limit(MAX_COPIED_ROWS + 1))
        if len(rows) > MAX_COPIED_ROWS:
            raise InputError(
                f"Across connections, details_table takes at most {MAX_COPIED_ROWS:,} rows, and this comparison has "
                "more. Narrow it with where or columns. Nothing was written."
            )
        return rows

    def _attribute_type(self, attribute: Attribute) -> Kind | ColumnType:
        is_local = self._plan.a.warehouse is self._plan.b.warehouse
        keeps_type = (
            is_local and not attribute.is_masked and attribute.b.type.kind in NUMBERS | MOMENTS | {Kind.BOOLEAN}
        )
        return attribute.b.type if keeps_type else Kind.TEXT

    def _rows(self, pairing: Pairing, places: Sequence[int], stamp: Sequence[object]) -> exp.Select:
        template = pairing.data.dialect.template
        codes = {status.name.lower(): int(status) for status in Status}
        flags = [template(flag, **codes) for flag in _FLAGS.values()]
        values = [
            template(_VALUE, absent=codes[absent], mask=MASK, text=exp.column(text))
            for absent, text in (("added", "a_text"), ("removed", "b_text"))
        ]
        outputs = [*map(pairing.data.dialect.literal, stamp), exp.column("key_text"), exp.column("name_text")]
        outputs += [*flags, *values, *(slot.of() for slot in pairing.attributes)]
        named = [output.as_(f"o{number}") for number, output in enumerate(outputs)]
        query = template("SELECT {named} FROM {cells} AS cells", named=named, cells=self._cells(pairing, places))
        return query if self._all else query.where(exp.not_(flags[0]), copy=False)

    def _cells(self, pairing: Pairing, places: Sequence[int]) -> exp.Expr:
        """Each pair once for each column, from a single reading of the pairs."""
        data, fields = pairing.data, self._plan.fields
        text = data.dialect.comparison.text
        listed = [(place, fields[place].name, fields[place].is_masked) for place in places]
        a, b = ({at: text(exp.column(f"{side}{at}"), data.values[at].type) for at in places} for side in "ab")
        return data.dialect.template(
            _CELLS,
            key=self._key_text(pairing),
            a=_chosen(list(a.items())),
            b=_chosen(list(b.items())),
            differs=_chosen([(place, exp.column(f"d{place}")) for place in places]),
            attributes=[slot.of() for slot in pairing.attributes],
            pairs=data.dialect.comparison.sealed(pairing.pairs(places)),
            listed=data.dialect.storage.select_rows([Kind.INTEGER, Kind.TEXT, Kind.BOOLEAN], listed),
            statuses=[int(status) for status in Status if (0 if self._all else 1) <= status < Status.REPEATED],
        )

    def _key_text(self, pairing: Pairing) -> exp.Expr:
        dialect, fields = pairing.data.dialect, self._plan.fields
        parts = [
            dialect.literal(MASK)
            if fields[place].is_masked
            else dialect.comparison.text(exp.column(f"k{at}"), slot.type)
            for at, (place, slot) in enumerate(zip(self._plan.key_places, pairing.keys, strict=True))
        ]
        return parts[0] if len(parts) == 1 else dialect.comparison.packed(parts)


def _chosen(choices: Sequence[tuple[int, exp.Expr]]) -> exp.Expr:
    """The choice for the listed column's place, found by halving, so that wide tables stay cheap."""
    if len(choices) == 1:
        return choices[0][1]
    middle = len(choices) // 2
    first_half = exp.If(this=exp.column("c0", "listed") < choices[middle][0], true=_chosen(choices[:middle]))
    return exp.Case(ifs=[first_half], default=_chosen(choices[middle:]))


def _default_id(plan: Plan, options: CompareArguments) -> str:
    """The same for each run that is asked the same question, even after the tables have gained a column."""
    a, b = plan.a.side, plan.b.side
    narrowed = [entry.column_name for entry in plan.schema if entry.excluded == (options.columns is None)]
    asked = (
        (a.identity, b.identity, options.where, plan.event_time and plan.event_time.name),
        (plan.key and plan.key.names, options.columns is None, sorted(narrowed)),
        sorted((options.column_map or {}).items()),
        sorted((field.name, field.tolerance.as_argument()) for field in plan.fields if field.tolerance),
    )
    digest = hashlib.sha256(repr(asked).encode()).hexdigest()[:12]
    return f"{a.name.relation or 'query'} vs {b.name.relation or 'query'} ({digest})"
