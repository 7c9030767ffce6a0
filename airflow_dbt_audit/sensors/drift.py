"""The sensor that waits for drift."""

import time
from collections.abc import Sequence
from typing import Any

from airflow_dbt_audit.core.arguments import choice, flag, optional
from airflow_dbt_audit.drift.alerts import pending_alert
from airflow_dbt_audit.drift.detect.changes import SEVERITIES
from airflow_dbt_audit.operators.alerting import DriftTask
from airflow_dbt_audit.operators.drift import AcceptSchemaOperator
from airflow_dbt_audit.operators.outcome import passed_or_failed, published, reporting_errors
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
    """Succeeds and notifies on drift that it has not yet announced.

    Takes the arguments of :func:`airflow_dbt_audit.drift.detect_drift` and those of any Airflow sensor.

    :param min_severity: the lowest severity that counts.
    :param until_accepted: whether to succeed in every run while there is drift to accept, announced or not. By
        default it does if an ``AcceptSchemaOperator`` is downstream, so that a review that came to nothing is repeated.
    :param deferrable: whether to wait in the triggerer, and hold no worker slot.
    :param soft_fail: whether a timeout skips the task; no drift is the normal case. Errors are never skipped.
    """

    job = DriftTask.job
    template_fields: Sequence[str] = (*DriftTask.template_fields, "min_severity")

    def __init__(
        self,
        *,
        min_severity: str = "warning",
        until_accepted: bool | None = None,
        deferrable: bool = conf.getboolean("operators", "default_deferrable", fallback=False),
        soft_fail: bool | None = None,
        never_fail: bool = False,
        **kwargs: Any,
    ) -> None:
        if not self._is_pending(min_severity):
            choice("min_severity", min_severity, SEVERITIES)
        super().__init__(soft_fail=not never_fail if soft_fail is None else soft_fail, never_fail=never_fail, **kwargs)
        self.min_severity = min_severity
        self.until_accepted = optional(flag)("until_accepted", until_accepted)
        self.deferrable = deferrable

    # Under soft_fail, Airflow's sensor turns a final failure into a skip. So we fail only outside its methods.

    def execute(self, context: Context) -> dict[str, Any]:
        with reporting_errors(self, context):
            deadline = time.time() + self.timeout
            plain = self._poke_or_defer(context, deadline) if self.deferrable else super().execute(context)
        return passed_or_failed(plain)

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context) -> Any:
        with reporting_errors(self, context):
            # Not the sensor's own method, under which a trigger that crashed would look like a day without drift.
            plain = BaseOperator.resume_execution(self, next_method, next_kwargs, context)
        return passed_or_failed(plain)

    def poke(self, context: Context) -> PokeReturnValue:
        with self.hook.session():
            result = self._run()
            alert = pending_alert(self.hook, result, **self._alert_arguments(self.min_severity, context))
        if self._leads_to_accept():
            done = has_drift_to_accept(result, self.min_severity)
        else:
            done = alert is not None and alert.status != "recovered"
        if done:
            with published(self, result, context) as plain:
                if alert:
                    self._deliver(alert, plain, context)
            return PokeReturnValue(True, plain)
        if alert:
            self._deliver(alert, result.to_dict(), context)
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
            detect_arguments=self._arguments() | {"usage": None},
            alert_arguments=self._alert_arguments(self.min_severity, context),
            poke_interval=self.poke_interval,
            deadline=deadline,
            until_accepted=self._leads_to_accept(),
        )
        return self.defer(trigger=trigger, method_name="execute_complete")
