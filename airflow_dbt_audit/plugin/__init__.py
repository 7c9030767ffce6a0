"""Add the "Audit report" tab to a task's page."""

from functools import cached_property
from typing import Any

from airflow_dbt_audit.plugin.link import TAB_ROUTE, TITLE, URL_PREFIX, root_path
from airflow_dbt_audit.versions import AirflowPlugin, airflow_has_plugin_tabs

__all__ = ["AuditPlugin"]


class AuditPlugin(AirflowPlugin):
    """The plugin adds the tab on Airflow 3.1.1 and later, and nothing before."""

    name = "dbt_audit"

    @cached_property
    def fastapi_apps(self) -> list[dict[str, Any]]:  # type: ignore[override]
        """Build the app on demand: every task runner loads the plugin, and only the API server needs FastAPI."""
        if not airflow_has_plugin_tabs():
            return []
        from airflow_dbt_audit.plugin.app import app

        return [{"name": TITLE, "app": app, "url_prefix": URL_PREFIX}]

    @cached_property
    def external_views(self) -> list[dict[str, Any]]:  # type: ignore[override]
        """Describe the tab. Airflow's UI fills in the braces."""
        if not airflow_has_plugin_tabs():
            return []
        # Airflow 3.1 does not encode the run id, whose "+" would be read as a space in the query.
        href = root_path() + URL_PREFIX + "/report/{DAG_ID}/{TASK_ID}/{RUN_ID}?map_index={MAP_INDEX}"
        return [{"name": TITLE, "destination": "task_instance", "url_route": TAB_ROUTE, "href": href}]
