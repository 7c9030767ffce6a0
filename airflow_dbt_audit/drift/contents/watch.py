"""Decide what is watched in each table's rows, by the arguments and by the dbt project's settings."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from airflow_dbt_audit.arguments.drift import ProfileArguments
from airflow_dbt_audit.core.names import find_name, match_name, nearest
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.drift.source_settings import SourceSettings
from airflow_dbt_audit.drift.table_selection import stored_matches, table_names
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.profiles.column_details import details_of, why_broken
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile
from airflow_dbt_audit.warehouse.dialect.base import Dialect
from airflow_dbt_audit.warehouse.dialect.canonical import DOCUMENTS


class Watch(NamedTuple):
    """It says what one table's scan is for."""

    row_counts: bool
    #: The NULLs of these columns are counted.
    counted: Sequence[ProfiledColumn]
    #: The distinct values of these are read.
    valued: Sequence[ProfiledColumn]
    #: The JSON of these is sampled.
    documents: Sequence[ProfiledColumn]
    masked: Collection[str]

    @property
    def options(self) -> str:
        """Name the options that need the scan. It is empty if none does."""
        names = ("row_counts", "null_rates", "value_sets", "json_keys")
        return " and ".join(name for name, wanted in zip(names, self[:4], strict=True) if wanted)


def watch_of(
    dialect: Dialect, table: TableProfile, options: Mapping[str, object], valued: Iterable[str], masked: Collection[str]
) -> Watch:
    """Pick the columns. A named one that the table lacks is left out, since it may have gone or be another table's."""
    if why_broken(table):
        return Watch(False, (), (), (), masked)
    own = [column for column in table.columns if column.parent is None]
    # A role that may read none of the columns gets the warehouse's refusal.
    readable = {column.name: column for column in own if not details_of(column).denied} or {c.name: c for c in own}
    kinds = {name: dialect.parse_type(column.data_type).kind for name, column in readable.items()}
    named = {find_name(name, readable, dialect.names) for name in valued}
    documents = [name for name in readable if kinds[name] is Kind.JSON and name not in masked]
    counts_nulls = options.get("null_rates", options.get("row_counts"))
    return Watch(
        bool(options.get("row_counts")),
        list(readable.values()) if counts_nulls else (),
        [column for name, column in readable.items() if name in named and kinds[name] not in DOCUMENTS],
        [readable[name] for name in documents] if options.get("json_keys") else (),
        masked,
    )


def named_value_sets(
    store: ProfileStore, arguments: ProfileArguments, settings: SourceSettings, tables: Sequence[TableProfile]
) -> dict[Relation, list[str]]:
    """Return the columns that ``value_sets`` names for each table. A name that never meant anything is an error."""
    if not arguments.value_sets:
        return {}
    base, catalog = arguments.base_profile, store.catalog
    scanned = {table.relation: table for table in tables}
    names = table_names(catalog, arguments.value_sets, settings.manifest)
    known = scanned.keys() | store.tables()[base]
    found: dict[Relation, list[str]] = defaultdict(list)
    matches = stored_matches(catalog, names, known)
    for name, relations, columns in zip(names, matches, arguments.value_sets.values(), strict=True):
        if not relations:
            hint = nearest(name.text, map(store.label, known))
            raise InputError(f"In value_sets, {name.text!r} matches no table that is profiled.{hint}")
        present = [scanned[relation] for relation in relations if relation in scanned]
        bases = [] if _has_all(store, present, columns) else list(store.read([base], relations)[base].values())
        for column in columns:
            _require_plain_column(store, [*bases, *present], column, name.text)
        for relation in relations:
            found[relation] += columns
    return found


def _own_columns(tables: Iterable[TableProfile]) -> dict[str, ProfiledColumn]:
    return {column.name: column for table in reversed(list(tables)) for column in table.columns if not column.parent}


def _has_all(store: ProfileStore, tables: Sequence[TableProfile], columns: Iterable[str]) -> bool:
    return all(find_name(column, _own_columns(tables), store.dialect.names) for column in columns)


def _require_plain_column(store: ProfileStore, tables: Sequence[TableProfile], typed: str, where: str) -> None:
    columns = _own_columns(tables)
    column = columns[match_name(typed, columns, where=f"{where}, which value_sets names", rules=store.dialect.names)]
    if store.dialect.parse_type(column.data_type).kind in DOCUMENTS:
        raise InputError(
            f"In value_sets, {typed!r} of {where} is {column.data_type}, and so has no plain values. "
            "For JSON, give json_keys."
        )
