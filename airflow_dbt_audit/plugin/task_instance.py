"""Read from Airflow's database the state of a task instance's present try, and what that try published."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from airflow.models.taskinstance import TaskInstance
from airflow.models.taskinstancehistory import TaskInstanceHistory
from airflow.utils.session import create_session
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_dbt_audit.plugin.link import ERROR_KEY, RESULT_KEY, AuditReportLink
from airflow_dbt_audit.versions import XCom, xcom_model

XComModel = xcom_model()
#: Airflow 3 stores the link under this key.
_LINK_KEY = f"_link_{AuditReportLink.__name__}"
#: In any other state, the try has not run, and whatever XComs the task has are an earlier try's.
_STATES_WITH_XCOMS = ("running", "success", "failed", "up_for_retry")


class TaskKey(NamedTuple):
    """A key names the task instance that a report is about."""

    dag_id: str
    run_id: str
    task_id: str
    map_index: int


@dataclass(frozen=True)
class TaskState:
    """A state describes the present try of a task instance."""

    key: TaskKey
    exists: bool = False
    state: str | None = None
    try_number: int = 0
    operator: str | None = None
    #: This says when the try published each of our XComs.
    published_at: dict[str, datetime] = field(default_factory=dict)
    is_audit_task: bool = False

    @property
    def version(self) -> str:
        """The version changes whenever the page would."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:16]

    def xcom(self, name: str) -> Any:
        """Return what this try published under a key, through the XCom backend, or None."""
        if name not in self.published_at:
            return None
        which = {**self.key._asdict(), "key": name, "timestamp": self.published_at[name]}
        with create_session() as session:
            stored = session.execute(select(XComModel.value).filter_by(**which)).first()
        return stored and XCom.deserialize_value(stored)


def read_task_state(key: TaskKey) -> TaskState:
    """Look a task instance up. No XCom's value is read, so an open page can ask often."""
    with create_session() as session:
        columns = (TaskInstance.state, TaskInstance.try_number, TaskInstance.start_date, TaskInstance.operator)
        if (instance := session.execute(select(*columns).filter_by(**key._asdict())).first()) is None:
            return TaskState(key)
        ours = XComModel.key.in_([RESULT_KEY, ERROR_KEY, _LINK_KEY])
        query = select(XComModel.key, XComModel.timestamp).filter_by(**key._asdict()).where(ours)
        times = dict(sorted(map(tuple, session.execute(query))))
        return TaskState(
            key,
            exists=True,
            state=instance.state,
            try_number=instance.try_number,
            operator=instance.operator,
            published_at=_of_this_try(session, key, instance, {k: at for k, at in times.items() if k != _LINK_KEY}),
            is_audit_task=bool(times),
        )


def _of_this_try(session: Session, key: TaskKey, instance: Any, times: dict[str, datetime]) -> dict[str, datetime]:
    """Airflow deletes a task's XComs only once its next try runs, so a clear or a try that never starts leaves them."""
    if instance.state not in _STATES_WITH_XCOMS:
        return {}
    past = TaskInstanceHistory
    tries = session.execute(select(past.try_number, past.end_date, past.updated_at).filter_by(**key._asdict())).all()
    # A try enters the history when it is cleared, or when it ends and another is due.
    if instance.state != "up_for_retry" and any(each.try_number == instance.try_number for each in tries):
        return {}
    # The end of the earlier tries is the safer limit: a try that never left the queue keeps an earlier one's start.
    ends = [end for number, *moments in tries if number < instance.try_number for end in moments if end]
    limit = max(ends, default=instance.start_date if instance.try_number > 1 else None)
    return {name: at for name, at in times.items() if limit is None or at > limit}
