"""Run every check on one connection."""

import logging
import platform
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from importlib import metadata

from airflow_dbt_audit.arguments.base import takes
from airflow_dbt_audit.arguments.doctor import DoctorArguments
from airflow_dbt_audit.doctor.grants import GrantChecks
from airflow_dbt_audit.doctor.self_test import self_test
from airflow_dbt_audit.errors import AuditError, ConnectionLostError, WarehouseError
from airflow_dbt_audit.results.doctor import Check, DoctorResult
from airflow_dbt_audit.warehouse.catalog import Catalog
from airflow_dbt_audit.warehouse.client import Warehouse
from airflow_dbt_audit.warehouse.dialect.doctor import Role

log = logging.getLogger(__name__)

_PACKAGES = (
    "airflow-provider-dbt-audit",
    "apache-airflow",
    "sqlglot",
    "duckdb",
    "pyarrow",
    "dbt-core",
    *(f"apache-airflow-providers-{name}" for name in ("postgres", "snowflake", "google", "duckdb")),
    "psycopg",
    "psycopg2",
    "psycopg2-binary",
    "snowflake-connector-python",
    "google-cloud-bigquery",
)


@takes(DoctorArguments)
def doctor(hook: Warehouse, arguments: DoctorArguments) -> DoctorResult:
    """Report versions, missing grants and a self-test of the comparison. Write nothing, and read no table's rows."""
    checks = (_versions(), *_on_connection(hook, arguments.schemas, arguments.audit_schema))
    passed = not any(check.status == "failed" for check in checks)
    return DoctorResult(passed=passed, conn_id=hook.conn_id, warehouse=hook.dialect.title, checks=checks)


def _versions() -> Check:
    found = [f"Python {platform.python_version()} on {platform.system()}"]
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found.append(f"{package} {metadata.version(package)}")
    return Check("versions", "ok", ", ".join(found))


def _on_connection(hook: Warehouse, schemas: Sequence[str], audit_schema: str | None) -> Iterator[Check]:
    with ExitStack() as stack:
        try:
            stack.enter_context(hook.session())
            catalog = Catalog(hook)
            server, role = _server_and_role(catalog)
        except AuditError as error:
            yield Check("connection", "failed", str(error))
            yield from (Check(name, "skipped", "There is no connection.") for name in ("grants", "self-test"))
            return
        yield Check("connection", "ok", server)
        log.info("Checking the role's grants.")
        yield from GrantChecks(catalog, role, schemas, audit_schema).checks()
        log.info("Running the self-test.")
        yield from self_test(hook)


def _server_and_role(catalog: Catalog) -> tuple[str, Role]:
    warehouse, database = catalog.warehouse, catalog.namespace.database
    try:
        [(version, name)] = warehouse.fetch(warehouse.dialect.doctor.who)
    except ConnectionLostError:
        raise
    except WarehouseError:
        # The self-test shows whether statements run at all, and a grant can be written without the role's name.
        version = name = None
    server = " ".join(filter(None, [warehouse.dialect.title, version]))
    described = [server, f"as {name}" if name else "", f"in {database}" if database else "with no usable database"]
    return ", ".join(filter(None, described)) + ".", Role(name or "<role>", database or "")
