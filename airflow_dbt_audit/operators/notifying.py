"""Tell Airflow notifiers about a result."""

import copy
import html
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from airflow_dbt_audit.errors import AuditError, InputError
from airflow_dbt_audit.operators.argument_types import Notifier, Notifiers
from airflow_dbt_audit.operators.task_log import unfold_error
from airflow_dbt_audit.versions import BaseNotifier

log = logging.getLogger(__name__)


class NotificationError(AuditError):
    """A notifier failed. The task is retried, so that the message is not lost."""


class AuditVariable(dict[str, Any]):
    """Notifiers see this as ``audit``: the result's keys, also as attributes, and its summary for each medium."""

    def __init__(self, result: Mapping[str, Any]) -> None:
        summary = result["summary"]
        super().__init__(
            result,
            headline=summary.partition("\n")[0],
            summary_html=Markup('<div style="white-space: pre-wrap">{}</div>').format(summary),
            # Slack wants only &, < and > escaped. Unescaped, a table named <!channel> would page everyone.
            # https://api.slack.com/reference/surfaces/formatting#escaping
            summary_slack=html.escape(summary, quote=False),
        )

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def as_notifier_list(notifiers: Notifiers | None) -> list[Notifier]:
    found: list[Any] = list(notifiers) if isinstance(notifiers, list | tuple) else [notifiers] if notifiers else []
    for notifier in found:
        if isinstance(notifier, type) or not callable(notifier):
            raise InputError(f"notifiers takes notifier objects, such as SmtpNotifier(to=...), not {notifier!r}.")
    return found


def notify(notifiers: Sequence[Notifier], context: Mapping[str, Any], result: Mapping[str, Any]) -> None:
    """Call every notifier, also after one has failed."""
    failures = []
    for notifier in notifiers:
        own_context: Any = copy.copy(context)
        own_context["audit"] = AuditVariable(result)
        try:
            _deliver(notifier, own_context)
        except Exception as error:
            name = getattr(notifier, "__name__", type(notifier).__name__)
            unfold_error(error)
            log.exception("%s failed.", name)
            failures.append(f"{name} ({type(error).__name__}: {error})")
    if failures:
        raise NotificationError(f"Not delivered by {', '.join(failures)}. The next try sends it again.")


def _deliver(notifier: Notifier, context: Any) -> None:
    if not isinstance(notifier, BaseNotifier):
        notifier(context)
        return
    # A notifier renders its templates in place, so a second use would repeat the first message.
    fresh = copy.copy(notifier)
    # Calling the notifier would do the same, but on Airflow 2 it also swallows a failure to deliver.
    context.update({field: getattr(fresh, field) for field in fresh.template_fields})
    fresh.render_template_fields(context)
    fresh.notify(context)
