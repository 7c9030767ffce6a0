"""Operators that snapshot schemas, report drift, accept it and select around it."""

from collections.abc import Sequence
from typing import Any

from airflow_dbt_audit import jobs
from airflow_dbt_audit.drift.alerts import pending_alert
from airflow_dbt_audit.operators.alerting import DriftTask
from airflow_dbt_audit.operators.base import AuditOperator
from airflow_dbt_audit.versions import Context


class SchemaProfileOperator(AuditOperator):
    """Snapshots tables' columns. Takes the arguments of :func:`airflow_dbt_audit.drift.take_profile`."""

    job = jobs.PROFILE


class SchemaDriftCheckOperator(DriftTask, AuditOperator):
    """Alerts on drift, and by default passes. Takes the arguments of :func:`airflow_dbt_audit.drift.detect_drift`.

    :param notify_on: the lowest severity that notifiers hear of.
    """

    job = DriftTask.job
    template_fields: Sequence[str] = (*DriftTask.template_fields, "notify_on")

    def __init__(self, *, notify_on: str = "warning", **kwargs: Any) -> None:
        self._check_early({"notify_on": notify_on})
        super().__init__(**kwargs)
        self.notify_on = notify_on

    def _announce(self, result: Any, plain: dict[str, Any], context: Context) -> None:
        # Without notifiers nothing counts as announced, so one that is added later hears of the drift.
        if not self.notifiers:
            return
        if alert := pending_alert(self.hook, result, **self._alert_arguments(self.notify_on, context)):
            self._deliver(alert, plain, context)


class AcceptSchemaOperator(AuditOperator):
    """Makes the current shape the base. Takes the arguments of :func:`airflow_dbt_audit.drift.accept_profile`."""

    job = jobs.ACCEPT


class SafeSelectOperator(AuditOperator):
    """Builds SQL that survives missing columns. See :func:`airflow_dbt_audit.safe_select.job`."""

    job = jobs.SAFE_SELECT
