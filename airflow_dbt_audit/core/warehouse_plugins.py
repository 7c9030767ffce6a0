"""Find the warehouse plug-ins. The built-in ones are found through the same entry points as any other."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pkgutil import resolve_name
from typing import Any

from airflow_dbt_audit.errors import InputError

#: Each entry point of this group has an Airflow connection type as its name, and a ``WarehousePlugin`` as its value.
ENTRY_POINT_GROUP = "airflow_dbt_audit.warehouses"


@dataclass(frozen=True, kw_only=True)
class WarehousePlugin:
    """A plug-in names its classes as ``module:Class``, since drivers are optional and slow to import."""

    sqlglot_dialect: str
    #: This subclass of ``Warehouse`` needs only the vendor's driver.
    client: str
    #: This subclass of ``AirflowLogin`` connects through the official provider's hook.
    airflow_login: str
    #: A user who lacks a package is told to ``pip install`` this.
    requirement: str
    #: A target in profiles.yml that has this ``type`` connects through that subclass of ``DbtLogin``.
    dbt_adapter: str | None = None
    dbt_login: str | None = None

    def load(self, class_path: str) -> Any:
        """Import one of the plug-in's classes."""
        try:
            return resolve_name(class_path)
        except ImportError as error:
            raise InputError(
                f'This connection needs a package that is missing ({error}). Run: pip install "{self.requirement}"'
            ) from error


@cache
def installed_plugins() -> dict[str, metadata.EntryPoint]:
    """Return the entry points by connection type."""
    return {entry.name: entry for entry in sorted(metadata.entry_points(group=ENTRY_POINT_GROUP), key=repr)}


def load_plugin(conn_type: str) -> WarehousePlugin:
    """Return the plug-in for a connection type."""
    try:
        return installed_plugins()[conn_type].load()
    except (KeyError, ImportError, AttributeError) as error:
        raise InputError(f"The plug-in for {conn_type} cannot be loaded ({error!r}). Install it again.") from error


def working_plugins() -> Iterator[WarehousePlugin]:
    """Yield the plug-ins. A broken one is passed over, so that it stops no other warehouse's DAG."""
    for conn_type in installed_plugins():
        with suppress(InputError):
            yield load_plugin(conn_type)


def sqlglot_dialects() -> Iterator[str]:
    return (plugin.sqlglot_dialect for plugin in working_plugins())
