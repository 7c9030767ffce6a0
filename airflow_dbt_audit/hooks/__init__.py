"""One hook per warehouse, over the official provider's hook. All I/O with warehouses happens here."""

import inspect
from importlib import import_module
from typing import Any, NamedTuple

from airflow_dbt_audit.core.arguments import text
from airflow_dbt_audit.errors import InputError
from airflow_dbt_audit.hooks.base import AuditHook
from airflow_dbt_audit.hooks.connections import get_connection

__all__ = ["AuditHook", "get_audit_hook"]


class _Adapter(NamedTuple):
    module: str
    hook: str
    extra: str | None


_BIGQUERY = _Adapter("bigquery", "BigQueryAuditHook", "google")
_BY_CONNECTION_TYPE = {
    "postgres": _Adapter("postgres", "PostgresAuditHook", "postgres"),
    "snowflake": _Adapter("snowflake", "SnowflakeAuditHook", "snowflake"),
    "google_cloud_platform": _BIGQUERY,
    "gcpbigquery": _BIGQUERY,
    "duckdb": _Adapter("duckdb", "DuckDBAuditHook", None),
}


def get_audit_hook(conn_id: str, **hook_params: Any) -> AuditHook:
    """The hook for an Airflow connection, chosen by the connection's type.

    :param hook_params: ``warehouse`` and ``role`` on Snowflake; ``location`` and ``maximum_bytes_billed`` on
        BigQuery; ``lock_timeout`` on DuckDB and Postgres; ``statement_timeout`` on all.
    """
    hook_class = _hook_class(_adapter(text("conn_id", conn_id).strip()))
    accepted = list(inspect.signature(hook_class).parameters)[1:]
    if unknown := sorted(set(hook_params) - set(accepted)):
        raise InputError(
            f"A {hook_class.dialect.title} connection does not take {', '.join(unknown)}. "
            f"It takes: {', '.join(accepted) or 'nothing further'}."
        )
    return hook_class(conn_id.strip(), **hook_params)


def get_b_hook(conn_id: str, b_conn_id: str | None, b_hook_params: dict[str, Any]) -> AuditHook | None:
    """The hook for a comparison's side B, or None where A's serves both sides and no row needs to travel."""
    # An id that a template left empty is refused: taken as A's, it could compare a table with itself.
    b_conn_id = conn_id if b_conn_id is None else text("b_conn_id", b_conn_id)
    return get_audit_hook(b_conn_id, **b_hook_params) if b_conn_id != conn_id or b_hook_params else None


def _adapter(conn_id: str) -> _Adapter:
    conn_type = get_connection(conn_id).conn_type
    if (adapter := _BY_CONNECTION_TYPE.get(str(conn_type).lower())) is None:
        raise InputError(
            f"Connection {conn_id!r} has the type {conn_type!r}. Use one of: {', '.join(_BY_CONNECTION_TYPE)}."
        )
    return adapter


def _hook_class(adapter: _Adapter) -> type[AuditHook]:
    # Imported only now: a warehouse's client is optional, and too slow to load while DAGs are parsed.
    try:
        return getattr(import_module(f"airflow_dbt_audit.warehouses.{adapter.module}.client"), adapter.hook)
    except ImportError as error:
        extra = f"[{adapter.extra}]" if adapter.extra else ""
        raise InputError(
            f"This connection needs a package that is missing ({error}). "
            f'Run: pip install "airflow-provider-dbt-audit{extra}"'
        ) from error
