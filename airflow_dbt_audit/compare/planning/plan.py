"""Decide, from the arguments and both sides' columns, what is read, where, and how each value is treated."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from airflow_dbt_audit.arguments.compare import CompareArguments, Tolerance
from airflow_dbt_audit.arguments.document_paths import spell_path
from airflow_dbt_audit.compare.masking.columns import Masks, refuse_quoting_names, shown_text
from airflow_dbt_audit.compare.planning.column_pairs import ColumnPair, ColumnPairs
from airflow_dbt_audit.compare.planning.excluded_paths import excluded_paths
from airflow_dbt_audit.compare.planning.keys import PrimaryKey, find_key
from airflow_dbt_audit.compare.planning.normalize import normalizations
from airflow_dbt_audit.compare.planning.side_queries import SideQuery, side_queries
from airflow_dbt_audit.compare.planning.sides import Side
from airflow_dbt_audit.compare.values.common_type import Typed
from airflow_dbt_audit.core.names import match_name
from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.results.compare import Waiver
from airflow_dbt_audit.results.compare_findings import SchemaEntry
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.dialect.values import KeyPath

_TIMES = (MOMENTS, frozenset({Kind.TIME}))
_ORDERED = (*_TIMES, NUMBERS - {Kind.FLOAT}, frozenset({Kind.TEXT}))


class Field(NamedTuple):
    """A field is a value that both sides give for each row: a column, or the key's expression."""

    name: str
    a: Typed
    b: Typed
    is_masked: bool
    is_column: bool = True
    tolerance: Tolerance | None = None
    #: ``normalize`` or ``timezones`` converts the values, so they are not those that the column holds.
    is_normalized: bool = False
    #: These parts of a document are not compared. ``a`` and ``b`` still hold them.
    excluded_paths: Sequence[KeyPath] = ()


