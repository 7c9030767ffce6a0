"""What loading the plugin does, on any Airflow."""

import subprocess
import sys
from importlib.metadata import entry_points

import pytest
from airflow.providers.common.compat.sdk import TaskInstanceKey
from airflow.providers.common.compat.version_compat import AIRFLOW_V_3_1_PLUS

from airflow_dbt_audit.plugin import AuditPlugin
from airflow_dbt_audit.plugin.link import EXTRA_LINKS, AuditReportLink


def test_airflow_can_find_the_plugin():
    (entry,) = entry_points(group="airflow.plugins", name="dbt_audit")
    assert entry.load() is AuditPlugin


def test_the_tab_and_the_link_exist_only_where_airflow_can_show_them():
    plugin = AuditPlugin()
    assert [len(plugin.fastapi_apps), len(plugin.external_views), len(EXTRA_LINKS)] == [int(AIRFLOW_V_3_1_PLUS)] * 3


@pytest.mark.slow
def test_loading_it_imports_neither_the_api_server_nor_the_jobs():
    program = """
import sys
from airflow.providers.common.compat.sdk import AirflowPlugin, BaseOperatorLink, TaskInstanceKey, conf
before = set(sys.modules)
from airflow_dbt_audit.plugin import AuditPlugin
AuditPlugin()
print(*sorted(set(sys.modules) - before))
"""
    output = subprocess.run([sys.executable, "-c", program], check=True, capture_output=True, text=True).stdout
    imported = {name for name in output.splitlines()[-1].split() if not name.startswith("airflow.providers.common")}
    assert imported - {"airflow_dbt_audit"} == {"airflow_dbt_audit.plugin", "airflow_dbt_audit.plugin.link"}


@pytest.mark.parametrize(
    ("base_url", "root"),
    [("", ""), ("http://airflow.test", ""), ("https://airflow.test/team/", "/team"), ("/team/a", "/team/a")],
)
@pytest.mark.parametrize(("map_index", "mapped"), [(-1, ""), (None, ""), (0, "/mapped/0")])
def test_the_link_follows_base_url_and_the_map_index(monkeypatch, base_url, root, map_index, mapped):
    monkeypatch.setenv("AIRFLOW__API__BASE_URL", base_url)
    key = TaskInstanceKey("nightly", "group.task", "a/b?c+00:00", 1, map_index)
    assert AuditReportLink().get_link(None, ti_key=key) == (
        f"{root}/dags/nightly/runs/a%2Fb%3Fc%2B00%3A00/tasks/group.task{mapped}/plugin/dbt-audit-report"
    )
