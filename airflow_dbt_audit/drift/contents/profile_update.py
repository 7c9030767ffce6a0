"""Scan the tables that are watched, and carry each table's contents forward from its last snapshot."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from airflow_dbt_audit.arguments.drift import ProfileArguments
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.wording import listing
from airflow_dbt_audit.drift.contents.fill_rates import update_fill_rate
from airflow_dbt_audit.drift.contents.json_keys import MAX_KEYS, KeyTracker
from airflow_dbt_audit.drift.contents.row_counts import update_rows
from airflow_dbt_audit.drift.contents.scan import ContentScan, scan_contents
from airflow_dbt_audit.drift.contents.watch import Watch, named_value_sets, watch_of
from airflow_dbt_audit.drift.snapshot.from_catalog import remembering_values
from airflow_dbt_audit.drift.source_settings import SourceSettings
from airflow_dbt_audit.profiles.contents import MAX_VALUES, TableContents, ValueSet
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile

#: A column that had a value in a smaller share of its rows is expected to be NULL in a night's load.
_USUAL_SHARE = 0.2


class ScannedTable(NamedTuple):
    watch: Watch
    scan: ContentScan


def scan_watched(
    store: ProfileStore, arguments: ProfileArguments, settings: SourceSettings, tables: Sequence[TableProfile]
) -> dict[Relation, ScannedTable]:
    """Scan each table that opted in."""
    named, name = named_value_sets(store, arguments, settings, tables), arguments.profile_name
    given = {option: value for option, value in arguments.given.items() if option != "value_sets"}
    options = {table.relation: {**settings.options(table.relation), **given} for table in tables}
    flags = ("row_counts", "null_rates", "json_keys", "value_sets")
    opted = [table for table in tables if table.relation in named or any(map(options[table.relation].get, flags))]
    earlier = store.read([name], [table.relation for table in opted])[name]
    scanned = {}
    for table in opted:
        relation, own = table.relation, options[table.relation]
        contents = (relation in earlier and earlier[relation].contents) or TableContents()
        masked = settings.masked(table._replace(contents=contents), arguments.mask_columns)
        watch = watch_of(store.dialect, table, own, named.get(relation, own.get("value_sets", ())), masked)
        if watch.options:
            scan = scan_contents(store.catalog.warehouse, relation, store.label(relation), watch, contents.samples)
            scanned[relation] = ScannedTable(watch, scan)
    return scanned


def with_contents(table: TableProfile, earlier: TableProfile | None, scanned: ScannedTable | None) -> TableProfile:
    """Give a table what its last snapshot knew of its rows, and what tonight's scan found."""
    table = remembering_values(_with_null_counts(table, scanned) if scanned else table, earlier)
    if scanned is None or table.taken_at is None:
        return table
    return table._replace(contents=_updated(table.contents or TableContents(), scanned, table.taken_at))


def bases_with_contents(
    store: ProfileStore,
    base_profile: str,
    current: Iterable[TableProfile],
    rewritten: Iterable[TableProfile],
    moves: Mapping[Relation, Relation],
) -> list[TableProfile]:
    """Return the bases to write: those that are ``rewritten`` anyway, and those that gain or must mask contents."""
    tonight = {table.relation: table.contents for table in current if table.contents}
    stored = store.read([base_profile], tonight.keys() | {old for old, new in moves.items() if new in tonight})
    written = {table.relation: table for table in rewritten}
    for old, table in stored[base_profile].items():
        relation = moves.get(old, old)
        base = written.get(relation, table._replace(relation=relation))
        contents = base.contents or TableContents()
        if (completed := contents.completed(tonight[relation])) != contents:
            written[relation] = base._replace(contents=completed)
    return list(written.values())


def _with_null_counts(table: TableProfile, scanned: ScannedTable) -> TableProfile:
    rows, filled = scanned.scan.rows, scanned.scan.filled

    def counted(column: ProfiledColumn) -> ProfiledColumn:
        seen_at = table.taken_at if filled[column.name] else None
        return column._replace(row_count=rows, null_count=rows - filled[column.name], values_seen_at=seen_at)

    columns = (counted(column) if column.name in filled and not column.parent else column for column in table.columns)
    return table._replace(columns=tuple(columns))


def _updated(earlier: TableContents, scanned: ScannedTable, at: datetime) -> TableContents:
    """Take a scan in. What it did not look at stays as it was."""
    watch, scan = scanned
    rates = {
        name: update_fill_rate(earlier.fill_rates.get(name), scan.rows, filled, at, usual=_USUAL_SHARE)
        for name, filled in scan.filled.items()
    }
    # An empty table says nothing of the values that it can have.
    value_sets = {name: _value_set(earlier, name, *found, at) for name, found in scan.values.items() if scan.rows}
    trackers = {name: KeyTracker(name, counts, earlier, at) for name, counts in scan.keys.items()}
    return replace(
        earlier,
        rows=update_rows(earlier.rows, scan.rows, at) if watch.row_counts else earlier.rows,
        fill_rates={**earlier.fill_rates, **{name: rate for name, rate in rates.items() if rate}},
        value_sets={**earlier.value_sets, **value_sets},
        keys={**earlier.keys, **{path: key for each in trackers.values() for path, key in each.keys().items()}},
        samples={**earlier.samples, **{name: tracker.sample() for name, tracker in trackers.items()}},
    ).masking(watch.masked)


def _value_set(earlier: TableContents, column: str, count: int, values: list[str] | None, at: datetime) -> ValueSet:
    known = earlier.value_sets.get(column, ValueSet(0)).values or {}
    return ValueSet(count, None if values is None else {value: known.get(value, at) for value in values})


def warn_of_limits(store: ProfileStore, tables: Collection[TableProfile]) -> Iterator[str]:
    """Tell which columns have more values or keys than are watched."""
    many_values, many_keys = [], []
    for table in tables:
        if table.contents:
            label, holders = store.label(table.relation), [key.column for key in table.contents.keys.values()]
            many_values += [
                f"{label}.{name}" for name, own in table.contents.value_sets.items() if own.count > MAX_VALUES
            ]
            many_keys += [f"{label}.{name}" for name in table.contents.samples if holders.count(name) >= MAX_KEYS]
    if many_values:
        yield f"The values of {listing(many_values)} are not watched, since there are over {MAX_VALUES}."
    if many_keys:
        yield f"Only {MAX_KEYS} keys of {listing(many_keys)} are watched: the outer and the most common ones."
