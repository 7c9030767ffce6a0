"""Each rule on a table's rows holds the contents of the current profile against those that were accepted."""

from collections.abc import Iterator

from airflow_dbt_audit.core.wording import one_line, plural
from airflow_dbt_audit.drift.detect.rules import MatchedTable, SchemaDifference
from airflow_dbt_audit.profiles.contents import MAX_VALUES, JsonKey, TableContents, ValueSet


def _contents(table: MatchedTable) -> tuple[TableContents, TableContents]:
    new = table.new.contents or TableContents()
    return (table.old.contents or TableContents()).completed(new), new


def _columns(table: MatchedTable) -> set[str]:
    """Return the columns that both profiles have. That one came or went is a change of its own."""
    return {column.name for column in table.new.columns} & {each.name for each in table.old.columns if not each.retired}


def row_count(table: MatchedTable) -> Iterator[SchemaDifference]:
    old, new = (contents.rows for contents in _contents(table))
    if new is None:
        return
    rows = plural(new.rows, "row")
    if loss := next((each for each in new.losses if old is None or each not in old.losses), None):
        # The count goes on changing, and so only the first one is part of the change's identity.
        after = plural(loss.after, "row") if loss.after and new.rows else "few rows" if new.rows else rows
        change = "table_shrank" if new.rows else "table_emptied"
        yield SchemaDifference(change, None, plural(loss.before, "row"), after, note=rows, since=loss.since)
    elif new.stalled_since not in (None, old and old.stalled_since):
        note = f"{new.counts[-1][0]:%Y-%m-%d %H:%M} UTC"
        yield SchemaDifference("table_stalled", None, "growing", rows, note=note, since=new.stalled_since)


def nulls_in_new_rows(table: MatchedTable) -> Iterator[SchemaDifference]:
    old, new = _contents(table)
    # A column that is all NULL was emptied, which another rule tells.
    columns = _columns(table) - {column.name for column in table.new.columns if column.is_empty}
    for name, rate in new.fill_rates.items():
        accepted = old.fill_rates[name].lost_since if name in old.fill_rates else None
        if name in columns and rate.lost_since not in (None, accepted):
            note = f"{rate.share:.0%}"
            yield SchemaDifference(
                "nulls_rose", name, "has values", "null in new rows", note=note, since=rate.lost_since
            )


def value_sets(table: MatchedTable) -> Iterator[SchemaDifference]:
    old, new = _contents(table)
    for name in sorted(_columns(table) & new.value_sets.keys()):
        yield from _values(name, old.value_sets[name], new.value_sets[name])


def _values(column: str, old: ValueSet, new: ValueSet) -> Iterator[SchemaDifference]:
    if old.values is not None and new.values is not None:
        for value in sorted(new.values.keys() - old.values.keys()):
            note = f"the value {one_line(repr(value))}"
            yield SchemaDifference("value_added", column, after=value, note=note, since=new.values[value])
        for value in sorted(old.values.keys() - new.values.keys()):
            yield SchemaDifference("value_removed", column, before=value, note=f"the value {one_line(repr(value))}")
    elif (before := _counted(old)) != (after := _counted(new)):
        change = "value_added" if new.count > old.count else "value_removed"
        yield SchemaDifference(change, column, before, after, note=f"values (it had {before}, and has {after})")


def _counted(values: ValueSet) -> str:
    return f"over {MAX_VALUES} values" if values.count > MAX_VALUES else plural(values.count, "value")


def json_keys(table: MatchedTable) -> Iterator[SchemaDifference]:
    (old, new), columns = _contents(table), _columns(table)
    for path, key in new.keys.items():
        # The keys inside one that came or went are not changes of their own.
        holders = [contents.keys.get(key.parent or path) for contents in (old, new)]
        if key.column in columns and all(holder and not holder.lost_since for holder in holders):
            yield from _key(path, old.keys.get(path), key)


def _key(path: str, old: JsonKey | None, new: JsonKey) -> Iterator[SchemaDifference]:
    if new.lost_since:
        if old and old.lost_since != new.lost_since:
            yield SchemaDifference("key_missing", path, " or ".join(old.types), since=new.lost_since)
    elif old is None or old.lost_since:
        since = None if old else min(new.types.values())
        yield SchemaDifference("key_added", path, after=" or ".join(new.types), since=since)
    elif added := {name: since for name, since in new.types.items() if name not in old.types}:
        before, after = " or ".join(old.types), " or ".join(added)
        yield SchemaDifference("key_type_changed", path, before, after, since=max(added.values()))


CONTENT_RULES = (row_count, nulls_in_new_rows, value_sets, json_keys)
