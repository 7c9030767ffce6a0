"""What loading the plugin does, on any Airflow."""

import subprocess
import sys
from importlib.metadata import entry_points

import pytest

from airflow_dbt_audit.plugin import AuditPlugin
from airflow_dbt_audit.plugin.link import EXTRA_LINKS, AuditReportLink
from airflow_dbt_audit.versions import TaskInstanceKey, airflow_has_flask_ui, airflow_has_plugin_tabs


def test_airflow_can_find_the_plugin():
    (entry,) = entry_points(group="airflow.plugins", name="dbt_audit")
    assert entry.load() is AuditPlugin


def test_the_pages_and_the_link_exist_only_where_airflow_can_show_them():
    plugin = AuditPlugin()
    assert [bool(plugin.fastapi_apps), bool(plugin.external_views)] == [airflow_has_plugin_tabs()] * 2
    assert [bool(plugin.flask_blueprints), bool(plugin.appbuilder_menu_items)] == [airflow_has_flask_ui()] * 2
    assert len(EXTRA_LINKS) == len(plugin.fastapi_apps + plugin.flask_blueprints)


@pytest.mark.slow
def test_loading_it_imports_neither_the_api_server_nor_the_jobs():
    program = """
import sys
from airflow_dbt_audit.versions import AirflowPlugin, BaseOperatorLink, TaskInstanceKey, conf
before = set(sys.modules)
from airflow_dbt_audit.plugin import AuditPlugin
AuditPlugin()
print(*sorted(set(sys.modules) - before))
"""
    output = subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=True).stdout
    assert set(output.splitlines()[-1].split()) == {"airflow_dbt_audit.plugin", "airflow_dbt_audit.plugin.link"}


@pytest.mark.parametrize(
    ("base_url", "root"),
    [("", ""), ("http://airflow.test", ""), ("https://airflow.test/team/", "/team"), ("/team/a", "/team/a")],
)
@pytest.mark.parametrize(("map_index", "mapped"), [(-1, ""), (None, ""), (0, "?map_index=0")])
def test_the_link_follows_base_url_and_the_map_index(monkeypatch, base_url, root, map_index, mapped):
    monkeypatch.setenv(f"AIRFLOW__{'WEBSERVER' if airflow_has_flask_ui() else 'API'}__BASE_URL", base_url)
    key = TaskInstanceKey("nightly", "group.task", "a/b?c+00:00", 1, map_index)
    assert AuditReportLink().get_link(None, ti_key=key) == (
        f"{root}/dbt-audit/report/nightly/group.task/a%2Fb%3Fc%2B00%3A00{mapped}"
    )