class Expectation(NamedTuple):
    """These columns may differ, or any if none is named, in the rows for which this field is true, or in all."""

    columns: tuple[str, ...]
    rows: Field | None


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A plan holds everything that is settled before a row is read."""

    arguments: CompareArguments
    method: Literal["in_place", "across"]
    a: SideQuery
    b: SideQuery
    masks: Masks
    schema: tuple[SchemaEntry, ...]
    key: PrimaryKey | None
    #: These are the key's parts as a result shows them.
    key_names: tuple[str, ...] | None
    #: These are compared. There are none at the depths that read no values.
    fields: tuple[Field, ...]
    #: The key's parts have these indexes in ``fields``.
    key_indexes: tuple[int, ...]
    event_time: Field | None
    expectation: Expectation | None
    #: These columns are only copied to the details table. They are not read from A, so both their values are B's.
    included: tuple[Field, ...]
    warnings: tuple[str, ...]

    @property
    def paired_fields(self) -> tuple[Field, ...]:
        """Return all that is read from both sides: the fields, the event time, and whether a row may differ."""
        return (*self.fields, *filter(None, (self.event_time, self.expectation and self.expectation.rows)))

    @property
    def cheaper_side(self) -> int:
        """Return 0 for A or 1 for B, whichever better answers a question that either could."""
        return int(self.b.dialect.comparison.reads_by_column)

    @property
    def joins_in_halves(self) -> bool:
        """Tell whether the keys are paired in two halves, each of which reads both sides through a filter.

        A view would be computed twice. And the filter might compute a key before a join had dropped its row, and fail.
        """
        is_stored = self.a.side.is_stored and self.b.side.is_stored and bool(self.key and self.key.columns)
        return is_stored and self.method == "in_place" and bool(self.a.dialect.comparison.halves_tuning)

    @property
    def details_warehouse(self) -> Warehouse:
        """Return the connection on which a details table is written."""
        return (self.b if self.arguments.a_file else self.a).warehouse

    @property
    def path_waivers(self) -> list[Waiver]:
        """Return a waiver for each part of a document that is left out."""
        return [
            Waiver("excluded_path", field.name, f"{spell_path((field.name, *keys))} left out")
            for field in self.fields
            for keys in field.excluded_paths
        ]


def make_plan(a: Side, b: Side, arguments: CompareArguments) -> Plan:
    """Resolve every name among the arguments, and choose the method."""
    refuse_quoting_names([*a.columns, *b.columns], arguments.mask_columns)
    pairs = ColumnPairs(a, b, arguments.column_map or {})
    key, warnings = find_key(pairs, arguments)
    key_columns, key_sql = (key.columns, key.expression) if key else ((), None)
    excluded = _excluded(pairs, arguments) - set(key_columns)
    compared = [pair for pair in pairs.all if pair.a and pair.b and pair not in excluded]
    is_in_place = a.warehouse.reaches_tables_of(b.warehouse)
    make = _FieldMaker(pairs, *side_queries(pairs, arguments.where, (a if is_in_place else b).warehouse), arguments)
    tolerances = _tolerances(pairs, arguments, excluded, key_columns)
    paths = excluded_paths(pairs, arguments, key_columns)
    fields = tuple(make.column(pair, tolerances.get(pair), paths.get(pair, ())) for pair in compared)
    fields += (make.key(key_sql),) if key_sql else ()
    key_indexes = (len(compared),) if key_sql else tuple(map(compared.index, key_columns))
    reads_values = arguments.depth in ("checksum", "rows")
    if reads_values and not fields:
        raise InputError(
            f"{a.label} and {b.label} have no column in common to compare. Check columns and exclude_columns, "
            "or pair columns of different names in column_map."
        )
    return Plan(
        arguments=arguments,
        method="in_place" if is_in_place else "across",
        a=make.a,
        b=make.b,
        masks=make.masks,
        schema=pairs.schema(excluded, make.masks),
        key=key,
        key_names=tuple(fields[index].name for index in key_indexes) or None,
        fields=fields if reads_values else (),
        key_indexes=key_indexes if reads_values else (),
        event_time=make.event_time(arguments.event_time) if arguments.event_time else None,
        expectation=make.expectation(arguments.expect, arguments.optional_columns) if arguments.expect else None,
        included=tuple({each.name: each for each in map(make.included, arguments.include_columns)}.values()),
        warnings=warnings,
    )


def _excluded(pairs: ColumnPairs, arguments: CompareArguments) -> set[ColumnPair]:
    excluded = {pairs.match("exclude_columns", name) for name in arguments.exclude_columns}
    if arguments.columns is None:
        return excluded
    chosen = {pairs.match("columns", name) for name in arguments.columns}
    for pair in chosen - excluded:
        if pair.a is None:
            pairs.shared("columns", pair.name)
    return excluded | (set(pairs.all) - chosen)


def _masks(pairs: ColumnPairs, arguments: CompareArguments) -> Masks:
    optional = arguments.optional_columns
    names = [name for name in arguments.mask_columns if name not in optional or pairs.find_loosely(name)]
    masked = (pair for name in names for pair in pairs.find_loosely(name) or [pairs.match("mask_columns", name)])
    return Masks(frozenset((pair.a, pair.b) for pair in masked))


def _tolerances(
    pairs: ColumnPairs, arguments: CompareArguments, excluded: Collection[ColumnPair], key: Collection[ColumnPair]
) -> dict[ColumnPair, Tolerance]:
    tolerances = {}
    for name, tolerance in arguments.tolerances.items():
        pair = pairs.match("tolerance", name)
        if pair in excluded or pair in key or pair.a is None:
            reason = "part of the key, which must match exactly" if pair in key else "not compared"
            raise InputError(f"tolerance names {name!r}, which is {reason}.")
        if pair.b and not _both_in(pair, NUMBERS, *(() if tolerance.is_relative else _TIMES)):
            allowed = "numbers" if tolerance.is_relative else "numbers, dates and times"
            raise InputError(f"This kind of tolerance is for {allowed}, but {pair.with_types}.")
        tolerances[pair] = tolerance
    return tolerances


def _both_in(pair: ColumnPair, *families: frozenset[Kind]) -> bool:
    return any({column.type.kind for column in (pair.a, pair.b) if column} <= family for family in families)


class _FieldMaker:
    """This makes all fields, so that each knows whether it is masked."""

    def __init__(self, pairs: ColumnPairs, a: SideQuery, b: SideQuery, arguments: CompareArguments) -> None:
        self._pairs, self.a, self.b, self.masks = pairs, a, b, _masks(pairs, arguments)
        self._normalizations = normalizations(pairs, arguments)

    def column(self, pair: ColumnPair, tolerance: Tolerance | None = None, paths: Sequence[KeyPath] = ()) -> Field:
        assert pair.a
        assert pair.b
        is_masked = self.masks.covers(a=pair.a, b=pair.b)
        a, b = self.a.column(pair.a), self.b.column(pair.b)
        if normalization := self._normalizations.get(pair):
            a, b = normalization.apply(a, self.a.dialect), normalization.apply(b, self.b.dialect)
        return Field(
            pair.name, a, b, is_masked, tolerance=tolerance, is_normalized=bool(normalization), excluded_paths=paths
        )

    def key(self, sql: str) -> Field:
        complaint = f"is neither a column nor a valid expression.{self._pairs.nearest(sql)}"
        a, b = (side.expression("primary_key", sql, complaint) for side in (self.a, self.b))
        is_masked = self.masks.covers_expression(sql)
        return Field(str(shown_text(sql, is_masked=is_masked)), a, b, is_masked, is_column=False)

    def event_time(self, name: str) -> Field:
        pair = self._pairs.shared("event_time", name)
        if not _both_in(pair, *_ORDERED):
            raise InputError(f"event_time must be a date or time on both sides, but {pair.with_types}.")
        return self.column(pair)

    def expectation(self, expect: Mapping[str, Any], optional: Collection[str]) -> Expectation | None:
        names = [name for name in expect.get("columns", ()) if name not in optional or self._pairs.find(name)]
        if "columns" in expect and not names:
            return None
        columns = tuple(dict.fromkeys(self._pairs.match("expect", name).name for name in names))
        if not (sql := expect.get("where")):
            return Expectation(columns, None)
        argument = "expect['where']"
        a, b = (each.expression(argument, sql, f"cannot be applied to {each.side.label}.") for each in (self.a, self.b))
        if {a.type.kind, b.type.kind} != {Kind.BOOLEAN}:
            raise InputError(f"{argument} must be a condition, such as currency = 'JPY'.")
        return Expectation(columns, Field(argument, a, b, is_masked=False, is_column=False))

    def included(self, name: str) -> Field:
        side = self._pairs.b
        where = f"{side.label}, which include_columns refers to"
        column = side.columns[match_name(name, side.columns, where=where, rules=side.rules)]
        return Field(column.name, self.b.column(column), self.b.column(column), self.masks.covers(b=column))
