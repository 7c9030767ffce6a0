"""Turn the targets of a dbt project into logins, each by the plug-in of its warehouse."""

from collections.abc import Collection
from typing import Any

from airflow_dbt_audit.core.warehouse_plugins import WarehousePlugin, working_plugins
from airflow_dbt_audit.dbt.profiles_yml import Target
from airflow_dbt_audit.dbt.target_names import TargetNames
from airflow_dbt_audit.hooks.dbt_login import DbtLogin


def plugin_for(target: Target) -> WarehousePlugin:
    """Return the plug-in that knows the target's type."""
    plugins = {plugin.dbt_adapter: plugin for plugin in working_plugins() if plugin.dbt_adapter and plugin.dbt_login}
    if target.type not in plugins:
        raise target.error(f"no plug-in knows its type {target.type!r}. These are known: {', '.join(sorted(plugins))}.")
    return plugins[target.type]


def login_for(target: Target) -> DbtLogin:
    return _login_class(target).of(target)


def logins_for(a: Target, b: Target, named_parts: Collection[str]) -> tuple[DbtLogin, DbtLogin]:
    """Return the logins of a comparison's two sides.

    :param named_parts: those of ``database`` and ``schema`` that the name of every relation has.
    """
    logins = login_for(a), login_for(b)
    a_login, b_login = _login_class(a).together(*logins) if a.type == b.type else logins
    return a_login, b_login.for_names_with(named_parts, a_login)


def names_for(target: Target) -> TargetNames:
    """Return ``target`` as dbt's macros see it."""
    return TargetNames(target, *_login_class(target).defaults(target))


def _login_class(target: Target) -> Any:
    plugin = plugin_for(target)
    return plugin.load(str(plugin.dbt_login))
