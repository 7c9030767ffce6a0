"""Make a command's hooks, from Airflow connections or from the targets of a dbt project."""

import os
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from airflow_dbt_audit.core.arguments import text
from airflow_dbt_audit.core.paths import url_path_of
from airflow_dbt_audit.dbt.profiles_yml import Target
from airflow_dbt_audit.dbt.project import DbtProject
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.hooks import AuditHook, get_audit_hook, get_b_hook, make_hook
from airflow_dbt_audit.hooks.dbt_targets import login_for, logins_for, plugin_for


@dataclass(frozen=True, kw_only=True)
class Connections:
    """These are the flags that say where the warehouse is. A side without an Airflow connection has a dbt target."""

    conn_id: str | None = None
    b_conn_id: str | None = None
    project_dir: str | None = None
    profiles_dir: str | None = None
    target: str | None = None
    b_target: str | None = None
    hook_params: dict[str, Any] = field(default_factory=dict)
    b_hook_params: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # A variable that the shell left empty is refused: taken as the default, it could compare a table with itself.
        for name in ("project_dir", "profiles_dir", "target", "b_target"):
            if (value := getattr(self, name)) is not None:
                text(f"--{name.replace('_', '-')}", value)
        if self.conn_id is not None and self.target:
            raise InputError("Give --conn-id or --target, not both.")
        if self.b_conn_id is not None and self.b_target:
            raise InputError("Give --b-conn-id or --b-target, not both.")

    @cached_property
    def project(self) -> DbtProject:
        if not (folder := self.project_dir or DbtProject.find_folder()):
            raise InputError(
                "There is no dbt_project.yml in this folder or above it. Run the command in a dbt project, or name one "
                "with --project-dir. A check can also take an Airflow connection as --conn-id."
            )
        return DbtProject.at(folder, self.profiles_dir, self.target)

    @property
    def uses_project(self) -> bool:
        """A command with only Airflow connections means the same in every folder."""
        return self.conn_id is None or bool(self.project_dir or self.b_target)

    @property
    def names_b(self) -> bool:
        """Tell whether a flag gives B a login of its own."""
        return self.b_target is not None or self.b_conn_id is not None

    @property
    def a(self) -> Target | None:
        return self.project.target() if self.conn_id is None else None

    @property
    def b(self) -> Target | None:
        return self.project.target(self.b_target) if self.b_target else self.a if self.b_conn_id is None else None

    def hook(self) -> AuditHook:
        """Return A's hook, for work on that side alone."""
        return _hook(self.a, self.conn_id, self.hook_params)

    def hooks(self, named_parts: Collection[str]) -> tuple[AuditHook, AuditHook | None]:
        """Return A's hook and B's, which is None where the flags name A's."""
        a, b = self.a, self.b
        if a is None and b is None:
            return self.hook(), get_b_hook(str(self.conn_id), self.b_conn_id, self.b_hook_params)
        if a is b and not self.b_hook_params:
            return self.hook(), None
        if a is None or b is None:
            return self.hook(), _hook(b, self.b_conn_id, self.b_hook_params)
        a_login, b_login = logins_for(a, b, named_parts)
        a_hook = make_hook(plugin_for(a), a_login, self.hook_params)
        return a_hook, make_hook(plugin_for(b), b_login, self.b_hook_params)

    def url_path(self, url: str) -> Any:
        """Open a URL of object storage. Airflow's class is taken only where the flags or the URL name a connection."""
        if self.conn_id is None and self.b_conn_id is None and "@" not in url:
            return url_path_of(url)
        _prepare_airflow()
        from airflow_dbt_audit.versions import ObjectStoragePath

        return ObjectStoragePath(url)


def _hook(target: Target | None, conn_id: str | None, hook_params: dict[str, Any]) -> AuditHook:
    if target:
        return make_hook(plugin_for(target), login_for(target), hook_params)
    _prepare_airflow()
    return get_audit_hook(str(conn_id), **hook_params)


def _prepare_airflow() -> None:
    # Outside a task, Airflow 3 looks for connections in its database only if the process counts as a server.
    os.environ.setdefault("_AIRFLOW_PROCESS_CONTEXT", "server")
    os.environ.setdefault("AIRFLOW__LOGGING__LOGGING_LEVEL", "CRITICAL")
