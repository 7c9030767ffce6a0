"""The last task of ``DbtAuditTaskGroup`` tells from the other tasks' states and results how the night went."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from airflow_dbt_audit.drift.alerts import Alert, pending_alert, record_alert
from airflow_dbt_audit.errors import AuditError
from airflow_dbt_audit.nightly.summary import check_of, sum_up
from airflow_dbt_audit.operators.argument_types import Text
from airflow_dbt_audit.operators.fan_out import SummaryOperator, outcome_of
from airflow_dbt_audit.operators.nightly_tasks import REASON_KEY, state_of
from airflow_dbt_audit.operators.notifying import notify
from airflow_dbt_audit.results.drift import DriftResult
from airflow_dbt_audit.results.nightly import NightlyCheck, NightlyResult
from airflow_dbt_audit.versions import AirflowSkipException, Context


class NightlySummaryOperator(SummaryOperator):
    """This task sums up the build and every check, and sends the one notification.

    :param steps: These are the ids of the tasks other than the comparisons, by the names of their steps.
    :param alert_arguments: These are the arguments of ``pending_alert``.
    """

    template_fields: Sequence[str] = (*SummaryOperator.template_fields, "alert_arguments")

    def __init__(
        self, *, start_task_id: str, steps: Mapping[str, str], alert_arguments: Mapping[str, Text], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.start_task_id = start_task_id
        self.steps = steps
        self.alert_arguments: Mapping[str, Any] = alert_arguments
        self._drift: DriftResult | None = None

    def get_result(self, context: Context) -> NightlyResult:
        if (start := state_of(context, self.start_task_id)) == "skipped":
            raise AirflowSkipException("The build and its audit were skipped.")
        if start != "success":
            detail = "A task before the audit failed, so the audit did not run."
            return sum_up([NightlyCheck(check="build", status="not_run", detail=detail)])
        is_late = state_of(context, self.steps["profile"]) == "skipped"
        sources = (
            {"drift": self.steps["late_drift"]} if is_late else {key: self.steps[key] for key in ("profile", "drift")}
        )
        return sum_up([*self._from_the_build_on(context), *self._checks(context, sources)])

    def _from_the_build_on(self, context: Context) -> list[NightlyCheck]:
        """The plan follows the build, so its state tells how the build ended."""
        if (state := state_of(context, self.plan_task_id)) not in ("success", "failed"):
            if state == "skipped":
                status, what = "skipped", "The build, or a part of it, was skipped"
            elif state_of(context, self.steps["gate"]) != "success":
                status, what = "not_run", "The check of the sources stopped the build"
            else:
                status, what = "failed", "The build did not succeed"
            detail = f"{what}, so no table was compared, and usage was not checked."
            return [NightlyCheck(check="build", status=status, detail=detail)]
        build = NightlyCheck(check="build", status="passed", detail="The build succeeded.")
        if state == "failed":
            return [build, check_of("compare", outcome_of(context["ti"], self.plan_task_id), self.plan_task_id)]
        after = {key: self.steps[key] for key in ("snapshot", "usage") if key in self.steps}
        planned = super().get_result(context).checks
        compared = (each if each.map_index is None else replace(each, task_id=self.item_task_id) for each in planned)
        return [build, *compared, *self._checks(context, after)]

    def _checks(self, context: Context, task_ids: Mapping[str, str]) -> Iterator[NightlyCheck]:
        ti = context["ti"]
        for name, task_id in task_ids.items():
            if (state := state_of(context, task_id)) == "skipped":
                if reason := ti.xcom_pull(task_ids=task_id, key=REASON_KEY):
                    yield NightlyCheck(check=name, status="skipped", detail=reason)
            elif state in ("success", "failed"):
                outcome = outcome_of(ti, task_id)
                if outcome and outcome.get("kind") == DriftResult.kind:
                    self._drift = DriftResult.from_dict(outcome)
                yield check_of(name, outcome, task_id)
            else:
                yield NightlyCheck(check=name, status="not_run", detail="A step before it did not succeed.")

    def announce(self, result: NightlyResult, context: Context, published: Mapping[str, Any]) -> None:
        """Standing drift and unused models are no news each night, so alone they send nothing."""
        if not self.notifiers:
            return
        try:
            alert = pending_alert(self.hook, self._drift, **self.alert_arguments) if self._drift else None
            standing: Sequence[str] = ("drift", "usage")
        except AuditError:
            self.log.exception("What was announced before could not be read, so any drift is announced.")
            alert, standing = None, ("usage",)
        news = [each for each in result.checks if each.status == "findings" and each.check not in standing]
        if alert or news or not result.passed:
            notify(self.notifiers, context, {**published, "summary": _message(result, alert)})
        if alert:
            record_alert(self.hook, alert)


def _message(result: NightlyResult, alert: Alert | None) -> str:
    drift = alert.summary.splitlines() if alert else []
    return "\n".join([result.summary, *(line for line in drift if line not in result.summary)])
