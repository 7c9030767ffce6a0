"""Tell how tables differ from their accepted shape."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from os import PathLike
from typing import Any

from airflow_dbt_audit.dbt.manifest import Manifest
from airflow_dbt_audit.drift import scope
from airflow_dbt_audit.drift.changes import SEVERITIES, Change, Grader, Place, fingerprint_of
from airflow_dbt_audit.drift.comparison import changes_of, live_comparison, require_fresh, stored_comparison
from airflow_dbt_audit.drift.history import events_of
from airflow_dbt_audit.drift.impact import Changed, assess_impact
from airflow_dbt_audit.drift.options import Options, read_options
from airflow_dbt_audit.drift.results import DriftResult, Event, count_by_severity
from airflow_dbt_audit.drift.store import ProfileStore
from airflow_dbt_audit.drift.versions import History
from airflow_dbt_audit.reports.document import listing, plural
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.profile_history import require_profiles
from airflow_dbt_audit.warehouse.protocol import Warehouse

log = logging.getLogger(__name__)

_RECENT_EVENTS = 100


def detect_drift(
    hook: Warehouse,
    *,
    profile_table: str,
    tables: str | Sequence[str] | None = None,
    exclude_tables: str | Sequence[str] | None = None,
    base_profile: str = "base",
    current_profile: str = "current",
    fail_on: str = "breaking",
    severities: Mapping[str, str] | None = None,
    max_profile_age: timedelta | float | None = None,
    live: bool = False,
    manifest: str | PathLike[str] | None = None,
    usage: Mapping[str, Any] | None = None,
) -> DriftResult:
    """List the changes from the base profile to the current one, graded by harm. Nothing is written.

    :param profile_table: where profiles are kept.
    :param tables: names, patterns, or ``source()`` and ``ref()`` calls; by default all that are profiled.
    :param exclude_tables: names or patterns to leave out.
    :param base_profile: the profile that holds the accepted shapes.
    :param current_profile: the profile that holds the latest snapshot.
    :param fail_on: the least severity that fails the check: breaking, warning or info; or never.
    :param severities: other severities for kinds of change, such as ``{"column_added": "warning"}``.
    :param max_profile_age: a current profile older than this (a timedelta, or seconds) is an error.
    :param live: read the catalog itself instead of the current profile.
    :param manifest: dbt's manifest.json; each change then lists the models and exposures that it reaches.
    :param usage: a result of ``check_usage``; with ``manifest``, it tells how many people read those models.
    """
    options = read_options(
        profile_table=profile_table,
        tables=tables,
        exclude_tables=exclude_tables,
        base_profile=base_profile,
        current_profile=current_profile,
        fail_on=fail_on,
        severities=severities,
        max_profile_age=max_profile_age,
        live=live,
        manifest=manifest,
        usage=usage,
    )
    project = options.load_manifest()
    with hook.session():
        catalog = Catalog(hook)
        store = ProfileStore(catalog, options.profile_table)
        require_profiles(store.table)
        names, exclude = (
            scope.table_names(catalog, texts, project) for texts in (options.tables, options.exclude_tables)
        )
        with hook.snapshot():
            checked, pairs, warnings = (live_comparison if options.live else stored_comparison)(
                store, options, names, exclude
            )
        if options.max_profile_age is not None and not options.live:
            require_fresh(store, checked, options.max_profile_age)
        changes = changes_of(store, Grader(hook.dialect, options.severities), pairs)
        log.info("Found %s in %s.", plural(len(changes), "change"), plural(len(checked), "table"))
        events = _events(store, options, changes)
        changes = _dated(changes, events)
        if project:
            changes = _with_impact(hook, changes, project, usage)
            warnings += _outside(project, changes)
        return DriftResult(
            passed=not any(change.reaches(options.fail_on) for change in changes),
            warnings=tuple(warnings),
            profile_table=store.table.label,
            profile_relation=Place.of(store.table.relation),
            relations=tuple(map(Place.of, sorted(checked))),
            base_profile=options.base_profile,
            current_profile=options.current_profile,
            live=options.live,
            profiled_at=min(filter(None, checked.values()), default=None),
            fail_on=options.fail_on,
            tables_checked=len(checked),
            fingerprint=fingerprint_of(changes),
            counts=count_by_severity(changes),
            changes=tuple(changes),
            history=tuple(events[-_RECENT_EVENTS:]),
        )


def _events(store: ProfileStore, options: Options, changes: Sequence[Change]) -> list[Event]:
    if not changes:
        return []
    drifted = {change.relation.as_relation() for change in changes}
    return events_of(store, options, History(store).versions([options.base_profile, options.current_profile], drifted))


def _dated(changes: Sequence[Change], events: Sequence[Event]) -> list[Change]:
    # Only a column's last event of a kind can have led to its present state.
    last = {(event.table, event.column, event.change): event for event in events}

    def dated(change: Change) -> Change:
        event = last.get((change.table, change.column, change.change))
        return replace(change, since=event.at) if event and event.after == change.after else change

    return list(map(dated, changes))


def _with_impact(hook: Warehouse, changes: Sequence[Change], project: Manifest, usage: Any) -> list[Change]:
    """Within a severity, the change that breaks the most models comes first, since an alert leads with it."""
    changed = [Changed(each.relation.as_relation(), each.column, each.change, each.severity) for each in changes]
    impacts = assess_impact(changed, project, hook.dialect, usage)
    return sorted((replace(change, impact=impact) for change, impact in zip(changes, impacts, strict=True)), key=_harm)


def _harm(change: Change) -> tuple[int, int, int]:
    models = change.impact.models if change.impact else ()
    return SEVERITIES.index(change.severity), -sum(model.status == "breaks" for model in models), -len(models)


def _outside(project: Manifest, changes: Sequence[Change]) -> list[str]:
    if not (tables := sorted({change.table for change in changes if change.impact is None})):
        return []
    return [
        f"The manifest {project.origin} has no source or model for {listing(tables)}, so the impact there is not "
        "known. If it should have, it may be from another dbt target."
    ]
