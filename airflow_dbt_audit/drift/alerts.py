"""Decide whether drift is news, and remember what was announced."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from airflow_dbt_audit.arguments.drift import AlertArguments, as_timedelta
from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.change_kinds import without_quoted_values
from airflow_dbt_audit.core.types import Kind
from airflow_dbt_audit.core.wording import one_line, plural
from airflow_dbt_audit.drift.fingerprint import fingerprint_of
from airflow_dbt_audit.profiles.tables import FORMAT_VERSION, PROFILES
from airflow_dbt_audit.reports.drift_wording import bullets, change_lines, overview, rename_offer, still_missing
from airflow_dbt_audit.results.drift import DriftResult
from airflow_dbt_audit.results.schema_changes import SchemaChange
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.stored_table import StoredTable, TableDefinition
from airflow_dbt_audit.warehouse.writes import Insert, write

_ALERTS = TableDefinition(
    "alert table",
    {
        "alert_key": Kind.TEXT,
        "revision": Kind.INTEGER,
        "announced_at": Kind.TIMESTAMPTZ,
        "status": Kind.TEXT,
        "fingerprint": Kind.TEXT,
        "changes": Kind.TEXT,
        "format_version": Kind.INTEGER,
    },
)
_LAST = """
SELECT {revision}, {announced_at}, {status}, {fingerprint}, {changes}, {format_version} FROM {table}
WHERE {alert_key} = {key} ORDER BY {revision} DESC, {announced_at} DESC LIMIT 1
"""
#: This many changes are stored by name, to word the next alert. The fingerprint covers all.
_REMEMBERED = 200
_REMEMBERED_LENGTH = 300
#: This many are stored at all, to tell new changes from old ones.
_RECOGNISED = 10_000
_OPENINGS = {
    "new": "Schema drift",
    "changed": "Schema drift changed",
    "reminder": "Reminder, schema drift is still there",
}


@dataclass(frozen=True, kw_only=True)
class Alert:
    """An alert is a message that is due."""

    #: It is ``new``, ``changed``, ``reminder`` or ``recovered``.
    status: str
    #: The first line of this message can serve as its subject.
    summary: str
    profile_table: str
    alert_key: str
    revision: int
    #: It covers the changes that are severe enough to announce.
    fingerprint: str
    #: This holds the sentence of each listed change, minor ones too, under the change's own fingerprint.
    changes: dict[str, str]


class _Announced(NamedTuple):
    revision: int
    at: datetime
    status: str
    fingerprint: str
    changes: dict[str, str]


def pending_alert(
    hook: Warehouse,
    result: DriftResult,
    *,
    profile_table: str,
    alert_key: str,
    notify_on: str = "warning",
    remind_after: timedelta | float | None = None,
) -> Alert | None:
    """Return what there is to say about a result, given what was last said under the key. Nothing is written."""
    options = AlertArguments.read(
        {"profile_table": profile_table, "alert_key": alert_key, "notify_on": notify_on, "remind_after": remind_after}
    )
    if options.notify_on == "never":
        return None
    changes = _distinct([change for change in result.changes if change.reaches(options.notify_on)])
    with hook.session():
        last = _last(_table(hook, options.profile_table), options.alert_key)
    if (status := _status(changes, last, as_timedelta(options.remind_after))) is None:
        return None
    listed = result.changes if changes else ()
    return Alert(
        status=status,
        summary="\n".join(_message(status, result, last, hook.conn_id)),
        profile_table=options.profile_table,
        alert_key=options.alert_key,
        revision=last.revision + 1,
        fingerprint=fingerprint_of(changes),
        changes={
            fingerprint_of([change]): _remembered(change) if position < _REMEMBERED else ""
            for position, change in enumerate(listed[:_RECOGNISED])
        },
    )


def _remembered(change: SchemaChange) -> str:
    """No value is kept, since its column may be masked by the time that the change is over."""
    return without_quoted_values(change.detail)[:_REMEMBERED_LENGTH]


def _distinct(changes: Sequence[SchemaChange]) -> list[SchemaChange]:
    """While a column's loss is reported, its default is part of the same news."""
    lost = {(change.relation, change.column) for change in changes if change.change == "column_missing"}
    return [change for change in changes if change.acceptable or (change.relation, change.column) not in lost]


