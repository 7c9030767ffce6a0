"""How a task ends: what it publishes, and whether it passes, fails or is retried."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from airflow_dbt_audit.core.files import write_report
from airflow_dbt_audit.errors import AuditError, InputError
from airflow_dbt_audit.operators.task_log import unfold_error, unfolded, unfolded_logging
from airflow_dbt_audit.plugin.link import ERROR_KEY, RESULT_KEY
from airflow_dbt_audit.results.base import Result, abridged
from airflow_dbt_audit.versions import (
    AirflowFailException,
    AirflowRescheduleException,
    AirflowSkipException,
    AirflowTaskTimeout,
    Context,
    task_states,
    without_secrets,
)

log = logging.getLogger(__name__)

_MAX_ERROR_LENGTH = 4000


@contextmanager
def published(task: Any, result: Result, context: Context) -> Iterator[dict[str, Any]]:
    """Put a result in the log, XComs and asset events, and give it as it was published.

    The report file is written after the block, which notifies, so that neither's failure loses the other.
    """
    task.log.info("Result:\n\n%s\n", unfolded(result.to_text()))
    try:
        plain = _storable(abridged(result)) if task.do_xcom_push else result.to_dict()
        if task.do_xcom_push:
            # Airflow itself stores what a task returns only if the task succeeds.
            for key in (RESULT_KEY, "return_value"):
                context["ti"].xcom_push(key=key, value=plain)
        for asset in [outlet for outlet in task.outlets if hasattr(outlet, "uri")]:
            context["outlet_events"][asset].extra.update({key: plain[key] for key in ("kind", "passed", "summary")})
        yield plain
    finally:
        if task.report_path:
            write_report(result.to_dict(), task.report_path)
            task.log.info("The report is at %s", unfolded(str(task.report_path)))


def _storable(value: Any, is_sample: bool = False) -> Any:
    """A value that survives Airflow 3's database on Postgres, where an XCom is a jsonb.

    That type refuses a NUL, and gives a huge float back as an integer which Airflow cannot send to a worker:
    https://www.postgresql.org/docs/current/datatype-json.html
    """
    if isinstance(value, dict):
        return {_storable(key): _storable(item, is_sample or key == "samples") for key, item in value.items()}
    if isinstance(value, list):
        return [_storable(item, is_sample) for item in value]
    if is_sample and isinstance(value, float) and abs(value) >= 2**63:
        return repr(value)
    return value.replace("\0", r"\x00") if isinstance(value, str) else value


def passed_or_failed(plain: dict[str, Any]) -> dict[str, Any]:
    """Give a result that passed. One that did not fails the task without retries: the data would be the same."""
    if not plain["passed"]:
        raise AirflowFailException(unfolded(plain["summary"]))
    return plain


@contextmanager
def reporting_errors(task: Any, context: Context) -> Iterator[None]:
    """Publish any error for the task's report, and fail without retries where another try cannot help."""
    try:
        with unfolded_logging():
            yield
    except (AirflowSkipException, AirflowRescheduleException):
        raise
    except (Exception, AirflowTaskTimeout) as error:
        publish_error(task, error, context)
        unfold_error(error)
        if isinstance(error, InputError):
            raise AirflowFailException(unfolded(str(error))) from None
        raise


def publish_error(task: Any, error: BaseException, context: Context) -> None:
    """Leave an error's text as an XCom, without the secrets that Airflow would hide in the log."""
    if not task.do_xcom_push:
        return
    worded = isinstance(error, AuditError | AirflowFailException)
    text = without_secrets(str(error) if worded else f"{type(error).__name__}: {error}")
    try:
        context["ti"].xcom_push(key=ERROR_KEY, value=_storable(text[:_MAX_ERROR_LENGTH]))
    except Exception:  # The error may be that XComs cannot be stored, and it must not be replaced by this one.
        log.warning("The error could not be stored for the task's report.", exc_info=True)


def succeeded_or_failed(context: Context, task_id: str) -> set[int]:
    """The map indexes of a task's instances in this run that ran to an end; -1 stands for an unmapped task.

    One that was cleared, and then skipped or left out for an upstream failure, still has its old XComs.
    """
    states = task_states(context["ti"], task_id)
    return {index for index, state in states.items() if state in ("success", "failed")}
