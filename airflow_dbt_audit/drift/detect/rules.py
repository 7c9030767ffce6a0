"""Each drift rule looks at a table or a column that two profiles both have, and yields what differs.

To add one, write its function here, list it at the end of this file, and give its change a severity and a wording in
``core/change_kinds.py``. Checks, alerts, reports, the history and accepting then know it. The rules on a table's rows
are in ``content_rules.py``.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from airflow_dbt_audit.drift.detect.type_changes import CHANGED, definition_change
from airflow_dbt_audit.profiles.column_details import details_of, why_broken
from airflow_dbt_audit.profiles.column_pairs import same_columns
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile


class SchemaDifference(NamedTuple):
    """A rule yields this. ``change`` is a key of ``CHANGE_KINDS``."""

    change: str
    column: str | None = None
    before: str | None = None
    after: str | None = None
    renamed_to: str | None = None
    #: These words may vary from night to night, and so are no part of the change's identity.
    note: str | None = None
    #: A change in a table's rows knows when it began. The history tells that of all others.
    since: datetime | None = None


class MatchedTable(NamedTuple):
    old: TableProfile
    new: TableProfile

    @property
    def changed_kind(self) -> bool:
        return bool(self.old.kind and self.new.kind and self.old.kind != self.new.kind)


class MatchedColumn(NamedTuple):
    table: MatchedTable
    old: ProfiledColumn
    new: ProfiledColumn
    #: This is the grade that ``type_changes`` gave, or None for the same type.
    type_change: str | None

    def difference(self, change: str, before: str, after: str) -> SchemaDifference:
        return SchemaDifference(change, self.old.name, before, after)

    @property
    def details_differ(self) -> bool:
        """Tell whether both profiles have details, which differ although the type is of the same family."""
        known = None not in (self.old.details, self.new.details)
        return known and self.old.details != self.new.details and self.type_change != CHANGED


def table_kind(table: MatchedTable) -> Iterator[SchemaDifference]:
    if table.changed_kind:
        yield SchemaDifference("kind_changed", None, table.old.kind, table.new.kind)


def readability(table: MatchedTable) -> Iterator[SchemaDifference]:
    """Yield one difference where all of a table's columns are affected, and else one for each."""
    if not any(column.details and details_of(column).unreadable for side in table for column in side.columns):
        return
    old, new = ([each for each in side.columns if not (each.parent or each.retired)] for side in table)
    # A profile without details does not tell whether the role ever had the grant.
    reasons = {
        was.name: (details_of(was).unreadable, details_of(now).unreadable)
        for was, now in same_columns(old, new).items()
        if now.details is not None and (was.details is not None or not details_of(now).denied)
    }
    lost = {name: reason for name, (earlier, reason) in reasons.items() if reason and not earlier}
    regained: list[str | None] = [name for name, (earlier, reason) in reasons.items() if earlier and not reason]
    broken = why_broken(table.new)
    if (broken and not why_broken(table.old)) or (lost and all(details_of(each).unreadable for each in new)):
        reason = broken or next(iter(lost.values()))
        yield SchemaDifference("table_unreadable", None, "readable", "unreadable", note=reason)
    else:
        for name, reason in lost.items():
            yield SchemaDifference("column_unreadable", name, "readable", "unreadable", note=reason)
    for column in [None] if regained and len(regained) == len(reasons) else regained:
        yield SchemaDifference("became_readable", column, "unreadable", "readable")


def letter_case(column: MatchedColumn) -> Iterator[SchemaDifference]:
    old, new = column.old, column.new
    # A field's own name follows its parent's.
    if old.exact_name and new.exact_name and old.name[len(old.parent or "") :] != new.name[len(new.parent or "") :]:
        yield column.difference("case_changed", old.name, new.name)


def data_type(column: MatchedColumn) -> Iterator[SchemaDifference]:
    if column.type_change:
        yield column.difference(column.type_change, column.old.data_type, column.new.data_type)


def type_definition(column: MatchedColumn) -> Iterator[SchemaDifference]:
    """A user's type, such as an enum, can change while it keeps its name."""
    was, now = details_of(column.old).definition, details_of(column.new).definition
    if column.details_differ and (change := definition_change(was, now)):
        before, after = f"{column.old.data_type} {was or ''}", f"{column.new.data_type} {now or ''}"
        yield column.difference(change, before.strip(), after.strip())


def collation(column: MatchedColumn) -> Iterator[SchemaDifference]:
    was, now = details_of(column.old).collation, details_of(column.new).collation
    if column.details_differ and was != now:
        yield column.difference("collation_changed", was or "the default", now or "the default")


def nullability(column: MatchedColumn) -> Iterator[SchemaDifference]:
    # A view cannot declare NOT NULL, so a table that became one says nothing about its data.
    if {column.old.nullable, column.new.nullable} != {True, False} or column.table.changed_kind:
        return
    if column.new.nullable:
        yield column.difference("became_nullable", "not null", "nullable")
    else:
        yield column.difference("became_not_null", "nullable", "not null")


def emptiness(column: MatchedColumn) -> Iterator[SchemaDifference]:
    old, new = column.old, column.new
    if new.is_empty and (old.has_values or new.values_seen_at not in (None, old.values_seen_at)):
        yield column.difference("column_emptied", "has values", "all null")


TABLE_RULES = (table_kind, readability)
COLUMN_RULES = (letter_case, data_type, type_definition, collation, nullability, emptiness)
