"""Make a warehouse's client. Airflow is loaded only when an Airflow connection is asked for."""

from os import PathLike
from typing import Any

from airflow_dbt_audit.core.arguments import text
from airflow_dbt_audit.core.warehouse_plugins import WarehousePlugin, installed_plugins, load_plugin
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.warehouse.client import Warehouse as AuditHook
from airflow_dbt_audit.warehouse.login import Login

__all__ = ["AuditHook", "get_audit_hook", "get_dbt_hook"]


def get_audit_hook(conn_id: str, **hook_params: Any) -> AuditHook:
    """Return the hook for an Airflow connection. Call it in the task's own thread; any thread may then use the hook.

    :param hook_params: ``statement_timeout``, and the parameters of the connection's warehouse.
    """
    from airflow_dbt_audit.hooks.connections import get_connection

    conn_id = text("conn_id", conn_id).strip()
    connection = get_connection(conn_id)
    if (conn_type := str(connection.conn_type).lower()) not in installed_plugins():
        raise InputError(
            f"Connection {conn_id!r} has the type {connection.conn_type!r}. "
            f"Use one of: {', '.join(installed_plugins())}."
        )
    plugin = load_plugin(conn_type)
    return make_hook(plugin, plugin.load(plugin.airflow_login)(conn_id, connection), hook_params)


def get_dbt_hook(
    project_dir: str | PathLike[str],
    *,
    profiles_dir: str | PathLike[str] | None = None,
    target: str | None = None,
    **hook_params: Any,
) -> AuditHook:
    """Return the hook for a target in a dbt project's profiles.yml. It needs nothing of Airflow.

    :param profiles_dir: the folder of profiles.yml. By default the file is found as dbt finds it.
    :param target: the target's name. By default it is the one that dbt would take.
    :param hook_params: ``statement_timeout``, and the parameters of the target's warehouse.
    """
    from airflow_dbt_audit.dbt.project import DbtProject
    from airflow_dbt_audit.hooks.dbt_targets import login_for, plugin_for

    # A name that a template left empty is refused: taken as the default, it could compare a table with itself.
    name = None if target is None else text("target", target)
    project = DbtProject.at(project_dir, profiles_dir, name)
    chosen = project.target()
    return make_hook(plugin_for(chosen), login_for(chosen), hook_params)


def get_b_hook(conn_id: str, b_conn_id: str | None, b_hook_params: dict[str, Any]) -> AuditHook | None:
    """Return the hook for a comparison's side B, or None where the arguments name A's."""
    # An id that a template left empty is refused: taken as A's, it could compare a table with itself.
    b_conn_id = conn_id if b_conn_id is None else text("b_conn_id", b_conn_id)
    return get_audit_hook(b_conn_id, **b_hook_params) if b_conn_id != conn_id or b_hook_params else None


def make_hook(plugin: WarehousePlugin, login: Login, hook_params: dict[str, Any]) -> AuditHook:
    """Return the plug-in's client for a login."""
    client = plugin.load(plugin.client)
    if unknown := sorted(set(hook_params) - set(client.parameter_names())):
        raise InputError(
            f"A {client.dialect.title} connection does not take {', '.join(unknown)}. "
            f"It takes: {', '.join(client.parameter_names())}."
        )
    return client(login, **hook_params)
