"""Check for drift: pair the profiles, grade their differences, add the served defaults, and assess the impact."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.drift import DriftArguments, as_timedelta
from airflow_dbt_audit.core.change_kinds import SEVERITIES
from airflow_dbt_audit.core.wording import listing, plural
from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.drift.detect.grading import Grader
from airflow_dbt_audit.drift.detect.profile_pairs import (
    PairedProfiles,
    changes_of,
    pair_with_catalog,
    pair_with_current,
)
from airflow_dbt_audit.drift.detect.served_defaults import as_changes, retired_columns, served_defaults
from airflow_dbt_audit.drift.detect.timeline import with_dates
from airflow_dbt_audit.drift.detect.unreadable import unchecked, without_other_grants
from airflow_dbt_audit.drift.fingerprint import fingerprint_of
from airflow_dbt_audit.drift.impact.assess import assess_impact
from airflow_dbt_audit.drift.impact.effects import TracedChange
from airflow_dbt_audit.drift.table_selection import TableSelection, optional_manifest
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.table_profile import ProfileNames
from airflow_dbt_audit.results.drift import DriftResult, count_by_severity
from airflow_dbt_audit.results.schema_changes import SchemaChange, TableName
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.client import Warehouse

log = logging.getLogger(__name__)

_RECENT_EVENTS = 100


@takes(DriftArguments)
def detect_drift(hook: Warehouse, arguments: DriftArguments) -> DriftResult:
    """List the changes from the base profile to the current one, graded by harm. Nothing is written."""
    manifest = optional_manifest(arguments.manifest)
    names = ProfileNames(arguments.base_profile, arguments.current_profile)
    with hook.session():
        store = ProfileStore(Catalog(hook), arguments.profile_table, must_exist=True)
        selection = TableSelection.read(store.catalog, manifest, arguments.tables, arguments.exclude_tables)
        with hook.snapshot():
            if arguments.live:
                paired = pair_with_catalog(store, names.base, selection)
            else:
                paired = pair_with_current(store, names, selection, as_timedelta(arguments.max_profile_age))
        options = cache(selection.settings.options)
        grader = Grader(
            hook.dialect, lambda table: {**options(table).get("severities", {}), **(arguments.severities or {})}
        )
        checked = paired.checked
        changes, grant_warnings = without_other_grants(store, paired, changes_of(store, paired.pairs, grader))
        unread, unread_warnings = unchecked(store, paired, changes)
        served = served_defaults(store, paired.stored_pairs, manifest) if manifest else {}
        changes += as_changes(store, grader, served)
        log.info("Found %s in %s.", plural(len(changes), "change"), plural(len(checked), "table"))
        changes, events = with_dates(store, names, changes)
        if manifest:
            defaults = {(column.relation, column.name): values for column, values in served.items()}
            impacts = assess_impact(list(_traced(changes, paired)), manifest, hook.dialect, arguments.usage, defaults)
            changes = [replace(change, impact=impact) for change, impact in zip(changes, impacts, strict=True)]
            changes.sort(key=_harm)
        thresholds = [(change, _fail_on(arguments, options(change.relation.as_relation()))) for change in changes]
        failed_on = next((threshold for change, threshold in thresholds if change.reaches(threshold)), None)
        return DriftResult(
            passed=failed_on is None,
            warnings=(*paired.warnings, *grant_warnings, *unread_warnings, *_warn_outside(manifest, changes)),
            profile_table=store.table.label,
            profile_relation=TableName.of(store.table.relation),
            relations=tuple(map(TableName.of, sorted(checked))),
            base_profile=names.base,
            current_profile=names.current,
            live=arguments.live or (bool(checked) and len(paired.live) == len(checked)),
            profiled_at=min(filter(None, checked.values()), default=None),
            fail_on=failed_on or arguments.fail_on,
            tables_checked=len(checked) - len(unread),
            fingerprint=fingerprint_of(change for change in changes if change.acceptable),
            counts=count_by_severity(changes),
            changes=tuple(changes),
            history=tuple(events[-_RECENT_EVENTS:]),
            retired_columns=() if manifest else retired_columns(store, paired.stored_pairs),
        )


def _fail_on(arguments: DriftArguments, options: Mapping[str, Any]) -> str:
    return arguments.given.get("fail_on") or options.get("fail_on") or arguments.fail_on


def _traced(changes: Sequence[SchemaChange], paired: PairedProfiles) -> Iterator[TracedChange]:
    bases = {pair.current.relation: pair.base.columns for pair in paired.pairs if pair.base}
    in_stale = {(table.relation, column.name) for _, table in paired.stale_pairs for column in table.columns}
    for change in changes:
        relation, names = change.relation.as_relation(), [change.column] if change.column else []
        # The list grows while it is walked, and so follows a chain of accepted renames.
        for new in names:
            names += [old.name for old in bases.get(relation, ()) if old.renamed_to == new and old.name not in names]
        is_unprofiled = (relation, change.column) in in_stale
        yield TracedChange(relation, change.column, change.change, change.severity, tuple(names[1:]), is_unprofiled)


def _harm(change: SchemaChange) -> tuple[float, ...]:
    """An alert leads with the first change: the most severe, one that can stop a build, the newest, the widest."""
    statuses = Counter(model.status for model in change.impact.models) if change.impact else Counter()
    can_stop = bool(statuses["breaks"] or statuses["may_break"] or (change.impact and change.impact.failing_tests))
    # A change that no snapshot has shown yet is the newest of all.
    newness = change.since.timestamp() if change.since else math.inf
    reach = statuses["breaks"], statuses["may_break"], statuses.total()
    return SEVERITIES.index(change.severity), -can_stop, -bool(statuses), -newness, *(-count for count in reach)


def _warn_outside(manifest: Manifest | None, changes: Sequence[SchemaChange]) -> Iterator[str]:
    if manifest and (tables := sorted({change.table for change in changes if change.impact is None})):
        yield (
            f"The manifest {manifest.origin} has no source or model for {listing(tables)}, so the impact there is not "
            "known. If it should have, it may be from another dbt target."
        )
