"""The changes between two profiles of a table, graded by harm."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.drift.detect.column_pairs import likely_renames, same_columns
from airflow_dbt_audit.drift.detect.type_changes import CHANGED, definition_change, holder_change, type_change
from airflow_dbt_audit.drift.impact.assess import Impact
from airflow_dbt_audit.profiles.column_details import broken, details_of, spelt_like, unseen
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile, category
from airflow_dbt_audit.warehouse.dialect.base import Dialect

#: The worst first.
SEVERITIES = ("breaking", "warning", "info")
#: Each kind of change: its severity, and the words that follow the table's or column's name.
CHANGES = {
    "table_missing": ("breaking", "is missing"),
    "column_missing": ("breaking", "is missing (was {before})"),
    "table_unreadable": ("breaking", "can no longer be read"),
    "column_unreadable": ("breaking", "can no longer be read"),
    "type_changed": ("breaking", "changed type from {before} to {after}"),
    "type_narrowed": ("warning", "was narrowed from {before} to {after}"),
    "collation_changed": ("warning", "changed its collation from {before} to {after}"),
    "became_nullable": ("warning", "can now be NULL"),
    "column_emptied": ("warning", "had values and is now all NULL"),
    "default_served": ("warning", "is missing, and a default stands in"),
    "table_added": ("info", "is new"),
    "column_added": ("info", "is new ({after})"),
    "type_widened": ("info", "was widened from {before} to {after}"),
    "became_not_null": ("info", "can no longer be NULL"),
    "became_readable": ("info", "can be read again"),
    "kind_changed": ("info", "changed from {before} to {after}"),
    "case_changed": ("info", "changed its letter case to {after}"),
}
_READABILITY = ("readable", "unreadable")
_NULLABILITY = {True: "nullable", False: "not null"}


@dataclass(frozen=True)
class Place:
    """A table's three names, exactly as stored. A dbt_schema_drift table tells only the last."""

    database: str | None
    schema: str | None
    name: str

    @classmethod
    def of(cls, relation: Relation) -> Place:
        return cls(relation.database or None, relation.schema or None, relation.name)

    def as_relation(self) -> Relation:
        return Relation(self.database or "", self.schema or "", self.name)


@dataclass(frozen=True, kw_only=True)
class Change:
    """One difference between two profiles."""

    table: str
    column: str | None
    change: str
    severity: str
    before: str | None
    after: str | None
    renamed_to: str | None
    #: The change as a sentence without a full stop.
    detail: str
    relation: Place
    #: The snapshot that first showed it, where the history tells.
    since: datetime | None = None
    impact: Impact | None = None

    @property
    def identity(self) -> str:
        """What changed, whatever its severity, time or impact."""
        return json.dumps([*self.relation.as_relation(), self.column, self.change, self.before, self.after])

    @property
    def acceptable(self) -> bool:
        """Whether accepting can end it."""
        return self.change != "default_served"

    def reaches(self, severity: str) -> bool:
        """Whether it is at least that severe. Nothing reaches ``never``."""
        return severity in SEVERITIES and SEVERITIES.index(self.severity) <= SEVERITIES.index(severity)


def fingerprint_of(changes: Iterable[Change]) -> str:
    """The same for the same changes, in any order and at any time."""
    return hashlib.sha256("\n".join(sorted(change.identity for change in changes)).encode()).hexdigest()[:16]


class _Difference(NamedTuple):
    change: str
    column: str | None = None
    before: str | None = None
    after: str | None = None
    renamed_to: str | None = None
    #: The warehouse's words, which may vary from night to night and so are no part of the change's identity.
    reason: str | None = None


