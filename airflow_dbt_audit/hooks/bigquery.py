"""BigQuery, through the official hook's client: its DB-API side defaults to legacy SQL and pastes parameters."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from airflow.providers.google.cloud.hooks.bigquery import BigQueryHook
from google.api_core import exceptions
from google.auth.exceptions import GoogleAuthError
from google.cloud.bigquery import QueryJobConfig, SchemaField
from requests import RequestException

from airflow_dbt_audit.core import arguments
from airflow_dbt_audit.core.marks import TAG, marked
from airflow_dbt_audit.core.tables import Column, Namespace
from airflow_dbt_audit.dialects.bigquery import BigQueryDialect
from airflow_dbt_audit.errors import AccessDeniedError, ConnectionLostError, WarehouseError
from airflow_dbt_audit.hooks.base import AuditHook
from airflow_dbt_audit.warehouse.protocol import Row

_BUSY = frozenset({"rateLimitExceeded", "jobRateLimitExceeded", "backendError", "internalError"})


class _Rows:
    """A job's result with the two cursor methods that the base hook needs."""

    def __init__(self, rows: Iterable[Any]) -> None:
        self._rows: Iterator[Row] = (tuple(row) for row in rows)

    def fetchall(self) -> list[Row]:
        return list(self._rows)

    def fetchmany(self, size: int) -> list[Row]:
        return list(islice(self._rows, size))


class BigQueryAuditHook(AuditHook):
    """BigQuery, over ``BigQueryHook``.

    :param location: where jobs run, such as ``EU``; by default the connection's, else that of the data.
    :param maximum_bytes_billed: a statement that would bill more than this fails, free of charge.
    """

    dialect = BigQueryDialect()
    client_errors = (exceptions.GoogleAPIError, GoogleAuthError, RequestException)

    def __init__(self, conn_id: str, *, location: str | None = None, maximum_bytes_billed: int | None = None) -> None:
        super().__init__(conn_id)
        self.location = location
        self.maximum_bytes_billed = (
            None
            if maximum_bytes_billed is None
            else arguments.whole_number("maximum_bytes_billed", maximum_bytes_billed, minimum=1)
        )
        self._labels: dict[str, str] = {}
        self._job: Any = None

    def _connect(self) -> Any:
        official = BigQueryHook(gcp_conn_id=self.conn_id, use_legacy_sql=False)
        self.location = self.location or official.location
        self._labels = {**official.labels, "app": TAG}
        return official.get_client(project_id=official.project_id, location=self.location)

    def _start(self, sql: str, **options: Any) -> Any:
        config = QueryJobConfig(labels=self._labels, use_legacy_sql=False, **options)
        if self.maximum_bytes_billed is not None:
            config.maximum_bytes_billed = self.maximum_bytes_billed
        return self._client.query(sql, job_config=config)

    def _send(self, sql: str) -> Any:
        self._job = self._start(sql)
        if self._cancelled:
            self._interrupt()
        return _Rows(self._job.result())

    def _interrupt(self) -> None:
        if self._job is not None:
            self._job.cancel()

    def _translate(self, error: Exception) -> WarehouseError:
        details = [detail for detail in getattr(error, "errors", ()) if isinstance(detail, dict)]
        reasons = {detail.get("reason") for detail in details}
        # The error's own text goes on to quote the whole statement.
        message = next((detail["message"] for detail in details if "message" in detail), str(error).split("\n\n")[0])
        if reasons & _BUSY or not isinstance(error, exceptions.ClientError):
            return self._error(ConnectionLostError, message)
        return self._error(AccessDeniedError if "accessDenied" in reasons else WarehouseError, message)

    def write(self, statements: Iterable[str]) -> None:
        # Jobs share no session, so a transaction has to be one script. An error in it rolls everything back.
        if body := list(statements):
            self.execute(";\n".join(["BEGIN TRANSACTION", *body, "COMMIT TRANSACTION"]))

    def describe(self, query: str) -> list[Column]:
        with self.session():
            fields = self._call(lambda: self._start(marked(query), dry_run=True).schema)
        return [Column(field.name, self.dialect.parse_type(self._spelling(field))) for field in fields]

    def _spelling(self, field: SchemaField) -> str:
        if field.field_type in ("RECORD", "STRUCT"):
            members = (f"{self.dialect.names.spell(member.name)} {self._spelling(member)}" for member in field.fields)
            single = f"STRUCT<{', '.join(members)}>"
        else:
            single = self.dialect.parse_type(field.field_type).name.upper()
        return f"ARRAY<{single}>" if field.mode == "REPEATED" else single

    def namespace(self) -> Namespace:
        with self.session():
            return Namespace(self._client.project)

    def schemas(self, database: str) -> list[str]:
        # Unlike INFORMATION_SCHEMA.SCHEMATA, this is free and covers every region.
        with self.session():
            return self._call(lambda: [dataset.dataset_id for dataset in self._client.list_datasets(database)])
