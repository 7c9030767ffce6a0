"""This module holds all that differs between the library versions that we support, each with the version that ends it.

Airflow's names are imported from here, since the common-compat provider that Airflow 2.11 and 3.0 pin has none of
them. Airflow is loaded only when one of them is asked for.
"""

from contextlib import suppress
from functools import cache
from importlib import import_module, metadata
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from packaging.version import Version

if TYPE_CHECKING:
    import pyarrow as pa
    from airflow.sdk import (
        BaseHook,
        BaseNotifier,
        BaseOperator,
        BaseOperatorLink,
        BaseSensorOperator,
        Context,
        ObjectStoragePath,
        PokeReturnValue,
        TaskGroup,
        conf,
    )
    from airflow.sdk.exceptions import (
        AirflowException,
        AirflowFailException,
        AirflowNotFoundException,
        AirflowRescheduleException,
        AirflowSensorTimeout,
        AirflowSkipException,
        AirflowTaskTimeout,
    )
    from airflow.sdk.execution_time.xcom import XCom
    from airflow.sdk.plugins_manager import AirflowPlugin
    from airflow.sdk.types import TaskInstanceKey

__all__ = [
    "AirflowException",
    "AirflowFailException",
    "AirflowNotFoundException",
    "AirflowPlugin",
    "AirflowRescheduleException",
    "AirflowSensorTimeout",
    "AirflowSkipException",
    "AirflowTaskTimeout",
    "BaseHook",
    "BaseNotifier",
    "BaseOperator",
    "BaseOperatorLink",
    "BaseSensorOperator",
    "Context",
    "ObjectStoragePath",
    "PokeReturnValue",
    "TaskGroup",
    "TaskInstanceKey",
    "XCom",
    "conf",
]

#: Each of Airflow's names has here the release that moved it, its module since then, and its module before.
_MOVED = {
    "BaseNotifier": ("3.0", "airflow.sdk", "airflow.notifications.basenotifier"),
    "BaseOperator": ("3.0", "airflow.sdk", "airflow.models.baseoperator"),
    "BaseOperatorLink": ("3.0", "airflow.sdk", "airflow.models.baseoperatorlink"),
    "BaseSensorOperator": ("3.0", "airflow.sdk", "airflow.sensors.base"),
    "Context": ("3.0", "airflow.sdk", "airflow.utils.context"),
    "ObjectStoragePath": ("3.0", "airflow.sdk", "airflow.io.path"),
    "PokeReturnValue": ("3.0", "airflow.sdk", "airflow.sensors.base"),
    "TaskGroup": ("3.0", "airflow.sdk", "airflow.utils.task_group"),
    "XCom": ("3.0", "airflow.sdk.execution_time.xcom", "airflow.models.xcom"),
    "BaseHook": ("3.1", "airflow.sdk", "airflow.hooks.base"),
    "AirflowException": ("3.2", "airflow.sdk.exceptions", "airflow.exceptions"),
    "AirflowFailException": ("3.2", "airflow.sdk.exceptions", "airflow.exceptions"),
    "AirflowNotFoundException": ("3.2", "airflow.sdk.exceptions", "airflow.exceptions"),
    "AirflowSensorTimeout": ("3.2", "airflow.sdk.exceptions", "airflow.exceptions"),
    "AirflowSkipException": ("3.2", "airflow.sdk.exceptions", "airflow.exceptions"),
    "AirflowRescheduleException": ("3.2", "airflow.sdk.exceptions", "airflow.exceptions"),
    "AirflowTaskTimeout": ("3.2", "airflow.sdk.exceptions", "airflow.exceptions"),
    "AirflowPlugin": ("3.2", "airflow.sdk.plugins_manager", "airflow.plugins_manager"),
    "TaskInstanceKey": ("3.2", "airflow.sdk.types", "airflow.models.taskinstancekey"),
    "conf": ("3.2", "airflow.sdk.configuration", "airflow.configuration"),
}

if not TYPE_CHECKING:  # A type checker would otherwise accept any name.

    def __getattr__(name: str) -> Any:
        if name not in _MOVED:
            raise AttributeError(name)
        since, new, old = _MOVED[name]
        return getattr(import_module(new if at_least("apache-airflow", since) else old), name)


@cache
def at_least(package: str, version: str) -> bool:
    """Tell whether the installed package is that release or a later one. Its pre-releases and vendors' builds count."""
    return Version(metadata.version(package)).release >= Version(version).release


def airflow_has_plugin_tabs() -> bool:
    """Plugins can add a tab from Airflow 3.1, and from 3.1.1 the browser's cookie signs its requests in."""
    return at_least("apache-airflow", "3.1.1")


def airflow_has_flask_ui() -> bool:
    """Before Airflow 3.0, the web server is a Flask application, to which a plugin adds a blueprint."""
    return not at_least("apache-airflow", "3.0")


def xcom_model() -> Any:
    """Return the class of the rows in Airflow's table of XComs. Airflow 3.0 renamed it."""
    return getattr(
        import_module("airflow.models.xcom"), "XComModel" if at_least("apache-airflow", "3.0") else "BaseXCom"
    )


def without_secrets(text: str) -> str:
    """Return the text as Airflow would log it. Its masker moved in Airflow 3.0, and again in 3.1."""
    if at_least("apache-airflow", "3.1"):
        module = "airflow.sdk._shared.secrets_masker"
    elif at_least("apache-airflow", "3.0"):
        module = "airflow.sdk.execution_time.secrets_masker"
    else:
        module = "airflow.utils.log.secrets_masker"
    return str(import_module(module).redact(text))


