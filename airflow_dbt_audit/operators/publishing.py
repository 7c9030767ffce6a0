"""Publish a task's result or error, and decide whether the task passes, fails or is retried."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from airflow_dbt_audit.core.paths import path_label
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.fan_out import error_text
from airflow_dbt_audit.history.records import record_of
from airflow_dbt_audit.operators.task_log import unfold_error, unfolded, unfolded_logging
from airflow_dbt_audit.plugin.link import ERROR_KEY, RECORD_KEY, RESULT_KEY
from airflow_dbt_audit.reports.files import write_report
from airflow_dbt_audit.results.base import MAX_XCOM_BYTES, Result, as_plain
from airflow_dbt_audit.versions import (
    AirflowFailException,
    AirflowRescheduleException,
    AirflowSkipException,
    AirflowTaskTimeout,
    Context,
    ObjectStoragePath,
    without_secrets,
)

log = logging.getLogger(__name__)

_MAX_ERROR_LENGTH = 4000


def publish(task: Any, result: Result, context: Context, announce: Callable[[dict[str, Any]], None]) -> dict[str, Any]:
    """Put a result in the log, XComs and asset events, store and announce it, and write its report.

    Return it as published.
    """
    task.log.info("Result:\n\n%s\n", unfolded(result.to_text()))
    try:
        published = _storable(result.abridged(MAX_XCOM_BYTES).to_dict()) if task.do_xcom_push else result.to_dict()
        if task.do_xcom_push:
            # Airflow itself stores what a task returns only if the task succeeds.
            for key in (RESULT_KEY, "return_value"):
                context["ti"].xcom_push(key=key, value=published)
            context["ti"].xcom_push(key=RECORD_KEY, value=as_plain(record_of(result)))
        for asset in [outlet for outlet in task.outlets if hasattr(outlet, "uri")]:
            context["outlet_events"][asset].extra.update({key: published[key] for key in ("kind", "passed", "summary")})
        task.store(result, context)
        announce(published)
    finally:
        # The report comes last and in any case, so that neither its failure nor a notifier's loses the other.
        if task.report_path:
            write_report(result, task.report_path, ObjectStoragePath)
            task.log.info("The report is at %s", unfolded(path_label(task.report_path)))
    return published


def _storable(value: Any, is_sample: bool = False) -> Any:
    """Make a value survive Airflow 3's database on Postgres, where an XCom is a jsonb.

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


def fail_unless_passed(result: Result) -> None:
    """A check that did not pass fails the task without retries, since the data would be the same."""
    if not result.passed:
        raise AirflowFailException(unfolded(result.summary))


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
    text = without_secrets(str(error) if isinstance(error, AirflowFailException) else error_text(error))
    try:
        context["ti"].xcom_push(key=ERROR_KEY, value=_storable(text[:_MAX_ERROR_LENGTH]))
    except Exception:  # The error may be that XComs cannot be stored, and it must not be replaced by this one.
        log.warning("The error could not be stored for the task's report.", exc_info=True)