def record_alert(hook: Warehouse, alert: Alert) -> None:
    """Store an alert once it has been delivered. Until then, it stays pending."""
    said = (alert.status, alert.fingerprint, json.dumps(alert.changes, ensure_ascii=False))
    with hook.session():
        table = _table(hook, alert.profile_table)
        table.create()
        write(table, [Insert(table, [(alert.alert_key, alert.revision, datetime.now(UTC), *said, FORMAT_VERSION)])])


def _table(hook: Warehouse, profile_table: str) -> StoredTable:
    return StoredTable.open(Catalog(hook), profile_table, PROFILES).companion("alerts", _ALERTS)


def _last(table: StoredTable, alert_key: str) -> _Announced:
    for revision, at, status, fingerprint, changes, version in table.fetch(_LAST, key=alert_key):
        table.check_version(version, FORMAT_VERSION)
        return _Announced(revision, arguments.as_utc(at), status, fingerprint, json.loads(changes))
    return _Announced(0, datetime.now(UTC), "recovered", "", {})


def _status(changes: Sequence[SchemaChange], last: _Announced, remind_after: timedelta | None) -> str | None:
    if last.status == "recovered":
        return "new" if changes else None
    if not changes:
        return "recovered"
    if fingerprint_of(changes) != last.fingerprint:
        return "changed"
    return "reminder" if remind_after is not None and datetime.now(UTC) - last.at >= remind_after else None


def _message(status: str, result: DriftResult, last: _Announced, conn_id: str) -> list[str]:
    standing = {fingerprint_of([change]) for change in result.changes}
    # They are not called fixed: an accepted column is still missing, and so is one whose whole table has gone since.
    over = [text for key, text in last.changes.items() if text and key not in standing]
    where = one_line(f"in {result.profile_table} (connection {conn_id})")
    rest = [*_section("No longer reported:", bullets(over)), *_section("Warnings:", bullets(result.warnings))]
    accepted = _accepted_losses(result, over)
    if status == "recovered":
        minor = f" {plural(len(result.changes), 'minor change')} left." if result.changes else ""
        served = _section("Still there:", bullets([each.detail for each in result.changes if not each.acceptable]))
        opening = "Schema drift recovered" + (
            f" in part. {accepted[0]}" if accepted else ": it was undone or accepted."
        )
        return [opening + minor, *served, *rest, *accepted[1:], f"The schema profiles are {where}."]
    known = last.changes if status == "changed" else {}
    news = [change for change in result.changes if fingerprint_of([change]) not in known]
    old = [change for change in result.changes if fingerprint_of([change]) in known]
    # A harmless addition does not push a standing outage out of the headline.
    leading = min(news + old, key=lambda change: not change.reaches("warning"))
    listed = change_lines(news, leading)
    if status == "changed":
        listed = [*_section("Not reported before:", listed), *_section("Still there:", change_lines(old, leading))]
    return [
        f"{_OPENINGS[status]}: {overview(result.changes, leading)}",
        *listed,
        *rest,
        *accepted,
        *_advice(result, where),
    ]


def _accepted_losses(result: DriftResult, over: Sequence[str]) -> list[str]:
    """Tell of the columns that are no longer reported although they are not back, and what to do about them."""
    subjects = {text.partition(" is missing (was ")[0] for text in over}
    if not (columns := [label for label in result.retired_columns if label in subjects]):
        return []
    return [
        still_missing(columns),
        f"If it was renamed, accept again with {_rename_example(columns[0])}. "
        "Give the check a manifest, and it reports each model that gets a default.",
    ]


def _rename_example(column: str) -> str:
    return one_line(f"renames={json.dumps({column: '<new name>'}, ensure_ascii=False)}")


def _advice(result: DriftResult, where: str) -> Iterator[str]:
    if offer := rename_offer(result.changes):
        yield f"If it is a rename, accept it with {offer}, and safe selects read the new column."
    elif served := [change for change in result.changes if not change.acceptable]:
        example = _rename_example(f"{served[0].table}.{served[0].column}")
        yield f"A default stands until no safe select lists its column, or you accept a new name: {example}."
    if any(change.acceptable for change in result.changes):
        yield f"If this is intended, accept it {where} with the fingerprint {result.fingerprint}."
    else:
        yield f"The schema profiles are {where}."


def _section(title: str, lines: list[str]) -> list[str]:
    return [title, *lines] if lines else []