def secrets_backends() -> list[Any]:
    """Tell where this process looks for connections. From Airflow 3.0, a worker has backends of its own."""
    if at_least("apache-airflow", "3.0"):
        return import_module("airflow.sdk.execution_time.supervisor").ensure_secrets_backend_loaded()
    return import_module("airflow.configuration").ensure_secrets_loaded()


def task_states(task_instance: Any, task_id: str) -> dict[int, str | None]:
    """Return the states of a task in the same run, by map index. From Airflow 3.0, no task may read the database."""
    if not at_least("apache-airflow", "3.0"):
        instances = task_instance.get_dagrun().get_task_instances()
        return {each.map_index: each.state for each in instances if each.task_id == task_id}
    run_id = task_instance.run_id
    by_run = task_instance.get_task_states(dag_id=task_instance.dag_id, task_ids=[task_id], run_ids=[run_id])
    if not at_least("apache-airflow", "3.0.1"):
        # Airflow 3.0.0 gives one state for all instances of a mapped task. They are skipped or left out together.
        count = task_instance.get_ti_count(dag_id=task_instance.dag_id, task_ids=[task_id], run_ids=[run_id])
        return dict.fromkeys(range(-1, count), by_run.get(run_id, {}).get(task_id))
    return {int(name[len(task_id) + 1 :] or -1): state for name, state in by_run.get(run_id, {}).items()}


def has_duckdb_provider() -> bool:
    """The DuckDB provider is newer than Airflow 3.3.1, and cannot be installed under the pins of earlier releases."""
    return find_spec("airflow.providers.duckdb") is not None


def duckdb_provider_hook() -> Any:
    """Return the DuckDB provider's hook class, or None without the provider."""
    return import_module("airflow.providers.duckdb.hooks.duckdb").DuckDBHook if has_duckdb_provider() else None


def postgres_drivers() -> list[Any]:
    """Return those of psycopg 2 and 3 that can be imported.

    The Postgres provider takes psycopg 3 from its version 6.3, and only beside SQLAlchemy 2, which Airflow 3.2 brings.
    """
    drivers = []
    for name in ("psycopg2", "psycopg"):
        with suppress(ImportError):
            drivers.append(import_module(name))
    return drivers or [import_module("psycopg2")]


def postgres_cursor(connection: Any) -> Any:
    """Return a cursor that gives tuples whatever the connection asks for, and never prepares a statement.

    A prepared statement fails once its table changes shape, and a pooler may not keep it. Only psycopg 3 prepares.
    """
    if not hasattr(connection, "prepare_threshold"):
        return connection.cursor(cursor_factory=import_module("psycopg2.extensions").cursor)
    connection.prepare_threshold = None
    return connection.cursor(row_factory=import_module("psycopg.rows").tuple_row)


def postgres_copy_out(cursor: Any, copy: str, file: Any) -> None:
    """Write each row of a ``COPY ... TO STDOUT`` to the file. psycopg 3 replaced ``copy_expert``."""
    if hasattr(cursor, "copy_expert"):
        cursor.copy_expert(copy, file)
        return
    with cursor.copy(copy) as rows:
        for row in rows:
            file.write(row)


def postgres_checks_client(server_version: int) -> bool:
    """From Postgres 14, the server can notice that a worker was killed outright, and stop its query."""
    return server_version >= 140000


def duckdb_arrow_reader(connection: Any, sql: str, rows: int) -> "pa.RecordBatchReader":
    """Read a query's rows in batches. Before DuckDB 1.5, a relation could keep the database open after an error."""
    if at_least("duckdb", "1.5"):
        return connection.sql(sql).to_arrow_reader(rows)
    return connection.execute(sql).fetch_record_batch(rows)


def duckdb_has_lambda_keyword() -> bool:
    """DuckDB takes ``lambda x: ...`` from 1.3, and refuses the older ``x -> ...`` from 2.0."""
    return at_least("duckdb", "1.3")


def duckdb_has_nanosecond_times() -> bool:
    """DuckDB has TIME_NS from 1.4."""
    return at_least("duckdb", "1.4")


def duckdb_has_reference_systems() -> bool:
    """A DuckDB geometry can have a reference system from 1.5."""
    return at_least("duckdb", "1.5")


def duckdb_sorts_json_keys() -> bool:
    """DuckDB has json_normalize from 2.0."""
    return at_least("duckdb", "2.0")


def limited_parser(grammar: Any, max_nodes: int) -> Any:
    """Return a sqlglot parser that raises after so many nodes. The option ``max_nodes`` is there by sqlglot 30.15."""
    if at_least("sqlglot", "30.15"):
        return grammar.parser(max_nodes=max_nodes)

    class LimitedParser(grammar.parser_class):
        nodes = 0

        def validate_expression(self, *arguments: Any) -> Any:
            self.nodes += 1
            if self.nodes > max_nodes:
                raise RecursionError
            return super().validate_expression(*arguments)

    return LimitedParser(dialect=grammar)


def dynamic_name(node: Any) -> Any:
    """Return the x of ``IDENTIFIER(x)``, or None. sqlglot 30.0 parses it as a function, and 30.22 as its own node."""
    key = getattr(node, "key", None)
    if key == "anonymous":
        return node.expressions[0] if node.name.lower() == "identifier" and node.expressions else None
    return node.this if key == "dynamicidentifier" else None
