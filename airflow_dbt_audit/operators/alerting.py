"""The drift check and the drift sensor announce each drift once."""

from collections.abc import Mapping
from typing import Any

from airflow_dbt_audit import jobs
from airflow_dbt_audit.arguments.drift import AlertArguments
from airflow_dbt_audit.drift.alerts import Alert, record_alert
from airflow_dbt_audit.operators.argument_types import Duration, Text
from airflow_dbt_audit.operators.job import JobTask
from airflow_dbt_audit.operators.notifying import notify
from airflow_dbt_audit.versions import Context


class DriftTask(JobTask):
    """This task detects drift, and remembers what it has announced.

    :param alert_key: Tasks with one key announce a drift once between them. The default is made from the DAG, the task
        and the map index.
    :param remind_after: Unchanged drift is announced again after this timedelta or number of seconds. By default it
        never is.
    """

    job = jobs.DRIFT_ALERT

    def __init__(self, *, alert_key: Text | None = None, remind_after: Duration | None = None, **kwargs: Any) -> None:
        self.check_alert(remind_after=remind_after, **{"alert_key": alert_key} if alert_key else {})
        super().__init__(**kwargs)
        self.alert_key = alert_key
        self.remind_after = remind_after
        self.profile_table: Text

    @classmethod
    def check_alert(cls, **given: Any) -> None:
        cls.check_early(AlertArguments, given, to_come=AlertArguments.model_fields.keys() - given.keys())

    def alert_arguments(self, notify_on: Text, context: Context) -> dict[str, Any]:
        """Return the arguments of ``pending_alert``."""
        index = context["ti"].map_index
        own_key = f"{self.dag_id}/{self.task_id}" + ("" if index in (None, -1) else f"/{index}")
        return {
            "profile_table": self.profile_table,
            "alert_key": self.alert_key or own_key,
            "notify_on": notify_on,
            "remind_after": self.remind_after,
        }

    def deliver(self, alert: Alert | None, context: Context, published: Mapping[str, Any]) -> None:
        if alert:
            notify(self.notifiers, context, {**published, "summary": alert.summary, "status": alert.status})
            # Had this come first, a notifier's failure would silence the next try.
            record_alert(self.hook, alert)
