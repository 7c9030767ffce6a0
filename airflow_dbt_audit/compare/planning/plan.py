"""Decide, from the arguments and both sides' columns, what is read and how each value is treated."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from airflow_dbt_audit.arguments.compare import CompareArguments, Tolerance
from airflow_dbt_audit.compare.findings.display import MASK
from airflow_dbt_audit.compare.masking.columns import may_read
from airflow_dbt_audit.compare.planning.column_pairs import Pair, Schema
from airflow_dbt_audit.compare.planning.keys import PrimaryKey, declared_key, given_key
from airflow_dbt_audit.compare.planning.side_queries import Source, Typed, sources
from airflow_dbt_audit.compare.planning.sides import Side
from airflow_dbt_audit.core.names import match_name
from airflow_dbt_audit.core.types import MOMENTS, NUMBERS, Kind
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.results.compare import SchemaEntry

_TIMES = (MOMENTS, frozenset({Kind.TIME}))
_ORDERED = (*_TIMES, NUMBERS - {Kind.FLOAT}, frozenset({Kind.TEXT}))


@dataclass(frozen=True)
class Field:
    """A value that both sides give for each row: a column, or the key's expression."""

    name: str
    a: Typed
    b: Typed
    is_masked: bool
    is_column: bool = True
    tolerance: Tolerance | None = None


class Attribute(NamedTuple):
    """A column of B that is only copied to the details table."""

    name: str
    b: Typed
    is_masked: bool


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Everything that is settled before a row is read."""

    a: Source
    b: Source
    schema: tuple[SchemaEntry, ...]
    key: PrimaryKey | None
    fields: Sequence[Field]
    #: Where in ``fields`` the key's parts are.
    key_places: Sequence[int]
    event_time: Field | None
    attributes: Sequence[Attribute]

    @property
    def key_names(self) -> tuple[str, ...] | None:
        """The key as a result shows it."""
        return tuple(self.fields[place].name for place in self.key_places) if self.key else None

    @property
    def lacking(self) -> list[str]:
        """The columns that should be compared, but that B does not have."""
        return [entry.column_name for entry in self.schema if not (entry.in_b or entry.excluded)]


def make_plan(a: Side, b: Side, options: CompareArguments, warnings: list[str]) -> Plan:
    """Resolve every name among the arguments."""
    schema = Schema(a, b, options.column_map or {})
    key = _key(schema, options, warnings)
    key_columns = key.columns if key else ()
    excluded = _excluded(schema, options) - set(key_columns)
    compared = [pair for pair in schema.pairs if pair.a and pair.b and pair not in excluded]
    maker = _FieldMaker(schema, options)
    tolerances = _tolerances(schema, options, excluded, key_columns)
    fields = [maker.column(pair, tolerances.get(pair)) for pair in compared]
    if key and key.expression:
        fields.append(maker.expression(key.expression))
    if not fields and options.depth in ("checksum", "rows"):
        raise InputError(
            f"{a.label} and {b.label} have no column in common to compare. Check columns and exclude_columns, "
            "or pair columns of different names in column_map."
        )
    return Plan(
        a=maker.a,
        b=maker.b,
        schema=schema.entries(excluded, maker.masked),
        key=key,
        fields=fields,
        key_places=[len(compared)] if key and key.expression else [compared.index(pair) for pair in key_columns],
        event_time=maker.event_time(options.event_time) if options.event_time else None,
        attributes=list({each.name: each for each in map(maker.attribute, options.include_columns)}.values()),
    )


def _key(schema: Schema, options: CompareArguments, warnings: list[str]) -> PrimaryKey | None:
    if options.primary_key:
        return given_key(schema, options.primary_key)
    if options.depth == "rows" and (key := declared_key(schema, warnings)):
        return key
    options.check_without_key()
    return None


def _excluded(schema: Schema, options: CompareArguments) -> set[Pair]:
    excluded = {schema.match_all("exclude_columns", name)[0] for name in options.exclude_columns}
    if options.columns is None:
        return excluded
    chosen = {schema.match_all("columns", name)[0] for name in options.columns}
    for pair in chosen - excluded:
        if pair.a is None:
            schema.shared("columns", pair.name)
    return excluded | (set(schema.pairs) - chosen)


def _tolerances(
    schema: Schema, options: CompareArguments, excluded: Collection[Pair], key_columns: Collection[Pair]
) -> dict[Pair, Tolerance]:
    tolerances = {}
    for name, tolerance in options.tolerances.items():
        pair = schema.match_all("tolerance", name)[0]
        if pair in excluded or pair in key_columns or pair.a is None:
            reason = "part of the key, which must match exactly" if pair in key_columns else "not compared"
            raise InputError(f"tolerance names {name!r}, which is {reason}.")
        if pair.b and not _both_in(pair, NUMBERS, *(() if tolerance.is_relative else _TIMES)):
            allowed = "numbers" if tolerance.is_relative else "numbers, dates and times"
            raise InputError(f"This kind of tolerance is for {allowed}, but {_with_types(pair)}.")
        tolerances[pair] = tolerance
    return tolerances


def _both_in(pair: Pair, *families: frozenset[Kind]) -> bool:
    return any({column.type.kind for column in (pair.a, pair.b) if column} <= family for family in families)


def _with_types(pair: Pair) -> str:
    types = dict.fromkeys(column.type.sql for column in (pair.a, pair.b) if column)
    return f"{pair.name!r} is {' in A and '.join(types)}{' in B' * (len(types) - 1)}"


class _FieldMaker:
    """Makes fields, each of which knows whether it is masked."""

    def __init__(self, schema: Schema, options: CompareArguments) -> None:
        self._schema = schema
        self.a, self.b = sources(schema, options.where)
        self.masked = {pair for name in options.mask_columns for pair in schema.in_any_case("mask_columns", name)}

    def column(self, pair: Pair, tolerance: Tolerance | None = None) -> Field:
        assert pair.a
        assert pair.b
        return Field(pair.name, self.a.column(pair.a), self.b.column(pair.b), pair in self.masked, tolerance=tolerance)

    def expression(self, sql: str) -> Field:
        complaint = f"is neither a column nor a valid expression.{self._schema.nearest(sql)}"
        complaints = f"primary_key {complaint}", f"primary_key {sql!r} {complaint}"
        a, b = (source.expression("primary_key", sql, *complaints) for source in (self.a, self.b))
        masked_names = (column.name for pair in self.masked for column in (pair.a, pair.b) if column)
        is_masked = any(may_read(sql, name) for name in masked_names)
        return Field(MASK if is_masked else sql, a, b, is_masked, is_column=False)

    def event_time(self, name: str) -> Field:
        pair = self._schema.shared("event_time", name)
        if not _both_in(pair, *_ORDERED):
            raise InputError(f"event_time must be a date or time on both sides, but {_with_types(pair)}.")
        return self.column(pair)

    def attribute(self, name: str) -> Attribute:
        side = self._schema.b
        where = f"{side.label}, which include_columns refers to"
        column = side.columns[match_name(name, side.columns, where=where, rules=side.rules)]
        return Attribute(column.name, self.b.column(column), any(pair.b == column for pair in self.masked))
