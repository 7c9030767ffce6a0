"""A button on a task's page leads to its report. It shares its addresses with the tab."""

from typing import Any
from urllib.parse import quote, urlsplit

from airflow_dbt_audit.versions import (
    BaseOperatorLink,
    TaskInstanceKey,
    airflow_has_flask_ui,
    airflow_has_plugin_tabs,
    conf,
)

__all__ = ["AuditReportLink"]

TITLE = "Audit report"
TAB_ROUTE = "dbt-audit-report"
OVERVIEW_TITLE = "Audit overview"
URL_PREFIX = "/dbt-audit"
#: Operators publish these XComs, and the report shows them.
RESULT_KEY = "audit_result"
ERROR_KEY = "audit_error"
#: The overview reads this XCom, which is a small part of the result.
RECORD_KEY = "audit_record"


def root_path() -> str:
    """Return the path under which Airflow is served, without the host: a browser may know that by another name."""
    section = "webserver" if airflow_has_flask_ui() else "api"
    return urlsplit(conf.get(section, "base_url", fallback="")).path.rstrip("/")


class AuditReportLink(BaseOperatorLink):
    """The link opens the report as its own page, since Airflow shows a tab only to those who may read plugins."""

    name = TITLE

    def get_link(self, operator: Any, *, ti_key: TaskInstanceKey) -> str:
        dag, run, task = (quote(part, safe="") for part in (ti_key.dag_id, ti_key.run_id, ti_key.task_id))
        mapped = "" if ti_key.map_index in (None, -1) else f"?map_index={ti_key.map_index}"
        return f"{root_path()}{URL_PREFIX}/report/{dag}/{task}/{run}{mapped}"


#: Every task has these as its ``operator_extra_links``.
EXTRA_LINKS = (AuditReportLink(),) if airflow_has_plugin_tabs() or airflow_has_flask_ui() else ()
