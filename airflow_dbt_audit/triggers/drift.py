"""Watch for drift from the triggerer."""

import asyncio
import inspect
import json
import time
from collections.abc import AsyncIterator, Mapping
from datetime import timedelta
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from airflow_dbt_audit import jobs
from airflow_dbt_audit.core.arguments import choice
from airflow_dbt_audit.core.change_kinds import SEVERITIES
from airflow_dbt_audit.drift.alerts import pending_alert
from airflow_dbt_audit.errors import AuditError
from airflow_dbt_audit.hooks import AuditHook, get_audit_hook
from airflow_dbt_audit.results.drift import DriftResult
from airflow_dbt_audit.versions import ObjectStoragePath


class SchemaDriftTrigger(BaseTrigger):
    """This trigger wakes ``SchemaDriftSensor`` on news, on an error or at the deadline.

    It only reads: Airflow may run a trigger twice, so announcing is left to the task.
    """

    def __init__(
        self,
        *,
        conn_id: str,
        hook_params: Mapping[str, Any],
        detect_arguments: Mapping[str, Any],
        alert_arguments: Mapping[str, Any],
        poke_interval: float,
        deadline: float,
        until_accepted: bool = False,
    ) -> None:
        super().__init__()
        self.conn_id = conn_id
        self.hook_params = hook_params
        self.detect_arguments = detect_arguments
        self.alert_arguments = alert_arguments
        self.poke_interval = poke_interval
        self.deadline = deadline
        self.until_accepted = until_accepted

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = inspect.signature(type(self)).parameters
        plain = json.loads(json.dumps({name: getattr(self, name) for name in names}, default=_as_json))
        return f"{__package__}.{type(self).__name__}", plain

    async def run(self) -> AsyncIterator[TriggerEvent]:
        try:
            reason = await self._wait()
        except AuditError as error:
            reason = f"the triggerer met an error: {error}"
        yield TriggerEvent({"reason": reason, "deadline": self.deadline})

    async def _wait(self) -> str:
        # The clients block, even while they are imported, so all of it happens in threads.
        while time.time() + self.poke_interval < self.deadline:
            await asyncio.sleep(self.poke_interval)
            hook = await asyncio.to_thread(get_audit_hook, self.conn_id, **self.hook_params)
            try:
                if await asyncio.to_thread(self._has_news, hook):
                    return "there is something to announce."
            except asyncio.CancelledError:
                await asyncio.to_thread(hook.cancel)
                raise
        await asyncio.sleep(self.deadline - time.time())
        return "the timeout has come."

    def _has_news(self, hook: AuditHook) -> bool:
        with hook.session():
            result = jobs.DETECT.run(hook, jobs.with_paths(self.detect_arguments, ObjectStoragePath))
            if self.until_accepted and has_drift_to_accept(result, self.alert_arguments["notify_on"]):
                return True
            return pending_alert(hook, result, **self.alert_arguments) is not None


def has_drift_to_accept(result: DriftResult, min_severity: str) -> bool:
    """Tell whether accepting would end a change of at least that severity."""
    severity = choice("min_severity", min_severity, SEVERITIES)
    return any(change.acceptable and change.reaches(severity) for change in result.changes)


def _as_json(value: Any) -> Any:
    """Put durations, sets and paths in the JSON forms that the jobs also take."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    return sorted(value) if isinstance(value, set | frozenset) else str(value)