class Grader:
    """Compares profiles by one warehouse's rules, with the user's own severities."""

    def __init__(self, dialect: Dialect, severities: Mapping[str, str] | None = None) -> None:
        self.parse_type, self.stale_kinds = dialect.parse_type, dialect.catalog.stale_columns
        self.severities = {change: severity for change, (severity, _) in CHANGES.items()}
        self.wording = {change: words for change, (_, words) in CHANGES.items()}
        if dialect.names.columns_case_sensitive:
            self.severities["case_changed"] = "breaking"
        if dialect.catalog.hides_tables:
            self.wording["table_missing"] = "is missing: dropped or no longer visible"
        self.severities |= severities or {}

    def changes(self, label: str, before: TableProfile | None, after: TableProfile) -> list[Change]:
        """What happened to one table. ``before`` is None if the older profile lacks it."""
        return [self._graded(label, after.relation, difference) for difference in self._table(before, after)]

    def _graded(self, label: str, relation: Relation, found: _Difference) -> Change:
        subject = label if found.column is None else f"{label}.{found.column}"
        hint = f", perhaps renamed to {found.renamed_to}" if found.renamed_to else ""
        facts = found._asdict()
        hint += f" ({reason})" if (reason := facts.pop("reason")) else ""
        return Change(
            table=label,
            severity=self.severities[found.change],
            detail=f"{subject} {self.wording[found.change].format(**facts)}{hint}",
            relation=Place.of(relation),
            **facts,
        )

    def _table(self, before: TableProfile | None, after: TableProfile) -> Iterator[_Difference]:
        if before is None or before.missing:
            if not after.missing:
                yield _Difference("table_added", after=after.kind)
        elif after.missing:
            yield _Difference("table_missing", before=before.kind)
        else:
            other_kind = bool(before.kind and after.kind and before.kind != after.kind)
            if other_kind:
                yield _Difference("kind_changed", None, before.kind, after.kind)
            yield from _readability(before, after)
            if unseen(after, self.stale_kinds) and not unseen(before, self.stale_kinds):
                return
            for found in self._columns(*_comparable(before, after)):
                # A view cannot declare NOT NULL, so its columns say nothing about the data.
                if not (other_kind and found.change.startswith("became_")):
                    yield found

    def _columns(self, before: list[ProfiledColumn], after: list[ProfiledColumn]) -> Iterator[_Difference]:
        kept = same_columns(before, after)
        renames = likely_renames(before, after, kept, self.parse_type)
        old_parents, new_parents = ({column.parent for column in side} for side in (before, after))
        present = {old: new for old, new in kept.items() if not old.retired}
        # The fields of a struct that came, went or became something else are not changes of their own.
        structs = {old.name: new.name for old, new in present.items() if old.name in old_parents}
        unchanged = {new.name for old, new in present.items() if old.name in structs and old.data_type == new.data_type}
        structs = {old: new for old, new in structs.items() if new in new_parents or new in unchanged}
        for old in before:
            if old in present:
                yield from self._column(old, present[old], is_struct=old.name in structs)
            elif not old.retired and (old.parent is None or old.parent in structs):
                hint = renames[old].name if old in renames else None
                yield _Difference("column_missing", old.name, old.data_type, renamed_to=hint)
        known = set(present.values())
        returned = {new: old for old, new in kept.items() if old.retired}
        for new in after:
            if new not in known and (new.parent is None or new.parent in structs.values()):
                yield _Difference("column_added", new.name, after=new.data_type)
                # The safe select has kept the retired type alive in the models, and now gives them the new one.
                if (retired := returned.get(new)) and (change := self._type_change(retired, new)):
                    yield _Difference(change, retired.name, retired.data_type, new.data_type)

    def _column(self, old: ProfiledColumn, new: ProfiledColumn, *, is_struct: bool) -> Iterator[_Difference]:
        if _own_name(old) != _own_name(new) and not (old.legacy or new.legacy):
            yield _Difference("case_changed", old.name, old.name, new.name)
        if change := self._struct_change(old, new) if is_struct else self._type_change(old, new):
            yield _Difference(change, old.name, old.data_type, new.data_type)
        if old.details != new.details and old.details is not None and new.details is not None:
            yield from _detail_changes(old, new, retyped=change == CHANGED)
        if old.nullable is not None and new.nullable is not None and old.nullable != new.nullable:
            change = "became_nullable" if new.nullable else "became_not_null"
            yield _Difference(change, old.name, _NULLABILITY[old.nullable], _NULLABILITY[new.nullable])
        if new.is_empty and (old.has_values or new.values_seen_at not in (None, old.values_seen_at)):
            yield _Difference("column_emptied", old.name, "has values", "all null")

    def _struct_change(self, old: ProfiledColumn, new: ProfiledColumn) -> str | None:
        return holder_change(self.parse_type(old.data_type), self.parse_type(new.data_type))

    def _type_change(self, old: ProfiledColumn, new: ProfiledColumn) -> str | None:
        before, after = self.parse_type(spelt_like(old, new)), self.parse_type(spelt_like(new, old))
        if not any(column.legacy and "(" not in column.data_type for column in (old, new)):
            return type_change(before, after)
        # These rows come from information_schema, which leaves out lengths and calls many types USER-DEFINED.
        if before.name == after.name:
            return None
        if Kind.OTHER in (before.kind, after.kind):
            was = old.category if before.kind is Kind.OTHER else category(before)
            now = new.category if after.kind is Kind.OTHER else category(after)
            return CHANGED if was != now and {was, now} & {"numeric", "date"} else None
        return type_change(self.parse_type(before.name), self.parse_type(after.name))


