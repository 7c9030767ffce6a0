"""Accept drift: check it against the review, work out the new bases, and write them with their history."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.drift import AcceptArguments
from airflow_dbt_audit.core.names import match_name
from airflow_dbt_audit.core.tables import Relation
from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.drift.accept.new_base import new_base
from airflow_dbt_audit.drift.accept.renames import resolve_renames
from airflow_dbt_audit.drift.accept.review import reviewed_drift
from airflow_dbt_audit.drift.detect.grading import Grader
from airflow_dbt_audit.drift.detect.profile_pairs import PairedProfiles, ProfilePair, changes_of
from airflow_dbt_audit.drift.fingerprint import fingerprint_of
from airflow_dbt_audit.drift.snapshot.from_catalog import remembering_values
from airflow_dbt_audit.drift.table_selection import TableSelection, optional_manifest
from airflow_dbt_audit.profiles import statements
from airflow_dbt_audit.profiles.history import TableVersion
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfileNames, TableProfile
from airflow_dbt_audit.reports.drift_wording import rename_offer
from airflow_dbt_audit.results.drift import AcceptResult, ColumnRename
from airflow_dbt_audit.results.schema_changes import SchemaChange, TableName
from airflow_dbt_audit.safe_select.columns import unquoted
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.writes import Step, WritePlan, rewrite

log = logging.getLogger(__name__)


@takes(AcceptArguments)
def accept_profile(hook: Warehouse, arguments: AcceptArguments) -> AcceptResult:
    """Make the current profile the base. The old base stays in the history, and a missing column stays as retired."""
    with hook.session():
        store = ProfileStore(Catalog(hook), arguments.profile_table, must_exist=True)
        manifest = optional_manifest(arguments.manifest)
        selection = TableSelection.read(store.catalog, manifest, arguments.tables, arguments.exclude_tables)
        store.create()
        return rewrite(store.table, lambda: _plan(store, arguments, selection, manifest))


def _plan(
    store: ProfileStore, arguments: AcceptArguments, selection: TableSelection, manifest: Manifest | None
) -> WritePlan[AcceptResult]:
    names, grader = ProfileNames(arguments.base_profile, arguments.current_profile), Grader(store.dialect)
    paired, changes, later = reviewed_drift(store, names, selection, arguments.fingerprint)
    later = later or []
    held = set(map(_subject, later)) - set(map(_subject, set(changes).difference(later)))
    columns = _stored_columns(store, names, paired, arguments.columns) if arguments.columns else []
    renames = resolve_renames(store, arguments.renames, paired.pairs, manifest) if arguments.renames else {}
    rebased = []
    for pair in paired.pairs:
        held_here = {column for relation, column in held if relation == pair.current.relation}
        if base := new_base(pair, grader, columns, renames.get(pair.current.relation, {}), held_here):
            rebased.append((pair, base))
    remaining = {each.identity for each in changes_of(store, [pair._replace(base=base) for pair, base in rebased])}
    accepted = [each for each in changes_of(store, [pair for pair, _ in rebased]) if each.identity not in remaining]
    log.info("Accepting %s.", plural(len(accepted), "change"))
    result = AcceptResult(
        passed=True,
        warnings=(*paired.warnings, *_warnings(accepted, later, renames)),
        profile_table=store.table.label,
        profile_relation=TableName.of(store.table.relation),
        relations=tuple(dict.fromkeys(change.relation for change in accepted)),
        base_profile=names.base,
        current_profile=names.current,
        fingerprint=fingerprint_of(accepted),
        change_count=len(accepted),
        changes=tuple(accepted),
        renames=tuple(
            ColumnRename(table=store.label(relation), column=old, renamed_to=new)
            for relation, of_table in renames.items()
            for old, new in of_table.items()
        ),
    )
    # What was read from the catalog becomes the current profile too, since safe selects go by that.
    live = [pair.current for pair, _ in rebased if pair.current.relation in paired.live]
    seen = list(map(selection.settings.masking, _with_stored_contents(store, names.current, live)))
    return WritePlan(_steps(store, names, seen, rebased), result)


def _with_stored_contents(store: ProfileStore, profile: str, live: Sequence[TableProfile]) -> list[TableProfile]:
    """The catalog shows no rows, so drift that a snapshot found in them has to stay open."""
    stored = store.read([profile], [table.relation for table in live])[profile] if live else {}
    return [table if table.missing else remembering_values(table, stored.get(table.relation)) for table in live]


def _steps(
    store: ProfileStore, names: ProfileNames, seen: list[TableProfile], rebased: list[tuple[ProfilePair, TableProfile]]
) -> list[Step]:
    now = datetime.now(UTC)
    versions = [
        *(TableVersion.adopted(names.base, pair.base, now) for pair, _ in rebased if pair.base),
        *(TableVersion(names.current, "profiled", now, table) for table in seen),
        *(TableVersion(names.base, "accepted", now, base) for _, base in rebased),
    ]
    return [
        *statements.replace(store, names.current, seen),
        *statements.remove(store, names, [base.relation for _, base in rebased if base.missing]),
        *statements.replace(store, names.base, [base for _, base in rebased if not base.missing]),
        store.history.append(versions, {}),
    ]


def _subject(change: SchemaChange) -> tuple[Relation, str | None]:
    return change.relation.as_relation(), change.column


def _stored_columns(
    store: ProfileStore, names: ProfileNames, paired: PairedProfiles, typed: Sequence[str]
) -> list[str]:
    """Cut the names as the warehouse would, once each is known to be a column of some table."""
    rules = store.dialect.names
    tables = [table for profile in store.read(names, paired.checked).values() for table in profile.values()]
    tables += [table for pair in paired.pairs for table in pair if table]
    known = {column.name.lower() for table in tables for column in table.columns}
    known |= {path.lower() for table in tables if table.contents for path in table.contents.keys}
    for name in typed:
        match_name(name, known, where=store.listing(paired.checked), rules=rules)
    return [name if name.lower() in known or name == rules.cut(name) else rules.cut(unquoted(name)) for name in typed]


def _warnings(
    accepted: Sequence[SchemaChange], later: Sequence[SchemaChange], renames: Mapping[Relation, Mapping[str, str]]
) -> Iterator[str]:
    if gone := [change.table for change in accepted if change.change == "table_missing"]:
        yield f"Forgotten: {listing(gone)}. Remove it wherever tables names it."
    unnamed = [each for each in accepted if each.column not in renames.get(each.relation.as_relation(), {})]
    if offer := rename_offer(unnamed):
        yield f"Safe selects give defaults for what is missing. If it was renamed, accept again with {offer}."
    if later:
        yield f"Not accepted, since it came after the review: {listing([change.detail for change in later], 3)}."
