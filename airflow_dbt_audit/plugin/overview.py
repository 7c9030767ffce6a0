"""Make the overview from the records that tasks have left in Airflow's own database. No warehouse is asked."""

import json
import logging
from collections.abc import Callable, Collection, Iterator
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

from airflow.models.dagrun import DagRun
from airflow.utils.session import create_session
from pydantic import TypeAdapter, ValidationError
from sqlalchemy import DateTime, LargeBinary, Text, cast, func, select, type_coerce
from sqlalchemy.orm import Session

from airflow_dbt_audit.core.arguments import as_utc
from airflow_dbt_audit.core.garbage import collecting_after
from airflow_dbt_audit.history.checks import Entry, LatestRun, check_histories
from airflow_dbt_audit.history.records import Record
from airflow_dbt_audit.plugin.link import ERROR_KEY, RECORD_KEY, root_path
from airflow_dbt_audit.reports.html import as_html
from airflow_dbt_audit.results.overview import OverviewResult
from airflow_dbt_audit.versions import XCom, xcom_model

log = logging.getLogger(__name__)

_DAYS = 90
#: A large overview makes fewer, and frees them all without a search for cycles.
_NEW_OBJECTS = 1_000_000
_XCOMS = xcom_model().__table__.c
# Going through the models would first set up all of Airflow's, which takes longer than the query.
_DAG_RUNS = DagRun.__table__.c
# SQLite and MySQL give UTC without its zone, and Airflow's own column type is slow to add it.
_RUN = (type_coerce(_XCOMS.timestamp, DateTime), _XCOMS.dag_id, _XCOMS.task_id, _XCOMS.run_id, _XCOMS.map_index)
_RECORDS = TypeAdapter(Record)


def overview_page(may_read: Callable[[str], bool]) -> str:
    """Return the overview of the DAGs whose XComs the user may read."""
    with create_session() as session:
        with_checks = select(_XCOMS.dag_id).where(_XCOMS.key.in_([RECORD_KEY, ERROR_KEY])).distinct()
        found = session.scalars(with_checks).all()
    # An auth manager may use this thread's session, and close it.
    dag_ids = list(filter(may_read, found))
    with collecting_after(_NEW_OBJECTS):
        return as_html(_overview(dag_ids, datetime.now(UTC)))


def _overview(dag_ids: Collection[str], now: datetime) -> OverviewResult:
    is_shown = (_XCOMS.timestamp >= now - timedelta(_DAYS)) & _XCOMS.dag_id.in_(dag_ids)
    with create_session() as session:
        entries = list(_records(session, is_shown))
        entries += _errors(session, is_shown, entries)
        latest_runs = _latest_runs(session, dag_ids)
    checks = check_histories(entries, latest_runs, now)
    return OverviewResult(passed=True, as_of=now, days=_DAYS, airflow_url=root_path(), checks=checks)


def _records(session: Session, is_shown: Any) -> Iterator[Entry]:
    """Read each record straight from its JSON. Going through the XCom backend takes many times as long."""
    stored = _XCOMS.value if isinstance(_XCOMS.value.type, LargeBinary) else cast(_XCOMS.value, Text)
    query, parse = select(*_RUN, stored).where(is_shown, _XCOMS.key == RECORD_KEY), _RECORDS.validator.validate_json
    for at, dag_id, task_id, run_id, map_index, value in session.connection().execute(query).all():
        try:
            record = parse(value)
        except ValidationError:
            record = _from_backend(value) or _error(task_id, map_index, "Its record for the overview cannot be read.")
        yield Entry(as_utc(at), dag_id, task_id, run_id, map_index, record)


def _from_backend(value: str | bytes | None) -> Record | None:
    try:
        row = SimpleNamespace(value=json.loads(value) if isinstance(value, str) else value)
        return _RECORDS.validate_python(XCom.deserialize_value(row))
    except Exception:  # Any task can push any value under the key, and a custom XCom backend can fail in any way.
        log.debug("An XCom with the key %s is no record.", RECORD_KEY, exc_info=True)
        return None


def _errors(session: Session, is_shown: Any, records: list[Entry]) -> list[Entry]:
    """Return an entry for each error in a task's last run. An error does not say which table it is about."""
    rows = session.execute(select(*_RUN).where(is_shown, _XCOMS.key == ERROR_KEY)).all()
    text = "The task stopped with an error. Its report has the message."
    errors = [Entry(as_utc(at), dag, task, run, index, _error(task, index, text)) for at, dag, task, run, index in rows]
    tasks = {(each.dag_id, each.task_id) for each in errors}
    of_tasks = [each for each in records if (each.dag_id, each.task_id) in tasks] if tasks else []
    last_runs = {(x.dag_id, x.task_id): x.run_id for x in sorted(of_tasks + errors, key=attrgetter("checked_at"))}
    return [each for each in errors if each.run_id == last_runs[each.dag_id, each.task_id]]


def _error(task_id: str, map_index: int, headline: str) -> Record:
    return Record("task", task_id if map_index < 0 else f"{task_id} [{map_index}]", "", "error", 0, headline, ())


def _latest_runs(session: Session, dag_ids: Collection[str]) -> dict[str, LatestRun]:
    """Return each DAG's last run that has ended. In one that is under way, a check may be yet to come."""
    runs = _DAG_RUNS
    has_ended = runs.dag_id.in_(dag_ids) & runs.state.in_(["success", "failed"]) & runs.start_date.is_not(None)
    last = select(func.max(runs.id)).where(has_ended).group_by(runs.dag_id)
    rows = session.execute(select(runs.dag_id, runs.run_id, runs.start_date).where(runs.id.in_(last)))
    return {dag_id: LatestRun(run_id, started_at) for dag_id, run_id, started_at in rows}
