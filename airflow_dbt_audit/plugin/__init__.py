"""Add the overview to Airflow's navigation, and the report to a task's page."""

from functools import cached_property
from typing import Any

from airflow_dbt_audit.plugin.link import OVERVIEW_TITLE, TAB_ROUTE, TITLE, URL_PREFIX, root_path
from airflow_dbt_audit.versions import AirflowPlugin, airflow_has_flask_ui, airflow_has_plugin_tabs

__all__ = ["AuditPlugin"]


class AuditPlugin(AirflowPlugin):
    """The plugin serves its pages on Airflow 2, and from 3.1.1, where it also adds a tab."""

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
        """Describe the tab and the navigation's entry. Airflow's UI fills in the braces."""
        if not airflow_has_plugin_tabs():
            return []
        # Airflow 3.1 does not encode the run id, whose "+" would be read as a space in the query.
        href = root_path() + URL_PREFIX + "/report/{DAG_ID}/{TASK_ID}/{RUN_ID}?map_index={MAP_INDEX}"
        overview = f"{root_path()}{URL_PREFIX}/overview"
        return [
            {"name": TITLE, "destination": "task_instance", "url_route": TAB_ROUTE, "href": href},
            {"name": OVERVIEW_TITLE, "destination": "nav", "url_route": "dbt-audit-overview", "href": overview},
        ]

    @cached_property
    def flask_blueprints(self) -> list[Any]:  # type: ignore[override]
        if not airflow_has_flask_ui():
            return []
        from airflow_dbt_audit.plugin.blueprint import blueprint

        return [blueprint]

    @cached_property
    def appbuilder_menu_items(self) -> list[dict[str, Any]]:  # type: ignore[override]
        """Airflow 2 shows an entry to the roles with access to its name, and gives a new name to admins alone."""
        entry = {"name": "DAG Runs", "label": OVERVIEW_TITLE, "href": f"{root_path()}{URL_PREFIX}/overview"}
        return [entry] if airflow_has_flask_ui() else []
