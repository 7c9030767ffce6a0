"""Let a package export names without importing them, so that the command starts quickly and layers stay apart."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def lazy_exports(package: str, modules: Mapping[str, str]) -> Callable[[str], Any]:
    """A ``__getattr__`` for the package. ``modules`` says which module under ``airflow_dbt_audit`` has each name."""

    def export(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"airflow_dbt_audit.{modules[name]}"), name)

    return export
