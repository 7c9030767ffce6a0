"""Walk two profiles of a table: find what came and went, run the rules on the rest, and grade it all by harm."""

from collections.abc import Callable, Iterator, Mapping

from airflow_dbt_audit.core.change_kinds import CHANGE_KINDS
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.drift.detect.content_rules import CONTENT_RULES
from airflow_dbt_audit.drift.detect.rules import (
    COLUMN_RULES,
    TABLE_RULES,
    MatchedColumn,
    MatchedTable,
    SchemaDifference,
)
from airflow_dbt_audit.drift.detect.type_changes import column_type_change, holder_change
from airflow_dbt_audit.profiles.column_details import why_unseen
from airflow_dbt_audit.profiles.column_pairs import likely_renames, same_columns
from airflow_dbt_audit.profiles.table_profile import ProfiledColumn, TableProfile
from airflow_dbt_audit.results.schema_changes import SchemaChange, TableName
from airflow_dbt_audit.warehouse.dialect.base import Dialect


class Grader:
    """A grader compares profiles by one warehouse's rules, with the user's own severities for each table."""

    def __init__(
        self, dialect: Dialect, severities: Callable[[Relation], Mapping[str, str]] = lambda relation: {}
    ) -> None:
        self._parse_type, self._stale_kinds = dialect.parse_type, dialect.catalog.stale_columns
        self._severities = {"case_changed": "breaking"} if dialect.names.columns_case_sensitive else {}
        self._own_severities = severities
        hidden = {"table_missing": "is missing: dropped or no longer visible"}
        self._wording = hidden if dialect.catalog.hides_tables else {}

    def changes(self, label: str, before: TableProfile | None, after: TableProfile) -> list[SchemaChange]:
        """Return what happened to one table. ``before`` is None if the older profile lacks it."""
        return [self.grade(label, after.relation, difference) for difference in self._table(before, after)]

    def grade(self, label: str, relation: Relation, found: SchemaDifference) -> SchemaChange:
        """Give a difference its severity and its sentence."""
        kind = CHANGE_KINDS[found.change]
        subject = label if found.column is None else f"{label}.{found.column}"
        words = self._wording.get(found.change, kind.wording).format(**found._asdict())
        return SchemaChange(
            table=label,
            column=found.column,
            change=found.change,
            severity={**self._severities, **self._own_severities(relation)}.get(found.change, kind.severity),
            before=found.before,
            after=found.after,
            renamed_to=found.renamed_to,
            detail=f"{subject} {words}" + (f", perhaps renamed to {found.renamed_to}" if found.renamed_to else ""),
            relation=TableName.of(relation),
            since=found.since,
        )

    def _table(self, before: TableProfile | None, after: TableProfile) -> Iterator[SchemaDifference]:
        if before is None or before.missing:
            if not after.missing:
                yield SchemaDifference("table_added", after=after.kind)
        elif after.missing:
            yield SchemaDifference("table_missing", before=before.kind)
        else:
            table = MatchedTable(before, after)
            yield from (found for rule in TABLE_RULES for found in rule(table))
            if why_unseen(before, self._stale_kinds) or not why_unseen(after, self._stale_kinds):
                yield from self._columns(table)
            if after.contents:
                yield from (found for rule in CONTENT_RULES for found in rule(table))

    def _columns(self, table: MatchedTable) -> Iterator[SchemaDifference]:
        before, after = _comparable(table)
        kept = same_columns(before, after)
        renames = {old: new.name for old, new in likely_renames(before, after, kept, self._parse_type).items()}
        present = {old: new for old, new in kept.items() if not old.retired}
        # The fields of a struct that came, went or became something else are not changes of their own.
        old_parents, new_parents = ({column.parent for column in side} for side in (before, after))
        structs = {
            old.name: new.name
            for old, new in present.items()
            if old.name in old_parents and (new.name in new_parents or old.data_type == new.data_type)
        }
        for old in before:
            if new := present.get(old):
                column = MatchedColumn(table, old, new, self._type_change(old, new, is_struct=old.name in structs))
                yield from (found for rule in COLUMN_RULES for found in rule(column))
            elif not old.retired and (old.parent is None or old.parent in structs):
                yield SchemaDifference("column_missing", old.name, old.data_type, renamed_to=renames.get(old))
        known = set(present.values())
        returned = {new: old for old, new in kept.items() if old.retired}
        for new in after:
            if new not in known and (new.parent is None or new.parent in structs.values()):
                yield SchemaDifference("column_added", new.name, after=new.data_type)
                # The safe select has kept the retired type alive in the models, and now gives them the new one.
                if (retired := returned.get(new)) and (change := self._type_change(retired, new)):
                    yield SchemaDifference(change, retired.name, retired.data_type, new.data_type)

    def _type_change(self, old: ProfiledColumn, new: ProfiledColumn, *, is_struct: bool = False) -> str | None:
        if is_struct:
            return holder_change(self._parse_type(old.data_type), self._parse_type(new.data_type))
        return column_type_change(old, new, self._parse_type)


def _comparable(table: MatchedTable) -> list[list[ProfiledColumn]]:
    """Return both sides' columns, without the fields that the other side's profile could not have listed."""
    old, new = list(table.old.columns), [column for column in table.new.columns if not column.retired]
    if not all(column.exact_type or column.retired for column in (*old, *new)):
        return [[column for column in side if not column.parent] for side in (old, new)]
    return [_without_unseen_fields(old, new), _without_unseen_fields(new, old)]


def _without_unseen_fields(columns: list[ProfiledColumn], others: list[ProfiledColumn]) -> list[ProfiledColumn]:
    """A profile without details has no fields for some sorts of struct."""
    hidden = {other.name for other in others if other.details is None} - {other.parent for other in others}
    return [column for column in columns if column.details is None or column.parent not in hidden]
