"""Tell how tables differ from their accepted shape."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.drift import DriftArguments
from airflow_dbt_audit.dbt.manifest import Manifest, load_manifest
from airflow_dbt_audit.drift.detect.changes import SEVERITIES, Change, Grader, Place, fingerprint_of
from airflow_dbt_audit.drift.detect.profile_pairs import Comparison, changes_of, live_comparison, stored_comparison
from airflow_dbt_audit.drift.detect.served_defaults import Served, as_change, retired_columns, served_defaults
from airflow_dbt_audit.drift.detect.unreadable import unchecked, without_other_grants
from airflow_dbt_audit.drift.history import with_dates
from airflow_dbt_audit.drift.impact.assess import Changed, assess_impact
from airflow_dbt_audit.drift.snapshot import table_selection as scope
from airflow_dbt_audit.profiles.renames import former_names
from airflow_dbt_audit.profiles.store import ProfileStore
from airflow_dbt_audit.profiles.tables import require_profiles
from airflow_dbt_audit.reports.document import listing, plural
from airflow_dbt_audit.results.drift import DriftResult, count_by_severity
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.protocol import Warehouse

log = logging.getLogger(__name__)

_RECENT_EVENTS = 100


@takes(DriftArguments)
def detect_drift(hook: Warehouse, options: DriftArguments) -> DriftResult:
    """List the changes from the base profile to the current one, graded by harm. Nothing is written."""
    project = None if options.manifest is None else load_manifest(options.manifest)
    with hook.session():
        catalog = Catalog(hook)
        store = ProfileStore(catalog, options.profile_table)
        require_profiles(store.table)
        names, exclude = (
            scope.table_names(catalog, texts, project) for texts in (options.tables, options.exclude_tables)
        )
        with hook.snapshot():
            comparison = (live_comparison if options.live else stored_comparison)(store, options, names, exclude)
        checked, grader = comparison.checked, Grader(hook.dialect, options.severities)
        changes, of_grants = without_other_grants(store, comparison, changes_of(store, grader, comparison.pairs))
        unread, of_unread = unchecked(store, comparison, changes)
        warnings = [*comparison.warnings, *of_grants, *of_unread]
        served = served_defaults(store, comparison.stored_pairs, project) if project else {}
        changes += [as_change(store, grader, column, values) for column, values in served.items()]
        log.info("Found %s in %s.", plural(len(changes), "change"), plural(len(checked), "table"))
        changes, events = with_dates(store, options, changes)
        if project:
            changes = _with_impact(hook, changes, comparison, served, project, options.usage)
            warnings += _outside(project, changes)
        return DriftResult(
            passed=not any(change.reaches(options.fail_on) for change in changes),
            warnings=tuple(warnings),
            profile_table=store.table.label,
            profile_relation=Place.of(store.table.relation),
            relations=tuple(map(Place.of, sorted(checked))),
            base_profile=options.base_profile,
            current_profile=options.current_profile,
            live=options.live or (bool(checked) and len(comparison.live) == len(checked)),
            profiled_at=min(filter(None, checked.values()), default=None),
            fail_on=options.fail_on,
            tables_checked=len(checked) - len(unread),
            fingerprint=fingerprint_of(change for change in changes if change.acceptable),
            counts=count_by_severity(changes),
            changes=tuple(changes),
            history=tuple(events[-_RECENT_EVENTS:]),
            retired_columns=() if project else retired_columns(store, comparison.stored_pairs),
        )


def _with_impact(
    hook: Warehouse, changes: Sequence[Change], comparison: Comparison, served: Served, project: Manifest, usage: Any
) -> list[Change]:
    bases = {pair.current.relation: pair.base.columns for pair in comparison.pairs if pair.base}
    stale = {pair.current.relation: pair.current for pair in comparison.stale_pairs}

    def changed(change: Change) -> Changed:
        relation = change.relation.as_relation()
        former = former_names(bases.get(relation, ()), change.column) if change.column else ()
        is_unprofiled = relation in stale and any(column.name == change.column for column in stale[relation].columns)
        return Changed(relation, change.column, change.change, change.severity, former, is_unprofiled)

    defaults = {(column.relation, column.name): values for column, values in served.items()}
    impacts = assess_impact(list(map(changed, changes)), project, hook.dialect, usage, defaults)
    return sorted((replace(change, impact=impact) for change, impact in zip(changes, impacts, strict=True)), key=_harm)


def _harm(change: Change) -> tuple[float, ...]:
    """An alert leads with the first: the most severe, one that can stop a build, the newest, the widest."""
    statuses = Counter(model.status for model in change.impact.models) if change.impact else Counter()
    can_stop = bool(statuses["breaks"] or statuses["may_break"] or (change.impact and change.impact.failing_tests))
    # A change that no snapshot has shown yet is the newest of all.
    newness = change.since.timestamp() if change.since else math.inf
    reach = statuses["breaks"], statuses["may_break"], statuses.total()
    return SEVERITIES.index(change.severity), -can_stop, -bool(statuses), -newness, *(-count for count in reach)


def _outside(project: Manifest, changes: Sequence[Change]) -> list[str]:
    if not (tables := sorted({change.table for change in changes if change.impact is None})):
        return []
    return [
        f"The manifest {project.origin} has no source or model for {listing(tables)}, so the impact there is not "
        "known. If it should have, it may be from another dbt target."
    ]