def _detail_changes(old: ProfiledColumn, new: ProfiledColumn, *, retyped: bool) -> Iterator[_Difference]:
    if retyped:
        return
    was, now = details_of(old), details_of(new)
    if change := definition_change(was.definition, now.definition):
        spellings = (f"{old.data_type} {was.definition or ''}", f"{new.data_type} {now.definition or ''}")
        yield _Difference(change, old.name, *map(str.strip, spellings))
    if was.collation != now.collation:
        yield _Difference("collation_changed", old.name, was.collation or "the default", now.collation or "the default")


def _readability(before: TableProfile, after: TableProfile) -> Iterator[_Difference]:
    """One finding where all of a table's columns are affected, and else one for each."""
    if not any(column.details and details_of(column).unreadable for column in (*before.columns, *after.columns)):
        return
    old, new = ([each for each in side.columns if not (each.parent or each.retired)] for side in (before, after))
    # A profile without details does not tell whether the role ever had the grant.
    pairs = [
        (was.name, details_of(was).unreadable, details_of(now).unreadable)
        for was, now in same_columns(old, new).items()
        if now.details is not None and (was.details is not None or not details_of(now).denied)
    ]
    lost = [(name, reason) for name, earlier, reason in pairs if reason and not earlier]
    regained: list[str | None] = [name for name, earlier, reason in pairs if earlier and not reason]
    if (broken(after) and not broken(before)) or (lost and all(details_of(each).unreadable for each in new)):
        yield _Difference("table_unreadable", None, *_READABILITY, reason=broken(after) or lost[0][1])
    else:
        yield from (_Difference("column_unreadable", name, *_READABILITY, reason=reason) for name, reason in lost)
    for name in [None] if regained and len(regained) == len(pairs) else regained:
        yield _Difference("became_readable", name, *reversed(_READABILITY))


def _comparable(before: TableProfile, after: TableProfile) -> list[list[ProfiledColumn]]:
    """Both sides' columns, without the fields that the other side's profile could not have listed."""
    old, new = list(before.columns), [column for column in after.columns if not column.retired]
    if any(column.legacy and not column.retired for column in (*old, *new)):
        return [[column for column in side if not column.parent] for side in (old, new)]
    return [_without_unseen_fields(old, new), _without_unseen_fields(new, old)]


def _without_unseen_fields(columns: list[ProfiledColumn], others: list[ProfiledColumn]) -> list[ProfiledColumn]:
    """A profile without details has no fields for some sorts of struct."""
    hidden = {other.name for other in others if other.details is None} - {other.parent for other in others}
    return [column for column in columns if column.details is None or column.parent not in hidden]


def _own_name(column: ProfiledColumn) -> str:
    return column.name[len(column.parent or "") :]
