"""A sensor waits for schema drift."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from airflow_dbt_audit.core.arguments import choice, flag
from airflow_dbt_audit.core.change_kinds import SEVERITIES
from airflow_dbt_audit.drift.alerts import pending_alert
from airflow_dbt_audit.operators.alerting import DriftTask
from airflow_dbt_audit.operators.argument_types import (
    CountOrAge,
    Duration,
    File,
    Flag,
    Names,
    Notifiers,
    Options,
    Text,
    TextByName,
)
from airflow_dbt_audit.operators.drift import AcceptSchemaOperator
from airflow_dbt_audit.operators.job import takes_job_arguments
from airflow_dbt_audit.operators.publishing import fail_unless_passed, publish, reporting_errors
from airflow_dbt_audit.operators.task_log import unfolded
from airflow_dbt_audit.triggers.drift import SchemaDriftTrigger, has_drift_to_accept
from airflow_dbt_audit.versions import (
    AirflowSensorTimeout,
    AirflowSkipException,
    BaseOperator,
    BaseSensorOperator,
    Context,
    PokeReturnValue,
    conf,
)


class SchemaDriftSensor(DriftTask, BaseSensorOperator):
    """This sensor succeeds and notifies on drift that it has not yet announced. It also takes any sensor's arguments.

    :param min_severity: Changes of at least this severity count: breaking, warning or info.
    :param until_accepted: The sensor succeeds in every run while there is drift to accept, announced or not. By default
        it does if an ``AcceptSchemaOperator`` is downstream, so that a review that came to nothing is repeated.
    :param deferrable: The sensor waits in the triggerer, and holds no worker slot. The default is Airflow's
        ``default_deferrable``.
    :param soft_fail: The task is skipped on ``timeout`` and, as in Airflow, on ``execution_timeout``. This is the
        default, since no drift is the normal case. An error is never skipped.
    :param never_fail: This works as in Airflow, in the modes ``poke`` and ``reschedule``.
    """

    template_fields: Sequence[str] = (
        "conn_id",
        "profile_table",
        "tables",
        "exclude_tables",
        "base_profile",
        "current_profile",
        "fail_on",
        "severities",
        "max_profile_age",
        "live",
        "manifest",
        "usage",
        "min_severity",
        "alert_key",
        "remind_after",
        "hook_params",
        "report_path",
        "results_table",
        "keep_results",
    )

    @takes_job_arguments
    def __init__(
        self,
        *,
        conn_id: Text,
        profile_table: Text,
        tables: Names | None = None,
        exclude_tables: Names | None = None,
        base_profile: Text = "base",
        current_profile: Text = "current",
        fail_on: Text = "never",
        severities: TextByName | None = None,
        max_profile_age: Duration | None = None,
        live: Flag = False,
        manifest: File | None = None,
        usage: Options | None = None,
        min_severity: Text = "warning",
        until_accepted: bool | None = None,
        deferrable: bool = conf.getboolean("operators", "default_deferrable", fallback=False),
        soft_fail: bool | None = None,
        never_fail: bool = False,
        alert_key: Text | None = None,
        remind_after: Duration | None = None,
        hook_params: Options | None = None,
        notifiers: Notifiers | None = None,
        report_path: File | None = None,
        results_table: Text | None = None,
        keep_results: CountOrAge | None = None,
        **kwargs: Any,
    ) -> None:
        if not self.is_pending(min_severity):
            choice("min_severity", min_severity, SEVERITIES)
        super().__init__(
            conn_id=conn_id,
            hook_params=hook_params,
            notifiers=notifiers,
            report_path=report_path,
            results_table=results_table,
            keep_results=keep_results,
            alert_key=alert_key,
            remind_after=remind_after,
            never_fail=never_fail,
            soft_fail=not never_fail if soft_fail is None else soft_fail,
            **kwargs,
        )
        self.profile_table = profile_table
        self.tables = tables
        self.exclude_tables = exclude_tables
        self.base_profile = base_profile
        self.current_profile = current_profile
        self.fail_on = fail_on
        self.severities = severities
        self.max_profile_age = max_profile_age
        self.live = live
        self.manifest = manifest
        self.usage = usage
        self.min_severity: Any = min_severity
        self.until_accepted = None if until_accepted is None else flag("until_accepted", until_accepted)
        self.deferrable = deferrable

    # Under soft_fail, Airflow's sensor turns a final failure into a skip. So we fail only outside its methods.

    def execute(self, context: Context) -> dict[str, Any]:
        with reporting_errors(self, context):
            deadline = time.time() + self.timeout
            published = (
                self._poke_or_defer(context, deadline) if self.deferrable else BaseSensorOperator.execute(self, context)
            )
        fail_unless_passed(self._result)
        return published

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context) -> Any:
        with reporting_errors(self, context):
            # Under the sensor's own method, a trigger that crashed would look like a day without drift.
            published = BaseOperator.resume_execution(self, next_method, next_kwargs, context)
        fail_unless_passed(self._result)
        return published

    def poke(self, context: Context) -> PokeReturnValue:
        with self.hook.session():
            result = self.get_result(context)
            alert = pending_alert(self.hook, result, **self.alert_arguments(self.min_severity, context))
        if self._leads_to_accept():
            done = has_drift_to_accept(result, self.min_severity)
        else:
            done = alert is not None and alert.status != "recovered"
        if done:
            return PokeReturnValue(True, publish(self, result, context, partial(self.deliver, alert, context)))
        if alert:
            self.deliver(alert, context, result.to_dict())
        else:
            self.log.info("Nothing new. %s", unfolded(result.summary.partition("\n")[0]))
        return PokeReturnValue(False)

    def _leads_to_accept(self) -> bool:
        if self.until_accepted is not None:
            return self.until_accepted
        # A mapped task is not an instance of its operator.
        classes = [getattr(task, "operator_class", None) for task in self.get_flat_relatives(upstream=False)]
        return any(isinstance(each, type) and issubclass(each, AcceptSchemaOperator) for each in classes)

    def execute_complete(self, context: Context, event: dict[str, Any]) -> dict[str, Any]:
        """The trigger saw news, an error or the deadline. Whichever it was, the worker looks for itself."""
        self.log.info("Woken because %s", unfolded(event["reason"]))
        return self._poke_or_defer(context, event["deadline"])

    def _poke_or_defer(self, context: Context, deadline: float) -> Any:
        if found := self.poke(context):
            return found.xcom_value
        if time.time() >= deadline:
            ending = AirflowSkipException if self.soft_fail or self.never_fail else AirflowSensorTimeout
            raise ending(f"No new drift within {self.timeout:g} seconds.")
        trigger = SchemaDriftTrigger(
            conn_id=self.conn_id,
            hook_params=self.hook_params or {},
            # How many people a change reaches does not decide whether it is news.
            detect_arguments=self.given_arguments() | {"usage": None},
            alert_arguments=self.alert_arguments(self.min_severity, context),
            poke_interval=self.poke_interval,
            deadline=deadline,
            until_accepted=self._leads_to_accept(),
        )
        return self.defer(trigger=trigger, method_name="execute_complete")
